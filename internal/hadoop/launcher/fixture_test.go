package launcher

import (
	"context"
	"crypto/rand"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

const (
	user    = "launcher"
	jarLink = "user.jar"
)

// fixture is a cluster with a user's jar, library, file, archive and input in its HDFS.
type fixture struct {
	*hadoop.Cluster
	dir   string
	cache hadoop.Job
}

func newFixture(t *testing.T, cluster *sandbox.Cluster, settings connect.Settings, user string) *fixture {
	r := &fixture{Cluster: require.Value(connect.Open(t.Context(), settings, user))(t), dir: "/tmp/launcher-" + rand.Text()}
	t.Cleanup(func() {
		require.NoError(t, r.FS.Remove(context.WithoutCancel(t.Context()), r.dir))
		r.Close()
	})
	classes := sandboxtest.CompileJava(t, cluster, "testdata/*/*.java")
	class := func(name string) []byte { return require.Value(os.ReadFile(filepath.Join(classes, name)))(t) }
	jar := map[string][]byte{"lib/nested.jar": testfiles.BuildZip(t, map[string][]byte{"Nested.class": class("Nested.class")})}
	for _, name := range []string{"PlainDriver.class", "PlainDriver$Report.class", "NoisyFormat.class"} {
		jar[name] = class(name)
	}
	cached := func(name, link string, content []byte) hadoop.CacheFile {
		return hadoop.CacheFile{FileInfo: r.writeFile(t, r.dir+"/"+name, content), Link: link}
	}
	r.cache.Libraries = []hadoop.CacheFile{cached("a library.jar", "library.jar", testfiles.BuildZip(t, map[string][]byte{"Library.class": class("Library.class")}))}
	r.cache.Files = []hadoop.CacheFile{cached("job.jar", jarLink, testfiles.BuildZip(t, jar)), cached("note", "note.txt", []byte("file"))}
	r.cache.Archives = []hadoop.CacheFile{cached("data.zip", "bundle", testfiles.BuildZip(t, map[string][]byte{"packed": []byte("archive")}))}
	r.writeFile(t, r.dir+"/line", []byte("task:\n"))
	r.writeFile(t, r.dir+"/in/a", []byte(strings.Repeat("line\n", 50)))
	r.writeFile(t, r.dir+"/in/b", []byte(strings.Repeat("line\n", 90)))
	return r
}

func (r *fixture) writeFile(t *testing.T, name string, content []byte) hadoop.FileInfo {
	require.NoError(t, r.FS.Mkdirs(t.Context(), path.Dir(name), 0o700))
	section := testfiles.NewSectionReader(content)
	return require.Value(r.FS.Create(t.Context(), name, section, hadoop.CreateOptions{Perm: 0o644}))(t)
}

func (r *fixture) readFile(t *testing.T, name string) string {
	return require.Value(readPrefix(t.Context(), r.FS, name, 1<<20))(t)
}

func (r *fixture) newConf(pairs ...string) *conf.Conf {
	c := r.Site.Clone()
	for pair := range slices.Chunk(pairs, 2) {
		c.Set(pair[0], pair[1])
	}
	return c
}

func (r *fixture) prepareWorkDir(t *testing.T, workDir string, launcher *Job) {
	for _, name := range launcher.Dirs {
		require.NoError(t, r.FS.Mkdirs(t.Context(), workDir+"/"+name, 0o700))
	}
	for name, content := range launcher.Files {
		r.writeFile(t, workDir+"/"+name, content)
	}
}

func (r *fixture) submitJob(t *testing.T, launcher *Job, token string, driver bool) hadoop.JobRef {
	job := r.cache
	job.ID, job.Token, job.Issued = require.Value(r.Scheduler.NewJobID(t.Context()))(t), token, time.Now()
	job.Dir = require.Value(r.Scheduler.EnsureStagingArea(t.Context()))(t) + "/" + string(job.ID)
	job.Conf, job.Maps, job.Driver = launcher.Conf.Clone(), 1, driver
	job.Jar = new(r.writeFile(t, job.Dir+"/job.jar", Jar))
	job.Split = r.writeFile(t, job.Dir+"/job.split", launcher.Splits.Split)
	job.SplitMeta = r.writeFile(t, job.Dir+"/job.splitmetainfo", launcher.Splits.MetaInfo)
	job.XML = r.writeFile(t, job.Dir+"/job.xml", require.Value(r.Scheduler.RenderJobXML(t.Context(), &job))(t))
	require.NoError(t, r.Scheduler.Submit(t.Context(), &job))
	t.Cleanup(func() { require.NoError(t, r.Scheduler.Kill(context.WithoutCancel(t.Context()), job.JobRef)) })
	return job.JobRef
}

func (r *fixture) waitUntilFinal(t *testing.T, ref hadoop.JobRef) hadoop.Status {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	for {
		if status := require.Value(r.Scheduler.GetStatus(ctx, ref))(t); status.State.IsFinal() {
			return status
		}
		time.Sleep(200 * time.Millisecond)
	}
}
