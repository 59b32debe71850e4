package bundle

import (
	"regexp"
	"slices"
	"strings"
)

// origin describes what wrote a descriptor. Hadoop writes its defaults and its cluster's settings along with the
// job's, and those must not override the drop's cluster settings.
type origin struct {
	dumped     bool // written by Hadoop, including its defaults
	unmarked   bool // dumped, with no source that identifies the defaults
	hadoop1    bool // the defaults are those of Hadoop 1
	earlierRun bool // it has the properties that a submitter adds
	localFS    bool // written with no cluster configured, so every path has the file: scheme
}

func detectOrigin(entries []*entry) origin {
	var o origin
	var trash, blocks, ownFS bool
	for _, e := range entries {
		o.dumped = o.dumped || e.xmlProperty.IsStock()
		switch e.name {
		case "fs.trash.interval":
			trash = true
		case "io.seqfile.compress.blocksize":
			blocks, o.unmarked = true, !e.xmlProperty.IsStock()
		case "fs.ramfs.impl":
			o.hadoop1 = true
		case fsKey:
			ownFS = ownFS || !isLocalFS(e.value)
		case jobDirKey, "jobdrop.run.token", "mapreduce.job.submithost", "mapreduce.job.submithostname":
			o.earlierRun = true
		}
	}
	// Every release has these two defaults, and no job sets both.
	o.unmarked = o.unmarked && trash && blocks
	o.dumped = o.dumped || o.unmarked
	o.localFS = o.dumped && !ownFS
	return o
}

func isLocalFS(uri string) bool {
	uri = strings.ToLower(strings.TrimSpace(uri))
	return uri == "local" || strings.HasPrefix(uri, "file:")
}

// isJobSetting reports whether e is kept. A claim is kept so that Resolve can check it, but is never applied.
func (o origin) isJobSetting(e *entry) bool {
	// For a property that a program set, Hadoop 1 records the source "Unknown"; later releases record it explicitly.
	setByProgram := e.xmlProperty.Source != "" && !strings.HasSuffix(e.xmlProperty.Source, ".xml")
	mayBeDefault := o.unmarked && !setByProgram
	switch {
	case e.xmlProperty.IsStock():
		return false
	case isClaim(e.name):
		return true
	case isClusterProperty(e.name):
		return false
	case strings.HasPrefix(e.name, "jobdrop."):
		return !o.earlierRun && (slices.Contains(variableKeys, e.name) || e.name == clientOptionsKey)
	case e.name == "mapreduce.job.maps" && o.earlierRun:
		return false
	case mayBeDefault && o.hadoop1 && isHadoop1Default(e):
		return false
	case e.xmlProperty.IsSite():
		return !describesInstallation(e)
	case mayBeDefault:
		return !describesInstallation(e) || jobTuning.MatchString(e.name)
	}
	return true
}

// compilePrefixes matches the names that begin with any of the patterns.
func compilePrefixes(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(strings.Fields(strings.ReplaceAll(patterns, ".", `\.`)), "|") + `)`)
}

var (
	// Identity, addresses, security and daemons.
	clusterNames = compilePrefixes(`
		fs.(default|viewfs.|hdfs.impl|AbstractFileSystem.|checkpoint.)
		dfs.(namenode|datanode|journalnode|secondary|ha|federation|balancer|web|webhdfs|https?|domain|internal).
		dfs.(nameservice|client.failover.|client.https.|encrypt|data.|name.|block.access.|permissions|hosts|safemode.|user.home.)
		hadoop.(security|rpc|http|ssl|proxyuser|kerberos|zk|registry|socks|tmp|token|user.group|job.history).
		(ipc|rpc.engine|rpc.metrics|net.topology|tasktracker).  slave.host.name
		ha.(zookeeper|health-monitor|failover-controller).  ssl.(client|server).  security.\S*.(acl|hosts)  topology.(script|node).
		mapreduce.(jobtracker|tasktracker|jobhistory|history|cluster|shuffle|admin|framework).
		mapreduce.application.framework.path  mapreduce.job.(hdfs-servers|credentials.|send-token-conf)
		mapred.(job.tracker|task.tracker|jobtracker|tasktracker|queue|healthChecker|local.dir).  mapred.hosts
		yarn.app.mapreduce.am.(staging-dir|admin)`)

	// Properties that a submitter or a running job adds.
	submitterNames = compilePrefixes(`
		mapreduce.job.(dir$|id$|submithost|local.dir|application.attempt.id|sharedcache.|jobjar.|token.tracking.)
		mapreduce.job.cache.(files.|archives.|local.|symlink.|sharedcache.)  mapred.create.symlink
		mapreduce.task.(id|attempt.id|ismap|partition|output.dir)$  mapreduce.map.input.(file|length|start)$
		mapreduce.input.(num.files|fileinputformat.numinputfiles)  mapreduce.client.genericoptionsparser.used`)

	// All other YARN properties are cluster properties.
	jobsYARNNames = compilePrefixes(`yarn.app.  yarn.application.classpath`)

	// A job may set these, but if they come from a site or default file they describe another installation.
	installationNames = compilePrefixes(`
		(fs|dfs|yarn|hadoop|net|nfs|file|ftp|s3|s3native|kfs|adl|httpfs|datanode|tfile|seq|webinterface).
		local.cache.  mapreduce.application.classpath  mapreduce.outputcommitter.factory.scheme.
		mapred.(heartbeats|disk|userlog.retain|user.jobconf|max.tracker.blacklists)`)
	jobTuning = compilePrefixes(`dfs.(replication|blocksize)$  yarn.app.mapreduce.am.(resource.|command-opts|log.level)`)

	hadoopHome = regexp.MustCompile(`HADOOP_\w*HOME`)
)

