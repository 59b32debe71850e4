package yarn

import (
	"context"
	"path"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs2"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func newConf(settings map[string]string) *conf.Conf {
	c := conf.New()
	for name, value := range settings {
		c.Set(name, value)
	}
	return c
}

// fixture is a Scheduler on a real cluster, with a temporary HDFS directory.
type fixture struct {
	*Scheduler
	t   *testing.T
	dir string
}

func dialSandbox(t *testing.T, cluster *sandbox.Cluster, user string) fixture {
	site := require.Value(conf.LoadDir(cluster.ConfDir))(t)
	hdfs := require.Value(hdfs2.Dial(t.Context(), hdfs2.Options{URI: cluster.FS, User: user, Site: site}))(t)
	f := fixture{require.Value(Dial(t.Context(), Options{User: user, Site: site, FS: hdfs}))(t), t, "/tmp/yarn-" + sandboxtest.NewToken()}
	require.NoError(t, hdfs.Mkdirs(t.Context(), f.dir, 0o755))
	t.Cleanup(func() {
		require.NoError(t, hdfs.Remove(context.WithoutCancel(t.Context()), f.dir))
		f.Close()
		hdfs.Close()
	})
	return f
}

func (f fixture) writeFile(name string, content []byte) hadoop.FileInfo {
	f.t.Helper()
	if !path.IsAbs(name) {
		name = path.Join(f.dir, name)
	}
	reader := testfiles.NewSectionReader(content)
	return require.Value(f.FS.Create(f.t.Context(), name, reader, hadoop.CreateOptions{Perm: 0o644}))(f.t)
}

func createZip(t *testing.T, name, content string) []byte {
	return testfiles.BuildZip(t, map[string][]byte{name: []byte(content)})
}

// newMapJob returns a job with one map task, over an empty split, with no output.
func (f fixture) newMapJob(jar *hadoop.FileInfo, settings map[string]string) *hadoop.Job {
	job := &hadoop.Job{Conf: f.Site.Clone(), Maps: 1, Jar: jar}
	job.Conf.Overlay(newConf(map[string]string{
		"mapred.mapper.new-api":            "true",
		"mapreduce.job.map.class":          "Probe",
		"mapreduce.job.outputformat.class": "org.apache.hadoop.mapreduce.lib.output.NullOutputFormat",
		"mapreduce.job.reduces":            "0",
		"mapreduce.map.maxattempts":        "1",
	}))
	job.Conf.Overlay(newConf(settings))
	return job
}

// newMapReduceJob is newMapJob with one reduce task, which starts once the map task has finished.
func (f fixture) newMapReduceJob(jar *hadoop.FileInfo, reducer string, settings map[string]string) *hadoop.Job {
	job := f.newMapJob(jar, settings)
	job.Conf.Overlay(newConf(map[string]string{
		"mapreduce.job.reduces": "1", "mapred.reducer.new-api": "true", "mapreduce.job.reduce.class": reducer,
		"mapreduce.job.reduce.slowstart.completedmaps": "1", "mapreduce.task.progress-report.interval": "200", "probe.gate": f.dir + "/gate",
	}))
	return job
}

// stageJob writes the directory of a job from newMapJob. The job is killed when the test ends.
func (f fixture) stageJob(job *hadoop.Job) *hadoop.Job {
	t, ctx := f.t, f.t.Context()
	id := require.Value(f.NewJobID(ctx))(t)
	job.JobRef = hadoop.JobRef{ID: id, Token: sandboxtest.NewToken(), Dir: path.Join(require.Value(f.EnsureStagingArea(ctx))(t), string(id)), Issued: time.Now()}
	require.NoError(t, f.FS.Mkdirs(ctx, job.Dir, 0o700))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(ctx)
		require.NoError(t, f.Kill(ctx, job.JobRef), f.FS.Remove(ctx, job.Dir))
	})

	input := f.writeFile(job.Dir+"/input", []byte("\n"))
	split := writable.AppendText([]byte("SPL\x00\x00\x00\x01"), "org.apache.hadoop.mapreduce.lib.input.FileSplit")
	job.Split = f.writeFile(job.Dir+"/job.split", append(writable.AppendText(split, f.FS.URI()+input.Path), make([]byte, 16)...))
	job.SplitMeta = f.writeFile(job.Dir+"/job.splitmetainfo", []byte("META-SPL\x01\x01\x00\x07\x00"))
	job.XML = f.writeFile(job.Dir+"/job.xml", require.Value(f.RenderJobXML(ctx, job))(t))
	return job
}

// waitForStatus polls until the job is final or isDone, which may be nil, returns true.
func (f fixture) waitForStatus(ref hadoop.JobRef, isDone func(hadoop.Status) bool) hadoop.Status {
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*time.Minute)
	defer cancel()
	for {
		if status := require.Value(f.GetStatus(ctx, ref))(f.t); status.State.IsFinal() || isDone != nil && isDone(status) {
			return status
		}
		time.Sleep(100 * time.Millisecond)
	}
}
