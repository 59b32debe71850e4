package sandbox

import "strings"

var ownGroupOnly = properties{"hadoop.security.group.mapping": "org.apache.hadoop.security.OwnGroupOnly"}

func (c *Cluster) configureHadoop1() {
	o := c.owner
	c.NameNodes = []string{o.ports.allocateAddress()}
	c.FS = "hdfs://" + c.NameNodes[0]
	o.site = properties{
		"fs.default.name":                c.FS,
		"hadoop.tmp.dir":                 c.joinPath("data", "tmp"),
		"slave.host.name":                "localhost",
		"dfs.name.dir":                   c.joinPath("data", string(NameNode)),
		"dfs.http.address":               o.ports.allocateAddress(),
		"dfs.replication":                "1",
		"dfs.safemode.extension":         "0",
		"dfs.heartbeat.interval":         "1",
		"dfs.datanode.scan.period.hours": "-1",
		"dfs.datanode.max.xcievers":      "4096",
	}
	o.daemons = []*daemon{{
		name: NameNode, role: roleNameNode, readyLine: "IPC Server listener on",
		class: "org.apache.hadoop.hdfs.server.namenode.NameNode", overrides: ownGroupOnly,
	}}
	c.configureDataNodes("dfs.data.dir", "BlockReport of")
	if o.options.HDFSOnly {
		return
	}

	c.Scheduler = o.ports.allocateAddress()
	taskFlags := strings.Join(o.dist.getJavaFlags(), " ")
	o.site.add(properties{
		"mapred.job.tracker":                    c.Scheduler,
		"mapred.job.tracker.http.address":       o.ports.allocateAddress(),
		"mapred.task.tracker.http.address":      o.ports.allocateAddress(),
		"mapred.system.dir":                     "/mapred/system",
		"mapreduce.jobtracker.staging.root.dir": "/user",

		// Parallel tests block several tasks each. With 8 slots, four drivers would no longer have to wait for each other.
		"mapred.tasktracker.map.tasks.maximum":              "7",
		"mapred.tasktracker.reduce.tasks.maximum":           "4",
		"mapred.tasktracker.tasks.sleeptime-before-sigkill": "250",
		"mapreduce.tasktracker.outofband.heartbeat":         "true",
		"mapreduce.admin.map.child.java.opts":               taskFlags,
		"mapreduce.admin.reduce.child.java.opts":            taskFlags,
		"mapred.map.tasks.speculative.execution":            "false",
		"mapred.reduce.tasks.speculative.execution":         "false",
		"io.sort.mb": "16",
		// Jobs that fail deliberately must not get the only TaskTracker blacklisted.
		"mapred.max.tracker.blacklists": "1000000",
	})
	o.daemons = append(o.daemons, &daemon{
		name: Master, role: roleMaster, readyLine: "Starting RUNNING",
		class: "org.apache.hadoop.mapred.JobTracker", overrides: ownGroupOnly,
	})
	if !o.options.NoWorkers {
		o.daemons = append(o.daemons, &daemon{
			name: Worker, role: roleWorker, readyLine: "Starting thread: Map-events fetcher",
			class: "org.apache.hadoop.mapred.TaskTracker",
		})
	}
}
