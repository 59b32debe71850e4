package bundle_test

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

func assertRawValues(t *testing.T, c *conf.Conf, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		name, expected, _ := strings.Cut(pair, "=")
		if actual, _ := c.GetRaw(name); actual != expected {
			t.Errorf("%s = %q, expected %q", name, actual, expected)
		}
	}
}

func assertRefs(t *testing.T, actual []bundle.Ref, expected ...bundle.Ref) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, cmpopts.IgnoreFields(bundle.Ref{}, "Key")); diff != "" {
		t.Error(diff)
	}
}

func newClusterRef(path, link string) bundle.Ref {
	return bundle.Ref{Location: bundle.OnCluster, Path: path, Link: link}
}

func newSenderRef(origin, link string) bundle.Ref {
	return bundle.Ref{Location: bundle.ByBaseName, Path: origin[strings.LastIndex(origin, "/")+1:], Origin: origin, Link: link}
}

func TestLayers(t *testing.T) {
	s := newOptions()
	s.Site.Overlay(buildConf("a.a=site", "a.b=site", "a.c=site"))
	var err error
	s.DropConf, err = bundle.ParseDropConf(map[string]any{
		"a": map[string]any{"b": "drop", "c": "drop"}, "io.sort.mb": bundle.Literal("1"), "reducers": bundle.Literal("7"),
		"home.dir": "/user/${user.name}", "tmpjars": []any{"hdfs:///lib/a.jar"},
	})
	if err != nil {
		t.Fatal(err)
	}
	site, drop := s.Site.EncodeXML(conf.Hadoop2Names), s.DropConf.EncodeXML(conf.Hadoop2Names)

	job := resolveValidJob(t, s, "job.properties", "a.c=job\nio.sort.mb=2\nqueue=fast\npriority=very high\noutput_key=K\nmap_output_value=V")
	assertRawValues(t, job.Conf, "a.a=site", "a.b=drop", "a.c=job", "io.sort.mb=50", "mapred.reduce.tasks=7", "home.dir=/user/etl", "mapred.job.name=words",
		"mapred.job.queue.name=fast", "mapred.job.priority=VERY_HIGH", "mapred.output.key.class=K", "mapred.mapoutput.value.class=V",
		"queue=", "tmpjars=", "fs.s3a.secret.key=")
	assertRefs(t, job.Tmpjars, newClusterRef("/lib/a.jar", ""))

	job.Conf.Set("a.a", "changed")
	if !bytes.Equal(site, s.Site.EncodeXML(conf.Hadoop2Names)) || !bytes.Equal(drop, s.DropConf.EncodeXML(conf.Hadoop2Names)) {
		t.Error("a job changed the defaults of the next")
	}
	for _, table := range []map[string]any{{"mapper": "M"}, {"a": []any{[]any{}}}, {"reducers": "1", "mapred.reduce.tasks": "2"}} {
		_, err := bundle.ParseDropConf(table)
		assertFault(t, err, fault.BadConfig)
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("JOBDROP_PROBE", "leaked")
	s := newOptions()
	s.DropConf = buildConf("db.password=tiger")
	job := resolveValidJob(t, s, "job.properties", `day_offset=-2
id=${jobdrop.name}-${jobdrop.year}${jobdrop.month}${jobdrop.day}
days=/a,/b
input=${site.base}/x,${days}
output=out/${jobdrop.date}
args=-D 'x=a b' ${output} ${db.password} ${java.io.tmpdir}
my.nodes=${hadoop.tmp.dir}/${mapred.task.id}/${user.name}/${env.JOBDROP_PROBE}/${db.password}/${mapred.output.dir}
my.out=${output}`)
	assertRefs(t, job.Inputs, newClusterRef("/data/x", ""), newClusterRef("/a", ""), newClusterRef("/b", ""))
	assertRawValues(t, job.Conf, "my.out=out/2026-12-31",
		"my.nodes=${hadoop.tmp.dir}/${mapred.task.id}/etl/${env.JOBDROP_PROBE}/${db.password}/${mapred.output.dir}")
	if actual := fmt.Sprintf("%s %s %q", job.ID, job.Output, job.Args); actual != `words-20261231 out/2026-12-31 ["-D" "x=a b" "out/2026-12-31" "tiger" "${java.io.tmpdir}"]` {
		t.Error(actual)
	}
	for _, key := range []string{"name", "output", "id"} {
		_, err := resolveText(s, "job.properties", key+"=${db.password}")
		assertFault(t, err, fault.Forbidden, "secret")
	}
	job = resolveValidJob(t, s, "job.toml", "jobdrop.date = 2020-02-02\nmap_command = \"sh -c 'echo ${HOME} ${jobdrop.date}'\"")
	if job.MapCommand != "sh -c 'echo ${HOME} 2020-02-02'" {
		t.Error(job.MapCommand)
	}
}

func TestExpansionIsBounded(t *testing.T) {
	text := "a.big=" + strings.Repeat("x", 500_000) + "\n"
	for i := range 1000 {
		text += fmt.Sprintf("a.%d=${a.big}\n", i)
	}
	_, err := resolveText(newOptions(), "job.properties", text)
	assertFault(t, err, fault.LimitExceeded, "16 MiB")
}

func TestBeforeTheClusterIsKnown(t *testing.T) {
	s := bundle.ResolveOptions{Name: "words", User: "etl"}
	job := resolveValidJob(t, s, "job.properties", "fs.default.name=hdfs://any\nmapred.job.tracker=any:1\nid=7\n"+
		"input=${site.base}/x,./y\noutput=${site.base}/z\ntmpjars=${fs.defaultFS}/a.jar,b.jar")
	assertRefs(t, job.Inputs, newClusterRef("${site.base}/x", ""), bundle.Ref{Path: "y"})
	assertRefs(t, job.Tmpjars, newClusterRef("${fs.defaultFS}/a.jar", ""), bundle.Ref{Path: "b.jar"})
	for _, text := range []string{"id=${site.base}", "input=./${site.base}"} {
		_, err := resolveText(s, "job.properties", text)
		assertFault(t, err, fault.BadDescriptor, "${site.base}")
	}
}

func TestBeforeTheUserIsKnown(t *testing.T) {
	job := resolveValidJob(t, bundle.ResolveOptions{}, "job.properties", "user.name=etl\nid=${user.name}\noutput=/${user.name}/x\ntmpjars=b.jar")
	assertRefs(t, job.Tmpjars, bundle.Ref{Path: "b.jar"})
}

func TestRefLocations(t *testing.T) {
	job := resolveValidJob(t, newOptions(), "job.xml", buildXML(
		"jar=/opt/app/mr.jar",
		`tmpjars=file:/opt/my%20lib/a.jar,file:///C:/100%/b.jar,C:\lib\c.jar,\\server\share\d.jar,hdfs://nn:8020/lib/e%20f.jar,lib/{g,h}.jar`,
		"tmpfiles=words.txt#stop,HDFS:/dict#d",
		`mapred.input.dir=hdfs://nn:8020/a\,b,relative,/x/../y\\*,file:/home/me/z.txt`,
		"mapred.cache.files=/dict#d,hdfs://nn:8020/lib/i.jar,/lib/data.jar",
		"mapred.job.classpath.files=/lib/gone.jar:/lib/i.jar",
		"mapred.cache.archives=/models.tgz#m",
		"classes=a.B; a.C$D,a.E"))
	assertRefs(t, []bundle.Ref{*job.Jar}, newSenderRef("/opt/app/mr.jar", ""))
	assertRefs(t, job.Tmpjars, newSenderRef("/opt/my lib/a.jar", ""), newSenderRef("/C:/100%/b.jar", ""), newSenderRef("C:/lib/c.jar", ""), newSenderRef("/server/share/d.jar", ""),
		newClusterRef("/lib/e f.jar", ""), bundle.Ref{Path: "lib/{g,h}.jar", Pattern: true}, newClusterRef("/lib/i.jar", ""))
	assertRefs(t, job.Tmpfiles, bundle.Ref{Path: "words.txt", Link: "stop"}, newClusterRef("/dict", "d"), newClusterRef("/lib/data.jar", ""))
	assertRefs(t, job.Tmparchives, newClusterRef("/models.tgz", "m"))
	assertRefs(t, job.Inputs, newClusterRef("/a,b", ""), newClusterRef("relative", ""), bundle.Ref{Location: bundle.OnCluster, Path: `/y\*`, Pattern: true}, newSenderRef("/home/me/z.txt", ""))
	assertRawValues(t, job.Conf, "mapred.cache.files=", "mapred.job.classpath.files=", "mapred.jar=", "mapred.input.dir=", "classes=")
	if actual := strings.Join(job.Classes, " "); actual != "a.B a.C$D a.E" {
		t.Error(actual)
	}
}

func TestTheContainersLog4jFileShipsOnce(t *testing.T) {
	const key = "mapreduce.job.log4j-properties-file=/etc/app/quiet.properties"
	assertRefs(t, resolveValidJob(t, newOptions(), "job.xml", buildXML(key)).Tmpfiles, newSenderRef("/etc/app/quiet.properties", ""))
	assertRefs(t, resolveValidJob(t, newOptions(), "job.xml", buildXML(key, "tmpfiles=quiet.properties")).Tmpfiles, bundle.Ref{Path: "quiet.properties"})
}

func TestClusterPropertiesAreIgnored(t *testing.T) {
	expected := resolveValidJob(t, newOptions(), "job.xml", buildXML("mapper=M", "mapreduce.job.tags=mine"))
	actual := resolveValidJob(t, newOptions(), "job.xml", buildXML("mapper=M", "mapreduce.job.tags=JobDrop-0123,mine",
		"user.name=etl", "fs.default.name=file:///", "mapred.job.tracker=JT:8021", "mapreduce.framework.name=local",
		"yarn.resourcemanager.hostname=0.0.0.0", "yarn.resourcemanager.address=${yarn.resourcemanager.hostname}:8032",
		"yarn.resourcemanager.scheduler.address=x:1", "mapreduce.jobhistory.webapp.address=x:1", "dfs.nameservices=x", "dfs.namenode.rpc-address.x.a=x:1",
		"hadoop.security.authentication=simple", "hadoop.rpc.protection=authentication", "dfs.data.transfer.protection=", "hadoop.tmp.dir=/x",
		"yarn.app.mapreduce.am.staging-dir=/x", "mapreduce.jobtracker.staging.root.dir=/x", "mapred.system.dir=/x", "hadoop.job.history.user.location=none",
		"mapreduce.job.credentials.binary=/x", "mapreduce.job.hdfs-servers=hdfs://x", "mapreduce.application.framework.path=hdfs://x/y",
		"dfs.user.home.dir.prefix=@x/user", "ssl.client.truststore.location=/x", "security.job.task.protocol.acl=*", "ha.zookeeper.quorum=x:1",
		"topology.script.file.name=/x",
		"mapreduce.job.dir=/user/etl", "mapred.map.tasks=9", "mapred.cache.files.timestamps=1", "mapreduce.job.cache.files.visibilities=true",
		"mapred.jar=hdfs://old/user/etl/.staging/job_1_0001/job.jar", "jobdrop.run.token=0123", "jobdrop.run.parent=0123", "jobdrop.date=1999-01-01"))
	if diff := diffJobs(expected, actual); diff != "" {
		t.Error(diff)
	}
}

func TestReservedTagsAreRemoved(t *testing.T) {
	for tags, expected := range map[string]string{
		`["mine,jobdrop-0123"]`:    "mine",
		`["mine, JobDrop-0123"]`:   "mine",
		`"{mine,jobdrop-0123"`:     "{mine",
		`'mine\,jobdrop-0123'`:     `mine\`,
		`["${tags}"]`:              "mine",
		`["mine", "jobdrop-0123"]`: "mine",
	} {
		job := resolveValidJob(t, newOptions(), "job.toml", "[conf]\ntags = 'mine,jobdrop-0123'\n'mapreduce.job.tags' = "+tags)
		assertRawValues(t, job.Conf, "mapreduce.job.tags="+expected)
	}
}

func TestADriversJavaOptionsAreTheJobs(t *testing.T) {
	const options = "jobdrop.client.java.opts=-Dreport.day=mon"
	job := resolveValidJob(t, newOptions(), "job.xml", buildXML("main=M", options, "jobdrop.launcher.once=false"))
	assertRawValues(t, job.Conf, options)
	if job.Conf.Has("jobdrop.launcher.once") {
		t.Error("the launcher's own property was taken")
	}
}

func TestAJobsOwnNamesMayBeginAsHadoopsDo(t *testing.T) {
	pairs := []string{"security.protocol=SASL_SSL", "ssl.truststore.location=trust.jks", "ha.mode=active", "topology.name=star"}
	assertRawValues(t, resolveValidJob(t, newOptions(), "job.xml", buildXML(pairs...)).Conf, pairs...)
}

func TestAHandWrittenDefaultIsTheJobs(t *testing.T) {
	pairs := []string{"dfs.replication=3", "mapred.map.tasks=2", "mapred.child.java.opts=-Xmx200m", "yarn.app.mapreduce.am.resource.mb=1536", "myapp.server.address=x:1"}
	assertRawValues(t, resolveValidJob(t, newOptions(), "job.xml", buildXML(pairs...)).Conf, pairs...)
}

func TestOwnJobXMLNamesItsFilesAgain(t *testing.T) {
	const dir = "hdfs://nn:8020/user/etl/.staging/job_1_0001"
	library := "/user/etl/.jobdrop/cache/" + strings.Repeat("ab", 32) + "/a.jar"
	job := resolveValidJob(t, newOptions(), "job.xml", buildXML("jobdrop.run.token=0123", "mapreduce.job.jar="+dir+"/job.jar",
		"mapreduce.job.cache.files=hdfs://nn:8020"+library+"#a.jar,"+dir+"/files/words.txt#stop,hdfs://nn:8020/dict#dict",
		"mapreduce.job.classpath.files="+library))
	if job.Jar != nil {
		t.Errorf("took the staged jar %+v", job.Jar)
	}
	assertRefs(t, job.Tmpjars, newSenderRef(library, ""))
	assertRefs(t, job.Tmpfiles, newSenderRef("/user/etl/.staging/job_1_0001/files/words.txt", "stop"), newClusterRef("/dict", ""))

	// YARN links a library under another name, and the cache may store it under its digest only.
	library = path.Dir(library) + ".jar"
	job = resolveValidJob(t, newOptions(), "job.xml", buildXML("jobdrop.run.token=0123",
		"mapreduce.job.cache.files=hdfs://nn:8020"+library+"#jobdrop-0-a.zip", "mapreduce.job.classpath.files=jobdrop-0-a.zip"))
	assertRefs(t, job.Tmpjars, bundle.Ref{Location: bundle.ByBaseName, Path: "a.jar", Origin: library})
}

func TestManualHasEveryShortKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/descriptor.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range bundle.ListShortKeys() {
		if !bytes.Contains(manual, []byte("`"+key+"`")) {
			t.Errorf("%s is not in the manual", key)
		}
	}
}
