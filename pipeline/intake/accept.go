package intake

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// acceptRequest answers a complete request with the run that it repeats, the run that has its id, or a new run.
func (r *reconciler) acceptRequest(ctx context.Context, req *request) error {
	run, overlaps := r.newRun(req), r.overlapsLastRun(req.observation)
	if overlaps && r.LastRun != nil && r.LastRun.Stop == nil && req.evidence.IsSameAsLastRun && !isJobChangedByDate(req.upload, r.LastRun.LogicalTime) {
		r.recordAccepted(req)
		return r.resumeProvisionalRun(ctx, req)
	}
	if isUnsubmitted(r.LastRun, r.name) && r.LastRun.Stop == nil {
		r.LastRun = r.LastRun.Clone()
		r.LastRun.Stop = settings.NewBundleReplacedError()
		if err := r.runner.StopRun(ctx, r.LastRun.Number, r.LastRun.Stop); err != nil {
			return err
		}
	}
	var supersededRun int64
	if isSuperseded(r.LastRun) {
		if supersededRun = r.LastRun.Number; r.LastRun.IsSubmitted() && overlaps {
			run.Notice = formatStopNotice(r.LastRun)
		}
	}
	if run.ID == "" {
		return r.startRun(ctx, req, run)
	}

	unlock, err := r.intake.idLocks.Lock(ctx, run.ID)
	if err != nil {
		return err
	}
	defer unlock()
	earlier, err := r.journal.FindRunByID(ctx, r.drop.Dir, run.ID, supersededRun)
	if err != nil {
		return err
	}
	if earlier != nil && (earlier.State.IsFinal() || !isSuperseded(earlier)) {
		if isLost, err := r.intake.publisher.IsResultLost(ctx, &r.Bundle, earlier); err != nil {
			return err
		} else if !isLost {
			return r.followRun(ctx, req, earlier)
		}
		run.Notice = fmt.Sprintf("id %q was run again, because the only copy of the result of run %d was deleted or modified", run.ID, earlier.Number)
	}
	return r.startRun(ctx, req, run)
}

// isSuperseded reports whether run was stopped because its bundle changed. Its id may then run again.
func isSuperseded(run *journal.Run) bool {
	return isStoppedByChange(run) && run.State != bundle.Succeeded
}

func (r *reconciler) newRun(req *request) *journal.Run {
	upload := req.upload
	step := journal.Step{Timeout: upload.Job.Timeout, Fetch: upload.Job.Fetch, AllowFailedJobs: upload.Job.AllowFailedJobs}
	step.AddAttempt()
	return &journal.Run{
		Contents: upload.Contents, Steps: []journal.Step{step}, Archive: upload.GetArchiveFile(), Token: journal.NewToken(),
		Drop: r.drop.Dir, Name: r.name, ID: upload.Job.ID, Cluster: r.drop.Cluster.Name, User: r.drop.User,
		Trigger: journal.Trigger{Type: journal.TriggerRequest}, LogicalTime: upload.LogicalTime, Provisional: req.isProvisional,
		Status:   journal.Status{State: bundle.Queued, Times: bundle.Times{Taken: req.startedAt}},
		Timeline: []journal.Event{{At: req.startedAt, Description: "taken"}},
	}
}

// recordAccepted makes the files of req the record's snapshot.
func (r *reconciler) recordAccepted(req *request) {
	record, entryFile := r.Record, req.upload.EntryFile
	req.newSnapshot.EntryFiles, req.newSnapshot.Marker = record.Snapshot.EntryFiles, record.Snapshot.Marker
	record.Snapshot, record.Pending, record.PublishedAt, record.FlagDeleted = req.newSnapshot, nil, time.Time{}, false
	r.consumeControlFiles()
	record.Snapshot.EntryFiles[entryFile.Path] = journal.FileVersion{FileStat: entryFile.FileStat, SHA256: req.upload.EntryDigest}
}

// resumeProvisionalRun lets the last run go on, after req has been answered with it.
func (r *reconciler) resumeProvisionalRun(ctx context.Context, req *request) error {
	if !isProvisional(r.LastRun, r.name) {
		return nil
	}
	if r.LastRun.GetAttempt().Outcome != "" {
		r.runner.WakeRun(r.LastRun.Number) // its outcome was waiting for this request
	}
	if req.isProvisional {
		return nil
	}
	return r.runner.UpdateRun(ctx, r.LastRun.Number, func(run *journal.Run) { run.Provisional = false })
}

