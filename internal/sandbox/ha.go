package sandbox

import (
	"context"
	"errors"
	"strings"
	"sync"
)

const nameService = "sandbox"

// An haPair is an active daemon and its standby. A daemon's name is also its HA id.
type haPair struct {
	adminCommand string // the subcommand of DIR/hadoop that promotes a member

	mu              sync.Mutex // held during a failover
	active, standby Daemon
}

// FailOverNameNode kills the active NameNode with SIGKILL and promotes the standby. It returns the killed daemon,
// which must be restarted, as the standby, before the next failover.
func (c *Cluster) FailOverNameNode(ctx context.Context) (Daemon, error) {
	return c.failOver(ctx, func(o *ownerState) *haPair { return o.nameNodes })
}

// FailOverResourceManager is like FailOverNameNode for the ResourceManagers. Running jobs continue.
func (c *Cluster) FailOverResourceManager(ctx context.Context) (Daemon, error) {
	return c.failOver(ctx, func(o *ownerState) *haPair { return o.masters })
}

func (c *Cluster) failOver(ctx context.Context, choose func(*ownerState) *haPair) (Daemon, error) {
	if c.owner == nil || choose(c.owner) == nil {
		return "", errors.New("fail over: this process started no such standby")
	}
	p := choose(c.owner)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := c.KillDaemon(ctx, p.active); err != nil {
		return "", err
	}
	p.active, p.standby = p.standby, p.active
	return p.standby, c.promoteActive(ctx, p)
}

// promoteActive transitions p.active, which starts as a standby, to the active state. It does nothing if p is nil.
func (c *Cluster) promoteActive(ctx context.Context, p *haPair) error {
	if p == nil {
		return nil
	}
	_, err := c.RunHadoop(ctx, p.adminCommand, "-transitionToActive", "--forceactive", string(p.active))
	return err
}

func (c *Cluster) configureNameNodePair() {
	o := c.owner
	c.FS = "hdfs://" + nameService
	o.nameNodes = &haPair{adminCommand: "haadmin", active: NameNode, standby: NameNode2}
	o.site.add(properties{
		"dfs.nameservices":                nameService,
		"dfs.ha.namenodes." + nameService: string(NameNode + "," + NameNode2),
		"dfs.namenode.shared.edits.dir":   "file://" + c.joinPath("data", "shared-edits"),
		"dfs.ha.tail-edits.period":        "1",

		"dfs.client.failover.proxy.provider." + nameService: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	})
	for _, name := range []Daemon{NameNode, NameNode2} {
		id, address := string(name), o.ports.allocateAddress()
		c.NameNodes = append(c.NameNodes, address)
		o.site["dfs.namenode.rpc-address."+nameService+"."+id] = address
		o.site["dfs.namenode.http-address."+nameService+"."+id] = o.ports.allocateAddress()
		o.daemons = append(o.daemons, &daemon{
			name: name, role: roleNameNode, class: nameNodeClass, readyLine: nameNodeReadyLine,
			overrides: properties{"dfs.ha.namenode.id": id, "dfs.namenode.name.dir": "file://" + c.joinPath("data", id)},
		})
	}
}

func (c *Cluster) configureResourceManagerPair() {
	o := c.owner
	o.masters = &haPair{adminCommand: "rmadmin", active: Master, standby: Master2}
	o.site.add(properties{
		"yarn.resourcemanager.cluster-id":                    nameService,
		"yarn.resourcemanager.ha.enabled":                    "true",
		"yarn.resourcemanager.ha.rm-ids":                     string(Master + "," + Master2),
		"yarn.resourcemanager.ha.automatic-failover.enabled": "false",
		"yarn.resourcemanager.recovery.enabled":              "true",
		"yarn.resourcemanager.store.class":                   "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore",
		"yarn.resourcemanager.fs.state-store.uri":            "file://" + c.joinPath("data", "rm-state"),

		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "1000",
	})
	for _, name := range []Daemon{Master, Master2} {
		id := string(name)
		c.addResourceManagerAddresses("." + id)
		adminPort := strings.TrimPrefix(o.site["yarn.resourcemanager.admin.address."+id], "localhost:")
		o.daemons = append(o.daemons, &daemon{
			name: name, role: roleMaster, class: resourceManagerClass, readyLine: "IPC Server listener on " + adminPort,
			overrides: properties{"yarn.resourcemanager.ha.id": id},
		})
	}
	c.Scheduler = o.site["yarn.resourcemanager.address."+string(Master)]
}
