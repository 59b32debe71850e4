package jobkind

import (
	"context"
	"errors"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// maxSplitFileBytes bounds each of the two files that a splitter job writes.
const maxSplitFileBytes = 128 << 20

// getJarLink returns the name under which a launcher job gets the user's jar, or "" if there is none.
func getJarLink(p *plan.Plan) string {
	if !p.HasJar() {
		return ""
	}
	return plan.UserJarLink
}

func newLauncherJob(job *launcher.Job, isDriver bool) stage.Job {
	return stage.Job{Conf: job.Conf, Splits: job.Splits, MapCount: 1, Launcher: job, IsDriver: isDriver}
}

// computeSplitsInCluster runs the input format in a launcher job. It returns the job to submit, with the properties that the format set.
func computeSplitsInCluster(ctx context.Context, c *cluster.Connection, p *plan.Plan, attempt Attempt, submitter Submitter) (job stage.Job, err error) {
	start := time.Now()
	splitter, err := launcher.NewSplitterJob(p.GetConf(), launcher.SplitterSpec{Generation: c.Generation, WorkDir: p.GetWorkDir(), JarLink: getJarLink(p)})
	if err != nil {
		return job, err
	}
	ref, status, err := submitter.RunSplitter(ctx, newLauncherJob(splitter, false))
	if err != nil {
		return job, err
	}
	result, err := launcher.ReadSplitterResult(ctx, c.FS, p.GetWorkDir())
	if err != nil && fault.As(err) == nil && !retry.IsRetryable(err) {
		cause := fault.DescribeCause(err)
		if status.State != hadoop.Succeeded {
			report, notice := fetchReport(ctx, c, attempt, ref, status.State)
			cause = bundle.JoinNotices(attempt.GetRedactor().RedactJobText(findRootCause(status, report)), notice)
		}
		err = fault.New(fault.SplitsFailed, "%s, which was to compute the splits, ended as %s: %s", ref.ID, status.State, cause)
	}
	if err != nil {
		return job, err
	}
	job = stage.Job{Conf: p.GetConf(), MapCount: result.Count}
	job.Conf.Overlay(result.Changed)
	if job.Splits.Split, err = hadoop.ReadFile(ctx, c.FS, result.Split, maxSplitFileBytes); err == nil {
		job.Splits.MetaInfo, err = hadoop.ReadFile(ctx, c.FS, result.MetaInfo, maxSplitFileBytes)
	}
	if errors.Is(err, hadoop.ErrTooLarge) {
		return job, fault.New(fault.LimitExceeded, "the splits take more than %d MiB", maxSplitFileBytes>>20).WithHint("have the input format make fewer")
	} else if err == nil {
		attempt.ObserveStep(settings.StepSplit, start)
	}
	return job, err
}
