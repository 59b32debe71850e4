package contract

import (
	"context"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
)

// fakeGreeting is the content of every jar on the fake, and stands for Greeting.text().
const fakeGreeting = "hello"

func newFakeCluster(t *testing.T) *fake.Cluster {
	cluster := fake.NewCluster(hadoop.Hadoop3)
	cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
		if job.Driver {
			return runProbeDriver(ctx, job)
		}
		return runProbeMapper(ctx, job, strings.TrimPrefix(job.Conf.Get("mapred.input.dir"), fake.URI))
	})
	t.Cleanup(cluster.Close)
	return cluster
}

// runProbeMapper is the equivalent of map in testdata/job/Probe.java.
func runProbeMapper(ctx context.Context, job *fake.Job, inputPath string) error {
	input, err := hadoop.ReadFile(ctx, job.FS, inputPath, 1<<10)
	if err != nil {
		return err
	}
	var output string
	switch strings.TrimSpace(string(input)) {
	case "greet":
		output = job.Files["greeting.jar"] + "\t" + job.Files[job.Conf.Get("probe.link")] + "\n"
	case "fail":
		return &fake.TaskError{Diagnostics: "told to fail", Stderr: strings.Repeat("-", 10000) + "last words\n", Syslog: "task failed"}
	case "wait":
		<-ctx.Done()
	}
	job.Counters = hadoop.Counters{
		"probe (a.b)": {"lines": 1},
		taskCounters:  {"MAP_INPUT_RECORDS": 1, "MAP_OUTPUT_RECORDS": int64(strings.Count(output, "\n"))},
		"org.apache.hadoop.mapreduce.FileSystemCounter":                {"HDFS_BYTES_WRITTEN": int64(len(output))},
		"org.apache.hadoop.mapreduce.JobCounter":                       {"TOTAL_LAUNCHED_MAPS": int64(job.Maps)},
		"org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter": {"BYTES_READ": int64(len(input))},
	}
	return job.WriteOutput(ctx, output)
}

// runProbeDriver is the equivalent of main in testdata/job/Probe.java.
func runProbeDriver(ctx context.Context, driver *fake.Job) error {
	command, err := driver.ReadCommand(ctx)
	if err != nil {
		return err
	}
	child, err := driver.StartChild(ctx, "child", command[2], func(ctx context.Context, job *fake.Job) error {
		return runProbeMapper(ctx, job, command[1])
	})
	if err != nil {
		return err
	}
	child.Wait(ctx)
	return driver.WriteExit(ctx, 0, "")
}
