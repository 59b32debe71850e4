package launcher

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestOnACluster(t *testing.T) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			cluster := sandboxtest.GetSharedCluster(t, kind)
			newFixture(t, cluster, connect.Settings{ConfDir: cluster.ConfDir}, user).runAllJobs(t)
		})
	}
}

func TestWithKerberos(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	r := newFixture(t, cluster, connect.Settings{
		ConfDir: cluster.ConfDir, Krb5Conf: cluster.Krb5Conf, Principal: cluster.GetPrincipal(sandbox.ProxyService), Keytab: cluster.GetKeytabPath(sandbox.ProxyService),
	}, sandbox.ProxiedUser)
	verifyDriver, verifySplitter := r.startDriver(t), r.startSplitter(t, true, "mapreduce.job.inputformat.class", "NoisyFormat")
	verifyDriver()
	verifySplitter()
}

func TestClientExitsWithItsTask(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.JobTracker)
	home := sandboxtest.CompileJava(t, cluster, "testdata/job/Sleeper.java")
	require.NoError(t, os.WriteFile(filepath.Join(home, "command"), []byte("Sleeper"), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := cluster.NewJavaCommand(ctx, home+":"+require.Value(filepath.Abs("launcher.jar"))(t), "jobdrop.Client", home)
	task, output := require.Value(client.StdinPipe())(t), require.Value(client.StdoutPipe())(t)
	require.NoError(t, client.Start())
	require.Value(output.Read(make([]byte, 1)))(t)
	require.NoError(t, task.Close())
	if err := client.Wait(); client.ProcessState.ExitCode() != 143 {
		t.Errorf("the client ended with %v, expected code 143", err)
	}
}

// runAllJobs submits every job before it waits for any.
func (r *fixture) runAllJobs(t *testing.T) {
	for _, verify := range []func(){
		r.startDriver(t),
		r.startRepeatedDriver(t),
		r.startSplitter(t, true, "mapreduce.job.inputformat.class", "NoisyFormat"),
		r.startSplitter(t, false, "mapred.input.format.class", "org.apache.hadoop.mapred.TextInputFormat"),
	} {
		verify()
	}
}

func (r *fixture) startDriver(t *testing.T) (verify func()) {
	spec := DriverSpec{
		Generation: r.Generation, WorkDir: r.dir + "/driver", JarLink: jarLink, Token: sandboxtest.NewToken(),
		Main: "PlainDriver", Args: []string{r.dir + "/line", r.dir + "/out", "两 words", "${greeting}", ""},
	}
	job := require.Value(NewDriverJob(r.newConf("greeting", "héllo", "mapreduce.output.fileoutputformat.outputdir", r.dir+"/out"), spec))(t)
	r.prepareWorkDir(t, spec.WorkDir, job)
	ref := r.submitJob(t, job, spec.Token, true)
	return func() {
		status := r.waitUntilFinal(t, ref)
		result := require.Value(ReadDriverResult(t.Context(), r.FS, spec.WorkDir))(t)
		environment := "library nested file archive héllo " + r.User + " " + spec.Token + " - -"
		if status.State != hadoop.Failed || !result.Exited || result.ExitCode != 7 ||
			!strings.Contains(result.Output, "driver: "+environment+" [两 words, ${greeting}, ]\n") {
			t.Fatalf("the driver's job is %+v, with %+v", status, result)
		}
		if actual, expected := r.readFile(t, r.dir+"/out/part-m-00000"), "task:\t"+environment+"\n"; actual != expected {
			t.Errorf("the child wrote %q, expected %q", actual, expected)
		}
		submissions := require.Value(CloseSubmissions(t.Context(), r.FS, spec.WorkDir))(t)
		if len(submissions) != 1 || submissions[0].User != r.User || submissions[0].State != Accepted {
			t.Errorf("the submissions are %v, expected one accepted from %s", submissions, r.User)
		}
	}
}

func (r *fixture) startRepeatedDriver(t *testing.T) (verify func()) {
	spec := DriverSpec{Generation: r.Generation, WorkDir: r.dir + "/repeated", JarLink: jarLink, Token: sandboxtest.NewToken(), Main: "PlainDriver"}
	job := require.Value(NewDriverJob(r.newConf(), spec))(t)
	r.prepareWorkDir(t, spec.WorkDir, job)
	r.writeFile(t, spec.WorkDir+"/started", nil)
	ref := r.submitJob(t, job, spec.Token, true)
	return func() {
		status := r.waitUntilFinal(t, ref)
		failure := require.Value(r.Scheduler.GetReport(t.Context(), ref))(t).Failure
		result := require.Value(ReadDriverResult(t.Context(), r.FS, spec.WorkDir))(t)
		if result != (DriverResult{}) || failure == nil || !strings.Contains(failure.Diagnostics, "/started") {
			t.Errorf("a second attempt is %+v, with %+v and %+v", status, result, failure)
		}
	}
}

func (r *fixture) startSplitter(t *testing.T, newAPI bool, formatKey, format string) (verify func()) {
	spec := SplitterSpec{Generation: r.Generation, WorkDir: r.dir + "/" + format, JarLink: jarLink}
	settings := r.newConf(formatKey, format, "greeting", "héllo",
		"mapred.mapper.new-api", strconv.FormatBool(newAPI), "mapred.reducer.new-api", strconv.FormatBool(newAPI),
		"mapreduce.input.fileinputformat.inputdir", r.FS.URI()+r.dir+"/in",
		"mapreduce.input.fileinputformat.split.maxsize", "200",
		"mapreduce.output.fileoutputformat.outputdir", r.FS.URI()+r.dir+"/absent")
	job := require.Value(NewSplitterJob(settings, spec))(t)
	r.prepareWorkDir(t, spec.WorkDir, job)
	ref := r.submitJob(t, job, sandboxtest.NewToken(), false)
	return func() {
		if status := r.waitUntilFinal(t, ref); status.State != hadoop.Succeeded {
			t.Errorf("the splitter's job is %+v", status)
		}
		actual := require.Value(ReadSplitterResult(t.Context(), r.FS, spec.WorkDir))(t)
		text, _ := split.GetRule("org.apache.hadoop.mapreduce.lib.input.TextInputFormat", r.Generation)
		expected := require.Value(split.Compute(t.Context(), split.Request{
			FS: r.FS, Generation: r.Generation, Conf: settings, Inputs: []string{r.dir + "/in"}, Rules: map[string]split.Rule{"NoisyFormat": text},
		}))(t)
		if actual.Count != expected.Len() || r.readFile(t, actual.Split) != string(expected.Split) || r.readFile(t, actual.MetaInfo) != string(expected.MetaInfo) {
			t.Errorf("%s made %d splits, %q; expected %q", format, actual.Count, r.readFile(t, actual.Split), expected.Split)
		}
		if newAPI && actual.Changed.Get("seen") != "library nested héllo" || actual.Changed.Has("mapreduce.job.queuename") || actual.Changed.Has("greeting") {
			t.Errorf("%s changed %s", format, actual.Changed.EncodeXML(conf.Hadoop2Names))
		}
	}
}
