package sandbox

import (
	"slices"
	"strconv"
	"strings"
)

func (c *Cluster) configureYARN() {
	o := c.owner
	o.site = properties{
		"hadoop.tmp.dir": c.joinPath("data", "tmp"),
		// Users need no Unix account, and each account lookup starts a process.
		"hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",

		"dfs.replication":                           "1",
		"dfs.namenode.safemode.extension":           "0",
		"dfs.namenode.fs-limits.min-block-size":     "512",
		"dfs.namenode.acls.enabled":                 "true", // the default only from Hadoop 3.3
		"dfs.heartbeat.interval":                    "1",
		"dfs.datanode.hostname":                     "localhost",
		"dfs.block.scanner.volume.bytes.per.second": "0",
	}
	c.configureNameNodes()
	c.configureDataNodes("dfs.datanode.data.dir", "Successfully sent block report")
	if o.options.HDFSOnly {
		return
	}
	c.configureResourceManagers()
	c.configureNodeManager()
	c.configureMapReduce()
}

const (
	nameNodeClass        = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	nameNodeReadyLine    = "NameNode RPC up at"
	resourceManagerClass = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
)

func (c *Cluster) configureNameNodes() {
	o := c.owner
	if o.options.HA {
		c.configureNameNodePair()
	} else {
		c.NameNodes = []string{o.ports.allocateAddress()}
		c.FS = "hdfs://" + c.NameNodes[0]
		o.site["dfs.namenode.http-address"] = o.ports.allocateAddress()
		o.site["dfs.namenode.name.dir"] = "file://" + c.joinPath("data", string(NameNode))
		o.daemons = append(o.daemons, &daemon{name: NameNode, role: roleNameNode, class: nameNodeClass, readyLine: nameNodeReadyLine})
	}
	o.site["fs.defaultFS"] = c.FS
}

func (c *Cluster) configureResourceManagers() {
	o := c.owner
	o.site.add(properties{
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
		"yarn.resourcemanager.connect.retry-interval.ms":          "500",
		"yarn.scheduler.minimum-allocation-mb":                    "128",
		"yarn.scheduler.capacity.root.queues":                     "default",
		"yarn.scheduler.capacity.root.default.capacity":           "100",
		"yarn.scheduler.capacity.maximum-am-resource-percent":     "0.5",
		"yarn.scheduler.capacity.node-locality-delay":             "0",

		// The default is in /tmp, where the sandboxes of all Unix users would share it.
		"yarn.node-attribute.fs-store.root-dir": "file://" + c.joinPath("data", "node-attributes"),
	})
	if o.options.HA {
		c.configureResourceManagerPair()
		return
	}
	c.addResourceManagerAddresses("")
	c.Scheduler = o.site["yarn.resourcemanager.address"]
	o.daemons = append(o.daemons, &daemon{name: Master, role: roleMaster, class: resourceManagerClass, readyLine: "Transitioned to active state"})
}

func (c *Cluster) addResourceManagerAddresses(suffix string) {
	o := c.owner
	o.site["yarn.resourcemanager.hostname"+suffix] = "localhost"
	for _, service := range []string{"", "scheduler.", "resource-tracker.", "admin.", "webapp."} {
		o.site["yarn.resourcemanager."+service+"address"+suffix] = o.ports.allocateAddress()
	}
}

func (c *Cluster) configureNodeManager() {
	o := c.owner
	o.site.add(properties{
		"yarn.nodemanager.hostname":          "localhost",
		"yarn.nodemanager.address":           o.ports.allocateAddress(),
		"yarn.nodemanager.localizer.address": o.ports.allocateAddress(),
		"yarn.nodemanager.webapp.address":    o.ports.allocateAddress(),
		"yarn.nodemanager.aux-services":      "mapreduce_shuffle",
		"mapreduce.shuffle.port":             strconv.Itoa(o.ports.allocatePort()),

		"yarn.nodemanager.resource.memory-mb":                                           "8192",
		"yarn.nodemanager.pmem-check-enabled":                                           "false",
		"yarn.nodemanager.vmem-check-enabled":                                           "false",
		"yarn.nodemanager.container-monitor.enabled":                                    "false",
		"yarn.nodemanager.disk-health-checker.enable":                                   "false",
		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
		"yarn.nodemanager.env-whitelist": "JAVA_HOME,HADOOP_HOME,HADOOP_CONF_DIR,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME," +
			"HADOOP_YARN_HOME,HADOOP_MAPRED_HOME,PATH,LANG,LC_ALL,TZ," + markerVariable,
	})
	if !o.options.NoWorkers {
		o.daemons = append(o.daemons, &daemon{
			name: Worker, role: roleWorker, readyLine: "Registered with ResourceManager",
			class: "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
		})
	}
}

func (c *Cluster) configureMapReduce() {
	o := c.owner
	o.site.add(properties{
		"mapreduce.framework.name":            "yarn",
		"mapreduce.jobhistory.address":        o.ports.allocateAddress(),
		"mapreduce.jobhistory.admin.address":  o.ports.allocateAddress(),
		"mapreduce.jobhistory.webapp.address": o.ports.allocateAddress(),

		"yarn.app.mapreduce.am.resource.mb":                     "512",
		"yarn.app.mapreduce.am.command-opts":                    "-Xmx400m",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "100",
		"mapreduce.map.memory.mb":                               "512",
		"mapreduce.reduce.memory.mb":                            "512",
		"mapreduce.map.speculative":                             "false",
		"mapreduce.reduce.speculative":                          "false",
		"mapreduce.task.io.sort.mb":                             "16",

		// Java clients poll like this only after they have submitted.
		"mapreduce.client.completion.pollinterval":      "200",
		"mapreduce.client.progressmonitor.pollinterval": "200",
	})
	o.daemons = append(o.daemons, &daemon{
		name: HistoryServer, role: roleWorker, readyLine: "Instantiated HistoryClientService",
		class: "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
	})
}

// getContainerEnv is what Hadoop's start scripts give a NodeManager to pass on to containers.
func (c *Cluster) getContainerEnv() []string {
	if c.Kind == JobTracker {
		return nil
	}
	env := []string{"JAVA_HOME=" + c.joinPath("data", "container-java"), "HADOOP_CONF_DIR=" + c.ConfDir}
	for _, project := range []string{"", "COMMON_", "HDFS_", "YARN_", "MAPRED_"} {
		env = append(env, "HADOOP_"+project+"HOME="+c.owner.dist.home)
	}
	return env
}

// writeContainerJava tunes the containers' JVMs from outside, so that no
// submitter has to know of it.
func (c *Cluster) writeContainerJava() error {
	if c.Kind == JobTracker {
		return nil
	}
	dist := c.owner.dist
	return renderTemplate(c.joinPath("data", "container-java", "bin", "java"), "container-java.sh", map[string]string{
		"Java":     dist.java.getToolPath("java"),
		"Flags":    strings.Join(slices.Concat(c.JavaFlags, c.getKerberosFlags()), " "),
		"ConfDir":  c.ConfDir,
		"Jars":     dist.getBaseClasspath(),
		"Overlays": strings.Join(dist.overlays, ":"),
	}, 0o755)
}
