package yarn

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// jobXMLDifferences are the only keys in which job.xml may differ from Java's,
// apart from Hadoop's built-in defaults, which every container has for itself.
var jobXMLDifferences = map[string]string{
	hadoop.TokenKey:                "distinguishes this job from another with its id",
	taskUserKeys[0]:                "names the user to threads without a Subject",
	taskUserKeys[1]:                "names the user to threads without a Subject",
	submitter.LibrariesKey:         "tells a task which cache files are libraries",
	classpathKey:                   "names the links, to preserve their order",
	historyPrefix + "jhist.format": "json, which is read without Avro",
	stagingKey:                     "always written, as a plain path",
	intermediateKey:                "always written, as a plain path",

	"mapreduce.job.submithostaddress":               "taken from an interface, not from DNS",
	"mapreduce.input.fileinputformat.numinputfiles": "set with the splits",

	"mapreduce.job.cache.files.sharedcache.uploadpolicies":                  "YARN's shared cache is not used",
	"mapreduce.job.cache.archives.sharedcache.uploadpolicies":               "YARN's shared cache is not used",
	"rpc.engine.org.apache.hadoop.hdfs.protocolPB.ClientNamenodeProtocolPB": "Java's RPC layer sets it on every use",
}

// launchDifferences rewrites jobdrop's launch context into the Java client's.
var launchDifferences = strings.NewReplacer(
	// Library links have no .jar extension, and so get their own classpath entries.
	":$PWD/jobdrop-0-a.zip:$PWD/jobdrop-1-b.zip", "",
	"jobdrop-0-a.zip", "a.jar",
	"jobdrop-1-b.zip", "b.jar",
	// Only recent NodeManagers support the Java client's placeholder for these options.
	" "+openModules, "",
	" <ADD_OPENS>", "",
)

func TestSubmissionMatchesJavaClient(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	f := dialSandbox(t, cluster, cluster.User)
	uri := func(file hadoop.FileInfo) string { return f.FS.URI() + file.Path }
	content := createZip(t, "which.txt", "")
	jar, a, b := f.writeFile("job.jar", content), f.writeFile("a.jar", content), f.writeFile("b.jar", content)
	file, archive, framework := f.writeFile("stop.txt", nil), f.writeFile("data.zip", content), f.writeFile("mr.tar.gz", content)
	require.NoError(t, f.FS.Chmod(t.Context(), file.Path, 0o600))

	cases := map[string]struct{ site, job map[string]string }{
		"plain": {},
		"tuned": {job: map[string]string{
			"mapreduce.job.user.classpath.first": "true", "mapreduce.job.priority": "HIGH", tagsKey: "Nightly, etl",
			"mapreduce.job.queuename": "reports", "mapreduce.job.acl-view-job": " analysts", maxAttemptsKey: "3",
			"mapreduce.job.node-label-expression": "ssd", "mapreduce.job.am.node-label-expression": "core",
			"mapreduce.job.reservation.id": "reservation_17_0004", "mapreduce.job.complete.cancel.delegation.tokens": "false",
			masterPrefix + "env": "A=1,B={{HOME}},A=2,LD_LIBRARY_PATH=/lib:$SHELL", masterPrefix + "log.level": "DEBUG",
			masterPrefix + "container.log.limit.kb": "64", masterPrefix + "container.log.backups": "2",
			masterPrefix + "resource.memory": "2Gi", masterPrefix + "resource.cpu-vcores": "2",
		}},
		"isolated":  {job: map[string]string{"mapreduce.job.classloader": "true", "mapreduce.job.encrypted-intermediate-data": "true"}},
		"framework": {site: map[string]string{frameworkKey: uri(framework) + "#mr", mapreduceClasspathKey: "$PWD/mr/share/*, $PWD/mr/lib/*"}},
	}
	common := newConf(map[string]string{
		"mapreduce.job.name": "词 <count>", "mapred.mapper.new-api": "true", "mapred.reducer.new-api": "true", "mapreduce.job.jar": uri(jar),
		"mapreduce.input.fileinputformat.inputdir": uri(a), "mapreduce.output.fileoutputformat.outputdir": f.FS.URI() + f.dir + "/out",
		"mapreduce.client.libjars.wildcard": "false", // otherwise one directory of copies replaces the libraries
		"tmpjars":                           uri(a) + "," + uri(b), "tmpfiles": uri(file) + "#words", "tmparchives": uri(archive) + "#data",
	})
	local := t.TempDir()
	var jobFiles []string
	for name, c := range cases {
		settings := common.Clone()
		settings.Overlay(newConf(c.site))
		settings.Overlay(newConf(c.job))
		jobFiles = append(jobFiles, filepath.Join(local, name))
		require.NoError(t, os.WriteFile(filepath.Join(local, name), settings.EncodeXML(conf.Hadoop2Names), 0o600))
	}
	classes := sandboxtest.CompileJava(t, cluster, "testdata/JavaSubmission.java")
	sandboxtest.RunJava(t, cluster, classes, "org.apache.hadoop.mapreduce.JavaSubmission", jobFiles...)

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			expected := pb.Read(require.Value(os.ReadFile(filepath.Join(local, name+".context")))(t))
			id := readAppID(expected.Message(1))
			dir := f.getJobDir(hadoop.JobRef{ID: id.toJobID()})
			t.Cleanup(func() { require.NoError(t, f.FS.Remove(context.WithoutCancel(ctx), dir)) })
			staged := func(name string) hadoop.FileInfo { return require.Value(f.FS.Stat(ctx, path.Join(dir, name)))(t) }

			options := f.Options
			options.Site = f.Site.Clone()
			options.Site.Overlay(newConf(c.site))
			job := &hadoop.Job{
				JobRef: hadoop.JobRef{ID: id.toJobID(), Token: sandboxtest.NewToken(), Dir: dir}, Conf: options.Site.Clone(), Maps: 1, Jar: &jar,
				Libraries: []hadoop.CacheFile{{FileInfo: a, Link: "a.jar", Public: true}, {FileInfo: b, Link: "b.jar", Public: true}},
				Files:     []hadoop.CacheFile{{FileInfo: file, Link: "words"}},
				Archives:  []hadoop.CacheFile{{FileInfo: archive, Link: "data", Public: true}},
				XML:       staged("job.xml"), Split: staged("job.split"), SplitMeta: staged("job.splitmetainfo"),
			}
			job.Conf.Overlay(common)
			job.Conf.Overlay(newConf(c.job))
			actualXML := require.Value(require.Value(newScheduler(options, f.rm))(t).RenderJobXML(ctx, job))(t)
			expectedXML := require.Value(f.FS.Open(ctx, job.XML.Path))(t)
			defer expectedXML.Close()
			compareJobXML(t, require.Value(io.ReadAll(expectedXML))(t), actualXML)

			actual := describeSubmission(pb.Read(require.Value(buildSubmissionContext(job, id, encodeCredentials(nil)))(t)))
			if !slices.Contains(actual, "tag "+formatTag(job.JobRef)) {
				t.Error("no tag has the token")
			}
			userVariable := "environment HADOOP_USER_NAME " + f.User
			if !slices.Contains(actual, userVariable) {
				t.Errorf("the launch context lacks %q", userVariable)
			}
			actual = slices.DeleteFunc(actual, func(line string) bool { return strings.Contains(line, job.Token) || line == userVariable })
			if diff := cmp.Diff(describeSubmission(expected), actual); diff != "" {
				t.Errorf("submission context (-Java +ours):\n%s", diff)
			}
		})
	}
}

