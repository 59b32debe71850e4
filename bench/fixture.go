package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

const (
	// user submits with both clients. It has a Unix account, which a Hadoop 1 NameNode may look up on each call.
	user    = "nobody"
	homeDir = "/user/" + user

	smallInput = homeDir + "/small"

	mapperClass  = "org.apache.hadoop.examples.WordCount$TokenizerMapper"
	reducerClass = "org.apache.hadoop.examples.WordCount$IntSumReducer"

	waitTimeout = 5 * time.Minute
)

// fixture is one sandbox and the job files that both clients submit to it.
type fixture struct {
	*report
	ctx        context.Context
	dir        string
	cluster    *sandbox.Cluster
	hadoop     *hadoop.Cluster
	stagingDir string
	log        *masterLog

	jar       []byte // Hadoop's examples and Submit.java
	jarPath   string
	warm      *warmJVM
	nameCount int
}

func (r *fixture) start(kind sandbox.Kind, group clusterGroup) {
	options := sandbox.Options{NoWorkers: group != groupRunning, StockJVM: true}
	if group == groupCompared && kind != sandbox.JobTracker {
		// HDFS reserves a whole block for each open file, which would be 64 GB for Java's 500 threads.
		options.Site = map[string]string{"dfs.blocksize": strconv.Itoa(32 << 20)}
	}
	r.cluster = valueOrAbort(sandbox.Start(r.ctx, kind, filepath.Join(r.dir, "sandbox"), options))
	r.version = r.cluster.Version
	r.hadoop = valueOrAbort(connect.Open(r.ctx, connect.Settings{ConfDir: r.cluster.ConfDir}, user))
	r.stagingDir = valueOrAbort(r.hadoop.Scheduler.EnsureStagingArea(r.ctx))
	r.log = openMasterLog(r.cluster.GetLogPath(sandbox.Master))
	r.buildJar()
	abortOnError(r.hadoop.FS.Mkdirs(r.ctx, homeDir, 0o755))
	abortOnError(r.putFile(smallInput, generateText(100)))
}

func (r *fixture) close() {
	if r.warm != nil {
		r.warm.stop()
	}
	if r.hadoop != nil {
		_ = r.hadoop.Close()
	}
	if r.cluster != nil {
		_ = r.cluster.Close()
	}
	if *keepDir == "" {
		_ = os.RemoveAll(r.dir)
	}
}

// generateName returns a unique name.
func (r *fixture) generateName() string {
	r.nameCount++
	return fmt.Sprint("n", r.nameCount)
}

func (r *fixture) newDir() string {
	dir := filepath.Join(r.dir, r.generateName())
	abortOnError(os.MkdirAll(dir, 0o755))
	return dir
}

func (r *fixture) createFile(file string, content []byte) (hadoop.FileInfo, error) {
	return r.hadoop.FS.Create(r.ctx, file, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), hadoop.CreateOptions{Perm: 0o644})
}

func (r *fixture) putFile(file string, content []byte) error {
	_, err := r.createFile(file, content)
	return err
}

const inputLine = "the quick brown fox\n"

func generateText(lines int) []byte { return bytes.Repeat([]byte(inputLine), lines) }

// waitUntil polls done until it returns true or waitTimeout expires. It is too coarse for millisecond measurements.
func (r *fixture) waitUntil(description string, done func() bool) {
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(2 * time.Millisecond) {
		abortOnError(r.ctx.Err())
		if time.Now().After(deadline) {
			abortOnError(fmt.Errorf("timed out waiting for %s", description))
		}
	}
}

// job is a word count job that either client can submit.
type job struct {
	input     string
	splits    int
	libraries []file
	isCached  bool   // jobdrop has the libraries in its cache
	jar       []byte // nil for the fixture's jar
	extraKeys string // extra lines of the descriptor
}

var smallJob = job{input: smallInput, splits: 1}

func getOutputDir(name string) string { return path.Join(homeDir, "out", name) }

func (j job) formatDescriptor(name string) string {
	return fmt.Sprintf("mapper = %q\nreducer = %q\ninput = %q\noutput = %q\n%s\n", mapperClass, reducerClass, j.input, getOutputDir(name), j.extraKeys)
}