// isClusterProperty reports whether a property is always ignored in a descriptor.
func isClusterProperty(name string) bool {
	return clusterNames.MatchString(name) || submitterNames.MatchString(name) ||
		strings.HasPrefix(name, "yarn.") && !jobsYARNNames.MatchString(name)
}

func describesInstallation(e *entry) bool {
	return installationNames.MatchString(e.name) || strings.HasSuffix(e.name, ".env") && hadoopHome.MatchString(e.value)
}

func isHadoop1Default(e *entry) bool {
	if e.key == "io.compression.codecs" {
		return strings.Count(e.value, "org.apache.hadoop.io.compress.") == strings.Count(e.value, ",")+1
	}
	return hadoop1Defaults[e.key+"="+strings.TrimPrefix(strings.TrimSpace(e.value), "org.apache.hadoop.")]
}

// hadoop1Defaults are the defaults that a job could also have set. The copy of a job.xml in Hadoop 1's
// history does not record the source of each value. The reducer count is omitted: it affects the result,
// so the earlier run's value is kept.
var hadoop1Defaults = func() map[string]bool {
	set := map[string]bool{}
	for pair := range strings.FieldsSeq(`
		dfs.block.size=67108864 dfs.replication=3 io.bytes.per.checksum=512 io.file.buffer.size=4096 io.map.index.skip=0
		io.mapfile.bloom.error.rate=0.005 io.mapfile.bloom.size=1048576 io.seqfile.compress.blocksize=1000000
		io.seqfile.lazydecompress=true io.seqfile.sorter.recordlimit=1000000
		io.serializations=io.serializer.WritableSerialization io.skip.checksum.errors=false io.sort.factor=10 io.sort.mb=100
		io.sort.record.percent=0.05 io.sort.spill.percent=0.80 job.end.retry.attempts=0 job.end.retry.interval=30000
		jobclient.output.filter=FAILED keep.failed.task.files=false map.sort.class=util.QuickSort
		mapred.child.java.opts=-Xmx200m mapred.child.tmp=./tmp mapred.combine.recordsBeforeProgress=10000
		mapred.compress.map.output=false mapred.inmem.merge.threshold=1000 mapred.job.map.memory.mb=-1
		mapred.job.queue.name=default mapred.job.reduce.input.buffer.percent=0.0 mapred.job.reduce.memory.mb=-1
		mapred.job.reuse.jvm.num.tasks=1 mapred.job.shuffle.input.buffer.percent=0.70 mapred.job.shuffle.merge.percent=0.66
		mapred.line.input.format.linespermap=1 mapred.map.max.attempts=4
		mapred.map.output.compression.codec=io.compress.DefaultCodec mapred.map.tasks.speculative.execution=true
		mapred.map.tasks=2 mapred.max.tracker.failures=4 mapred.merge.recordsBeforeProgress=10000 mapred.min.split.size=0
		mapred.output.compress=false mapred.output.compression.codec=io.compress.DefaultCodec
		mapred.output.compression.type=RECORD mapred.reduce.max.attempts=4 mapred.reduce.parallel.copies=5
		mapred.reduce.slowstart.completed.maps=0.05 mapred.reduce.tasks.speculative.execution=true
		mapred.skip.attempts.to.start.skipping=2 mapred.skip.map.auto.incr.proc.count=true mapred.skip.map.max.skip.records=0
		mapred.skip.reduce.auto.incr.proc.count=true mapred.skip.reduce.max.skip.groups=0 mapred.submit.replication=10
		mapred.task.profile.maps=0-2 mapred.task.profile.reduces=0-2 mapred.task.profile=false mapred.task.timeout=600000
		mapred.userlog.limit.kb=0 mapreduce.ifile.readahead.bytes=4194304 mapreduce.ifile.readahead=true
		mapreduce.job.complete.cancel.delegation.tokens=true mapreduce.job.counters.counter.name.max=64
		mapreduce.job.counters.group.name.max=128 mapreduce.job.counters.groups.max=50 mapreduce.job.counters.max=120
		mapreduce.job.restart.recover=true mapreduce.job.split.metainfo.maxsize=10000000 mapreduce.reduce.input.limit=-1
		mapreduce.reduce.shuffle.connect.timeout=180000 mapreduce.reduce.shuffle.maxfetchfailures=10
		mapreduce.reduce.shuffle.read.timeout=180000
		mapreduce.job.acl-modify-job= mapreduce.job.acl-view-job=`) {
		set[pair] = true
	}
	return set
}()
