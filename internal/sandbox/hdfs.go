package sandbox

import (
	"context"
	"os"
)

func (c *Cluster) startHDFS(ctx context.Context) error {
	if err := c.runToCompletion(ctx, c.findDaemon(NameNode), "-format"); err != nil {
		return err
	}
	if c.owner.nameNodes != nil {
		if err := os.CopyFS(c.joinPath("data", string(NameNode2)), os.DirFS(c.joinPath("data", string(NameNode)))); err != nil {
			return err
		}
	}
	if err := c.startDaemons(ctx, roleNameNode, roleDataNode); err != nil {
		return err
	}
	return c.promoteActive(ctx, c.owner.nameNodes)
}

// makeSharedDirs creates /tmp and /user in HDFS, writable by every user.
func (c *Cluster) makeSharedDirs(ctx context.Context) error {
	args := []string{"fs", "-Ddfs.umaskmode=000", "-mkdir", "/tmp", "/user"}
	if c.Kind != JobTracker {
		// Otherwise the history server would create these, writable only by itself.
		args = []string{
			"fs", "-Dfs.permissions.umask-mode=000", "-mkdir", "/tmp", "/user",
			"/tmp/hadoop-yarn", "/tmp/hadoop-yarn/staging", "/tmp/hadoop-yarn/staging/history",
		}
	}
	_, err := c.RunHadoop(ctx, args...)
	return err
}

// configureDataNodes adds the DataNodes. The site files hold the properties of the first; the others override them.
func (c *Cluster) configureDataNodes(dirKey, readyLine string) {
	o := c.owner
	for n := 1; n <= max(o.options.DataNodes, 1); n++ {
		d := &daemon{
			name: DataNode(n), role: roleDataNode, readyLine: readyLine,
			class: "org.apache.hadoop.hdfs.server.datanode.DataNode",
		}
		overrides := properties{
			dirKey:                      c.joinPath("data", string(d.name)),
			"dfs.datanode.address":      o.ports.allocateAddress(),
			"dfs.datanode.ipc.address":  o.ports.allocateAddress(),
			"dfs.datanode.http.address": o.ports.allocateAddress(),
		}
		if n == 1 {
			o.site.add(overrides)
		} else {
			d.overrides = overrides
		}
		o.daemons = append(o.daemons, d)
	}
}
