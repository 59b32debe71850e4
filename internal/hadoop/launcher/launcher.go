// Package launcher runs users' client-side Java inside the cluster, as the one task of a small job: a jar's own
// driver, or an input format's getSplits.
//
// The caller creates a work directory in HDFS, creates a Job's Files and Dirs
// in it, and submits Job.Conf with Jar as its job jar, one map, the user's jar as a cache file, and the user's
// libraries, files and archives. Whatever that job's outcome, the result is then read from the work directory.
package launcher

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

//go:generate go test -run TestJarIsCompiledFromItsSource -update

// Jar is the job jar of a launcher job, on every generation.
//
//go:embed launcher.jar
var Jar []byte

// The properties by which a job sizes the client's JVM and adds to its options.
const (
	memoryKey   = "mapreduce.map.memory.mb"
	javaOptsKey = "jobdrop.client.java.opts"
)

// Job is a launcher job.
type Job struct {
	Conf   *conf.Conf
	Files  map[string][]byte // by name, to be written into the work directory
	Dirs   []string          // to be created in the work directory
	Splits split.Files       // of its one split
}

// DriverSpec describes a run of a jar's own main class.
type DriverSpec struct {
	Generation hadoop.Generation
	WorkDir    string // absolute, with no scheme
	JarLink    string // the link of the user's jar; empty if Main is in a library
	Token      string // the launcher job's run token
	Main       string
	Args       []string
}

// SplitterSpec describes a run of a job's output check and getSplits.
type SplitterSpec struct {
	Generation hadoop.Generation
	WorkDir    string // absolute, with no scheme
	JarLink    string // the link of the user's jar, if the job has one
}

// NewDriverJob returns the job that runs a driver, at most once for its work directory. The driver and every job that
// it starts have the settings of job, which must not have been passed to Scheduler.RenderJobXML.
func NewDriverJob(job *conf.Conf, spec DriverSpec) (*Job, error) {
	client := job.Clone()
	client.Set(hadoop.ParentKey, spec.Token)
	// The launcher job and all its children share one set of tokens.
	client.Set("mapreduce.job.complete.cancel.delegation.tokens", "false")
	// A child job that the master has evicted is looked up in history, which jobdrop reads only as JSON.
	client.Set("mapreduce.jobhistory.jhist.format", "json")
	return clientSpec{
		generation: spec.Generation, workDir: spec.WorkDir, jarLink: spec.JarLink, dirs: []string{SubmissionsDir},
		client: client, command: append([]string{spec.Main}, spec.Args...), isDriver: true,
	}.buildJob(job)
}

// NewSplitterJob returns the job that checks job's output and writes its splits. The
// input and output paths of job must be set.
func NewSplitterJob(job *conf.Conf, spec SplitterSpec) (*Job, error) {
	launcher, err := clientSpec{
		generation: spec.Generation, workDir: spec.WorkDir, jarLink: spec.JarLink,
		client: job.Clone(), command: []string{"jobdrop.Splitter", spec.WorkDir},
	}.buildJob(job)
	if err == nil {
		launcher.Conf.Set("mapreduce.job.name", strings.TrimSpace(job.Get("mapreduce.job.name")+" (splits)"))
	}
	return launcher, err
}

// clientSpec describes a main class to be run as a Hadoop client.
type clientSpec struct {
	generation       hadoop.Generation
	workDir, jarLink string
	client           *conf.Conf
	command, dirs    []string
	isDriver         bool
}

func (r clientSpec) buildJob(user *conf.Conf) (*Job, error) {
	for _, word := range r.command {
		if strings.Contains(word, "\x00") {
			return nil, fault.New(fault.BadDescriptor, "args has a NUL character in %q", word).WithHint("remove it")
		}
	}
	job := user.Clone()
	unsetByPrefix(job, userWorkKeys)
	for name, value := range launcherProperties {
		job.Set(name, value)
	}
	job.Set("jobdrop.launcher.dir", r.workDir)
	job.Set("jobdrop.launcher.jar", r.jarLink)
	job.Set("jobdrop.launcher.once", strconv.FormatBool(r.isDriver))
	if err := r.configureMemory(job); err != nil {
		return nil, err
	}

	unsetByPrefix(r.client, stagingKeys)
	names := conf.Hadoop2Names
	if r.generation == hadoop.Hadoop1 {
		names = conf.Hadoop1Names
	}
	return &Job{
		Conf: job,
		Files: map[string][]byte{
			"jobdrop-site.xml": r.client.EncodeXML(names),
			"command":          []byte(strings.Join(r.command, "\x00")),
		},
		Dirs:   r.dirs,
		Splits: split.NewSingleSplit("jobdrop.NoInput"),
	}, nil
}

// configureMemory gives the client JVM two thirds of a map task's memory, and shrinks the task JVM, which only waits
// for it. A NodeManager limits their combined virtual memory, so their large reservations are reduced too.
func (r clientSpec) configureMemory(job *conf.Conf) error {
	const compact = "-XX:+IgnoreUnrecognizedVMOptions -XX:CompressedClassSpaceSize=128m -XX:ReservedCodeCacheSize=64m"
	taskMB, err := job.Int(memoryKey, 0)
	if err != nil {
		return err
	}
	if taskMB <= 0 {
		taskMB = 1024
	}
	opts := fmt.Sprintf("%s -Xmx%dm -Dfile.encoding=UTF-8", compact, max(taskMB*2/3, 128))
	if !r.isDriver {
		opts += " -XX:TieredStopAtLevel=1" // the splitter is too short-lived to benefit from the optimizing compiler
	}
	job.Set("jobdrop.launcher.java.opts", opts+" "+job.Get(javaOptsKey))
	if r.generation == hadoop.Hadoop1 {
		return nil
	}
	job.SetDefault("mapreduce.map.java.opts", job.Get("mapred.child.java.opts"))
	for _, key := range []string{"yarn.app.mapreduce.am.command-opts", "mapreduce.map.java.opts"} {
		job.Set(key, job.Get(key)+" "+compact+" -Xms32m -Xmx256m")
	}
	return nil
}
