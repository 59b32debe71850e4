package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const eventPageSize = 5000

// GetReport implements hadoop.Scheduler. A report from history has no log tails, because the attempt id may since have
// been reused by another job.
func (s *Scheduler) GetReport(ctx context.Context, ref hadoop.JobRef) (hadoop.Report, error) {
	job, err := s.lookUpJob(ctx, ref)
	if err != nil {
		return hadoop.Report{}, err
	}
	if !job.isMatch {
		history, err := s.findHistory(ctx, ref, job.id)
		if err == nil && !history.status.State.IsFinal() {
			err = newForgottenError(ref, "history does not show its end")
		}
		return history.report, errors.Join(err, history.readErr)
	}

	var report hadoop.Report
	counters, countersErr := ipc4.Call(ctx, s.rpc, "getJobCounters", ipc4.ReadObject(readCounters), job.id.toArg())
	if counters != nil {
		report.Counters = *counters
	}
	if job.status.state == hadoop.Failed {
		report.Failure, err = s.getTaskFailure(ctx, ref, job)
	}
	if err := errors.Join(countersErr, err); err != nil {
		return report, fmt.Errorf("get the report of %s: %w", ref.ID, err)
	}
	return report, nil
}

// failedTaskPattern matches the task id in the JobTracker's failure reason.
var failedTaskPattern = regexp.MustCompile(`Task: task(_\w+)$`)

func (s *Scheduler) getTaskFailure(ctx context.Context, ref hadoop.JobRef, job jobLookup) (*hadoop.TaskFailure, error) {
	task := failedTaskPattern.FindStringSubmatch(job.status.failure)
	if task == nil {
		return nil, nil
	}
	event, err := s.findLastFailure(ctx, job.id, "attempt"+task[1]+"_")
	if err != nil {
		return nil, err
	}
	if event == nil { // a retired job has no events
		history, err := s.findHistory(ctx, ref, job.id)
		return history.report.Failure, errors.Join(err, history.readErr)
	}

	failure := &hadoop.TaskFailure{Attempt: event.attempt.String()}
	var errs [4]error
	var group sync.WaitGroup
	group.Go(func() { failure.Stderr, errs[0] = event.fetchLogTail(ctx, "stderr") })
	group.Go(func() { failure.Syslog, errs[1] = event.fetchLogTail(ctx, "syslog") })
	group.Go(func() {
		var lines []string
		lines, errs[2] = ipc4.Call(ctx, s.rpc, "getTaskDiagnostics", ipc4.ReadArray(ipc4.ReadString), event.attempt.toArg())
		failure.Diagnostics = strings.TrimSpace(strings.Join(lines, "\n"))
	})
	group.Wait()
	if failure.Diagnostics == "" {
		// A TaskTracker drops a trace that a task reports during a heartbeat.
		failure.Diagnostics, errs[3] = event.fetchLoggedTrace(ctx)
	}
	return failure, errors.Join(errs[:]...)
}

// findLastFailure returns the event of the last failed attempt whose id starts with prefix, or nil.
func (s *Scheduler) findLastFailure(ctx context.Context, id jobID, prefix string) (last *completionEvent, err error) {
	for from := int32(0); ; from += eventPageSize {
		events, err := ipc4.Call(ctx, s.rpc, "getTaskCompletionEvents", ipc4.ReadArray(ipc4.ReadRequired(readCompletionEvent)),
			id.toArg(), ipc4.Int(from), ipc4.Int(eventPageSize))
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			if (event.status == "FAILED" || event.status == "TIPFAILED") && strings.HasPrefix(event.attempt.String(), prefix) {
				last = &event
			}
		}
		if len(events) < eventPageSize {
			return last, nil
		}
	}
}

// formatLogURL returns the URL of the last bytes of log. A start of -1 is the end of the log.
func (e *completionEvent) formatLogURL(log string, bytes int) string {
	return fmt.Sprintf("%s/tasklog?plaintext=true&attemptid=%s&filter=%s&start=%d", e.trackerURL, e.attempt, log, -bytes-1)
}

func (e *completionEvent) fetchLogTail(ctx context.Context, log string) (string, error) {
	return submitter.FetchLogTail(ctx, submitter.DirectClient, e.formatLogURL(log, hadoop.LogTailBytes))
}

// fetchLoggedTrace returns the stack trace that ended the task, if its syslog has one.
func (e *completionEvent) fetchLoggedTrace(ctx context.Context) (string, error) {
	const maxSearchBytes = 64 << 10
	ctx, cancel := submitter.WithShortTimeout(ctx)
	defer cancel()
	page, err := submitter.OpenURL(ctx, submitter.DirectClient, e.formatLogURL("syslog", maxSearchBytes), "*/*")
	if err != nil {
		return "", err
	}
	syslog, err := hadoop.ReadAll(page, 2*maxSearchBytes)
	return parseTrace(string(syslog)), err
}

// childErrorPattern matches a task's stack trace, up to the next line that starts with a date.
var childErrorPattern = regexp.MustCompile(`(?s)Child: Error running child(?: : |\n)(.*?)(?:\n\d{4}-\d\d-\d\d |$)`)

func parseTrace(syslog string) string {
	if match := childErrorPattern.FindStringSubmatch(syslog); match != nil {
		return strings.TrimSpace(match[1])
	}
	return ""
}