var libraryLink = regexp.MustCompile(`#jobdrop-\d-\w.zip`)

func compareJobXML(t *testing.T, expectedXML, actualXML []byte) {
	actual, all, expected := require.Value(conf.ParseXML(actualXML))(t), require.Value(conf.ParseXML(expectedXML))(t), conf.New()
	for _, p := range require.Value(conf.ParseProperties(expectedXML))(t) {
		if !p.IsStock() || actual.Has(p.Name) {
			expected.Set(p.Name, all.Get(p.Name))
		}
	}
	values := func(c *conf.Conf) map[string]string {
		found := map[string]string{}
		for name := range c.All() {
			found[name] = libraryLink.ReplaceAllString(c.Get(name), "")
		}
		// Java qualifies the job's directory only if the staging directory is qualified.
		found["mapreduce.job.dir"] = strings.TrimPrefix(found["mapreduce.job.dir"], found["fs.defaultFS"])
		// Java lists the libraries after the files, and the framework before the archives.
		for _, key := range []string{"mapreduce.job.cache.files", "mapreduce.job.cache.archives"} {
			rows := strings.Split(found[key], ",")
			for _, suffix := range []string{".timestamps", ".filesizes", ".visibilities"} {
				for i, cell := range c.List(key + suffix) {
					rows[i] += " " + cell
				}
				delete(found, key+suffix)
			}
			found[key] = strings.Join(slices.Sorted(slices.Values(rows)), "\n")
		}
		maps.DeleteFunc(found, func(name, _ string) bool { return jobXMLDifferences[name] != "" })
		return found
	}
	if diff := cmp.Diff(values(expected), values(actual)); diff != "" {
		t.Errorf("job.xml (-Java +ours):\n%s", diff)
	}
}

// describeSubmission returns a line for each element of submission. It reads an omitted field as the ResourceManager
// does, and prints unknown fields raw.
func describeSubmission(submission pb.Reader) []string {
	var lines []string
	add := func(words ...any) {
		lines = append(lines, launchDifferences.Replace(strings.TrimSpace(fmt.Sprintln(words...))))
	}
	for field := range submission.Fields() {
		m := field.Message()
		switch field.Number {
		case 5:
			describeLaunch(m, add)
		case 12:
			add("tag", field.String())
		case 17:
			add("master", m.Message(1).Int(1), m.String(2), m.Message(3).Int(1), m.Message(3).Int(2), m.Int(4), m.Bool(5), m.String(6))
		default:
			add("field", field.Number, field.Int(), fmt.Sprintf("%q", field.String()))
		}
	}
	slices.Sort(lines)
	return lines
}

func describeLaunch(launch pb.Reader, add func(...any)) {
	for field := range launch.Fields() {
		m := field.Message()
		switch field.Number {
		case 1:
			r, url := m.Message(2), m.Message(2).Message(1)
			add("resource", m.String(1), url.String(1), url.String(2), url.Int(3), url.String(4), r.Int(2), r.Int(3), r.Int(4), r.Int(5), r.String(6), r.Bool(7))
		case 2:
			upToSecret, _, found := bytes.Cut(field.Bytes(), []byte("MapReduceShuffleToken"))
			add("credentials", upToSecret, found)
		case 4:
			add("environment", m.String(1), m.String(2))
		case 5:
			add("command", strings.Join(strings.Fields(field.String()), " "))
		default:
			add("launch field", field.Number, fmt.Sprintf("%q", field.String()))
		}
	}
}