func (r *reconciler) startRun(ctx context.Context, req *request, run *journal.Run) error {
	fetchMode := run.GetStep().Fetch
	if reason := cmp.Or(r.checkBacklog(), r.CheckFlagPaths(), r.CheckResultPath(fetchMode)); reason != nil {
		r.rejectRequest(req.observation, reason)
		return nil
	}
	if err := r.intake.publisher.ClearOutcome(ctx, &r.Bundle); err != nil {
		return err
	}
	r.recordAccepted(req)
	r.Record.Fetched = output.GetFetchedName(r.name, fetchMode)
	started, err := r.runner.StartRun(ctx, run, r.Record)
	if err != nil {
		return err
	}
	r.deleteUnreachableResult()
	r.LastRun, r.IsDirty = started, false
	r.intake.options.Log.Info("bundle taken", "name", r.name, "run", started.Number)
	return nil
}

// followRun answers req with the earlier run that has its id, and with that run's fetched result.
func (r *reconciler) followRun(ctx context.Context, req *request, earlier *journal.Run) (err error) {
	publisher, fetchMode := r.intake.publisher, earlier.GetStep().Fetch
	if reason := r.CheckResultPath(fetchMode); reason != nil {
		r.rejectRequest(req.observation, reason)
		return nil
	}
	if err := publisher.ClearOutcome(ctx, &r.Bundle); err != nil {
		return err
	}
	if err := publisher.DeleteModifiedResult(ctx, &r.Bundle, earlier); err != nil {
		return err
	}
	r.recordAccepted(req)
	r.Record.Run, r.Record.Fetched = earlier.Number, output.GetFetchedName(r.name, fetchMode)
	// The record is saved before the run is read, so that the run's next update enqueues this name too.
	if err := publisher.Save(ctx, &r.Bundle); err != nil {
		return err
	}
	r.deleteUnreachableResult()
	if r.LastRun, err = r.runner.GetRun(ctx, earlier.Number); err != nil {
		return err
	}
	return r.resumeProvisionalRun(ctx, req)
}

func (r *reconciler) checkBacklog() *fault.Error {
	if r.runner.CountOpenRuns() < settings.MaxBacklog {
		return nil
	}
	return fault.New(fault.LimitExceeded, "the drop has %d unfinished runs", settings.MaxBacklog).WithHint("send the bundle again when some have ended")
}

// deleteUnreachableResult deletes the hidden result of the last run, unless an id can restore it.
func (r *reconciler) deleteUnreachableResult() {
	if r.LastRun != nil && r.LastRun.ID == "" {
		_ = r.DeleteHiddenResult(r.LastRun) // garbage collection removes what is left
	}
}

// isJobChangedByDate reports whether the descriptor of upload resolves to another job on the date of earlier.
func isJobChangedByDate(upload *collect.Upload, earlier time.Time) bool {
	earlier = earlier.In(upload.LogicalTime.Location())
	if earlier.Format(time.DateOnly) == upload.LogicalTime.Format(time.DateOnly) {
		return false
	}
	// The time of day is held constant, since it differs for every repeat.
	hour, minute, second := upload.LogicalTime.Clock()
	earlierJob, err := upload.ResolveJobAt(time.Date(earlier.Year(), earlier.Month(), earlier.Day(), hour, minute, second, 0, earlier.Location()))
	return err != nil || !isSameJob(*earlierJob, *upload.Job)
}

// isSameJob ignores labels and jobdrop's own properties: every job has the date, whether or not it uses it.
func isSameJob(a, b bundle.Job) bool {
	for name := range b.Conf.All() {
		isLabel := name == "mapreduce.job.name" || name == "mapreduce.job.tags" || strings.HasPrefix(name, "jobdrop.")
		if !isLabel && a.Conf.Get(name) != b.Conf.Get(name) {
			return false
		}
	}
	a.Conf, b.Conf = nil, nil
	return reflect.DeepEqual(a, b)
}
