package contract

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const jobTimeout = 3 * time.Minute

// jobFixture stages runs of testdata/job/Probe.java.
type jobFixture struct {
	fixture
	jar     hadoop.FileInfo
	library hadoop.CacheFile
	file    hadoop.CacheFile
}

func newJobFixture(t *testing.T, e fixture) jobFixture {
	build := func(sources string) []byte {
		if e.sandbox == nil {
			return []byte(fakeGreeting)
		}
		jar, err := os.ReadFile(sandboxtest.BuildJar(t, sandboxtest.CompileJava(t, e.sandbox, sources)))
		require.NoError(t, err)
		return jar
	}
	cache := e.createSubdir(t, "shared é files")
	name, link := "a é.txt", "my données.txt"
	if e.Generation == hadoop.Hadoop1 { // Hadoop 1 makes no link to or with a space
		name, link = "aé.txt", "données.txt"
	}
	library := build("testdata/library/*.java")
	return jobFixture{
		fixture: e,
		jar:     e.writeFile(t, e.dir+"/job.jar", build("testdata/job/*.java")),
		library: hadoop.CacheFile{FileInfo: e.writeFile(t, fmt.Sprintf("%s/%x.jar", cache.dir, sha256.Sum256(library)), library), Link: "greeting.jar"},
		file:    hadoop.CacheFile{FileInfo: e.writeFile(t, e.dir+"/"+name, []byte("world")), Link: link},
	}
}

// reserveRef returns a JobRef with a new id and token.
func (j jobFixture) reserveRef(t *testing.T) hadoop.JobRef {
	t.Helper()
	area, err := j.Scheduler.EnsureStagingArea(t.Context())
	require.NoError(t, err)
	id, err := j.Scheduler.NewJobID(t.Context())
	require.NoError(t, err)
	return hadoop.JobRef{ID: id, Token: sandboxtest.NewToken(), Dir: area + "/" + string(id), Issued: time.Now()}
}

// writeInput writes a file that holds one command for Probe.
func (j jobFixture) writeInput(t *testing.T, command string) string {
	return j.writeFile(t, j.dir+"/in-"+rand.Text(), []byte(command+"\n")).Path
}

// stageProbe stages a job with one map task that executes command. settings alternates between keys and values.
func (j jobFixture) stageProbe(t *testing.T, command string, settings ...string) *hadoop.Job {
	t.Helper()
	job := &hadoop.Job{
		JobRef: j.reserveRef(t), Conf: j.Site.Clone(), Jar: &j.jar,
		Libraries: []hadoop.CacheFile{j.library}, Files: []hadoop.CacheFile{j.file},
	}
	input := j.writeInput(t, command)
	job.Output = input + "-out"
	setPairs(job.Conf,
		"mapred.job.name", "probe <"+command+">", "mapred.mapper.class", "Probe", "probe.link", j.file.Link,
		"mapred.map.tasks", "1", "mapred.reduce.tasks", "0", "mapred.map.max.attempts", "1",
		"mapred.input.dir", j.FS.URI()+input, "mapred.output.dir", j.FS.URI()+job.Output)
	setPairs(job.Conf, settings...)

	plan, err := split.Compute(t.Context(), split.Request{FS: j.FS, Generation: j.Generation, Conf: job.Conf, Inputs: []string{input}})
	require.NoError(t, err)
	job.Maps = plan.Len()
	j.stageJob(t, job, plan.Files)
	return job
}

func setPairs(c *conf.Conf, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		c.Set(pairs[i], pairs[i+1])
	}
}

// stageJob writes the control files. The job is killed when the test ends.
func (j jobFixture) stageJob(t *testing.T, job *hadoop.Job, splits split.Files) {
	t.Helper()
	require.NoError(t, j.FS.Mkdirs(t.Context(), job.Dir, 0o700))
	xml, err := j.Scheduler.RenderJobXML(t.Context(), job)
	require.NoError(t, err)
	job.XML = j.writeFile(t, job.Dir+"/job.xml", xml)
	job.Split = j.writeFile(t, job.Dir+"/job.split", splits.Split)
	job.SplitMeta = j.writeFile(t, job.Dir+"/job.splitmetainfo", splits.MetaInfo)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		require.NoError(t, j.Scheduler.Kill(ctx, job.JobRef))
		require.NoError(t, j.FS.Remove(ctx, job.Dir))
	})
}

// waitForState polls until the job is in the expected state, and fails if it ends in another.
func (j jobFixture) waitForState(t *testing.T, ref hadoop.JobRef, expected hadoop.State) hadoop.Status {
	t.Helper()
	for deadline := time.Now().Add(jobTimeout); ; time.Sleep(200 * time.Millisecond) {
		status, err := j.Scheduler.GetStatus(t.Context(), ref)
		require.NoError(t, err)
		if status.State == expected {
			return status
		}
		if status.State.IsFinal() || time.Now().After(deadline) {
			report, _ := j.Scheduler.GetReport(t.Context(), ref)
			t.Fatalf("%s is not %s: %+v\n%+v", ref.ID, expected, status, report.Failure)
		}
	}
}
