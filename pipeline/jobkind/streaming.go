package jobkind

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/jobclass"
	"github.com/jobdrop/jobdrop/internal/hadoop/streaming"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// streamingJob is a job whose tasks run shell commands.
type streamingJob struct{ mapReduceJob }

func (streamingJob) GetName() string { return "streaming" }

// listScripts returns the files that the commands require, and the words of the commands that may be files.
func (k streamingJob) listScripts() (required, optional []string) {
	for _, command := range []string{k.job.MapCommand, k.job.CombineCommand, k.job.ReduceCommand} {
		files, words := streaming.ListCommandFiles(command)
		required, optional = append(required, files...), append(optional, words...)
	}
	return required, optional
}

func (k streamingJob) ListCommandPaths() []string { return slices.Concat(k.listScripts()) }

func (k streamingJob) CollectFiles(ctx context.Context, collector *collect.Collector) error {
	if err := collector.CollectJobFiles(ctx, collect.Rules{NormalizeScript: streaming.NormalizeScript}); err != nil {
		return err
	}
	required, optional := k.listScripts()
	return collector.CollectScripts(ctx, required, optional)
}

func (streamingJob) BuildPlan(ctx context.Context, draft *plan.Draft) error {
	if err := useStreamingJar(ctx, draft); err != nil {
		return err
	}
	job := draft.Job
	getRoles(job).SetOldAPI(job.Conf)
	if err := streaming.Configure(job.Conf, streaming.Commands{Map: job.MapCommand, Combine: job.CombineCommand, Reduce: job.ReduceCommand}); err != nil {
		return err
	}
	return configureClasses(draft, jobclass.Roles{})
}

// useStreamingJar makes the cluster's Streaming jar the job's jar, and the user's jar a library.
func useStreamingJar(ctx context.Context, draft *plan.Draft) error {
	config, contents := draft.Drop.Cluster, &draft.Contents
	if config.StreamingJar == "" {
		return fault.New(fault.BadConfig, "%s is a streaming job, but cluster %s has no streaming_jar", draft.Job.File, config.Name).
			WithHint("ask the operator to set streaming_jar in [cluster.%s]", config.Name)
	}
	if draft.UsesStreamingJar = true; contents.Jar != nil {
		contents.Tmpjars = append([]journal.Item{*contents.Jar}, contents.Tmpjars...)
	}
	if remotePath, isRemote := strings.CutPrefix(config.StreamingJar, "hdfs:"); isRemote {
		if authorityAndPath, hasAuthority := strings.CutPrefix(remotePath, "//"); hasAuthority {
			_, remotePath, _ = strings.Cut(authorityAndPath, "/")
		}
		contents.Jar = &journal.Item{Name: path.Join("/", remotePath)}
		return nil
	}
	localJar, err := collect.CopyLocalJar(ctx, draft.Copies, config.StreamingJar)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == config.StreamingJar {
		return fault.New(fault.BadConfig, "cluster %s: streaming_jar: %v", config.Name, err).WithHint("ask the operator to correct it")
	}
	contents.Jar = &localJar
	return err
}
