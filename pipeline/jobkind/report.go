package jobkind

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// reportTimeout bounds how long counters and logs may delay a known outcome.
const reportTimeout = 20 * time.Second

var finalStates = map[hadoop.State]bundle.State{hadoop.Succeeded: bundle.Succeeded, hadoop.Failed: bundle.Failed, hadoop.Killed: bundle.Killed}

// fetchReport returns the report on a job that ended in state. It logs an error, and
// returns it as a notice for the receipt if the counters or the failure are missing.
func fetchReport(ctx context.Context, c *cluster.Connection, attempt Attempt, ref hadoop.JobRef, state hadoop.State) (report hadoop.Report, notice string) {
	reportCtx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	report, err := c.Scheduler.GetReport(reportCtx, ref)
	if err == nil || ctx.Err() != nil {
		return report, ""
	}
	cause := bundle.TruncateMessage(attempt.GetRedactor().Redact(strings.ReplaceAll(err.Error(), "\n", "; ")))
	attempt.GetLogger().Warn("job report is incomplete", "job_id", ref.ID, "error", cause)
	var missing []string
	if report.Counters == nil {
		missing = append(missing, "the counters")
	}
	if report.Failure == nil && state == hadoop.Failed {
		missing = append(missing, "the failure details")
	}
	if missing == nil {
		return report, ""
	}
	return report, strings.Join(missing, " and ") + " could not be read: " + cause
}

func newKilledOnClusterError(status hadoop.Status) *fault.Error {
	return fault.New(fault.JobKilled, "%s", strings.TrimSpace("the job was killed on the cluster. "+status.Diagnostics))
}

func renderFailure(redactor plan.Redactor, report hadoop.Report) *bundle.Failure {
	task := report.Failure
	if task == nil {
		return nil
	}
	return &bundle.Failure{
		Attempt: task.Attempt, Diagnostics: bundle.TruncateDiagnostics(redactor.RedactJobText(task.Diagnostics)),
		Stderr: redactor.RedactJobText(task.Stderr), Syslog: redactor.RedactJobText(task.Syslog),
	}
}

// findRootCause returns the innermost exception of a failed job, in one line.
func findRootCause(status hadoop.Status, report hadoop.Report) string {
	trace := status.Diagnostics
	if report.Failure != nil && report.Failure.Diagnostics != "" {
		trace = report.Failure.Diagnostics
	}
	var messageLines []string
	cause, isInFrames := "", false
	for line := range strings.Lines(trace) {
		line = strings.TrimSpace(line)
		innerCause, isCause := strings.CutPrefix(line, "Caused by: ")
		switch isInFrames = isInFrames || strings.HasPrefix(line, "at "); {
		case isCause:
			cause = innerCause
		case !isInFrames && line != "":
			messageLines = append(messageLines, line)
		}
	}
	return cmp.Or(cause, strings.Join(messageLines, " "), "the job failed, and the cluster gives no reason")
}

// getFractions returns the progress in status, rounded down to whole percents.
func getFractions(status hadoop.Status) *bundle.Progress {
	round := func(fraction float64) float64 {
		if math.IsNaN(fraction) {
			return 0
		}
		return math.Floor(min(max(fraction, 0), 1)*100+1e-3) / 100
	}
	return &bundle.Progress{Map: round(status.Map), Reduce: round(status.Reduce)}
}
