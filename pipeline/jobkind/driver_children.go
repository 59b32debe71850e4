package jobkind

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
)

// driverTracker follows the jobs of one attempt's driver.
type driverTracker struct {
	conn    *cluster.Connection
	attempt Attempt
}

// child is a job or YARN application that a driver submitted.
type child struct {
	ref        hadoop.JobRef
	submission launcher.SubmissionState // empty if its record was not read
	status     hadoop.Status            // zero if the cluster has forgotten it
	lookupErr  error                    // ErrJobNotFound or ErrJobForgotten
	report     hadoop.Report
}

// submissionStates has the state of each submission record by job id.
type submissionStates map[hadoop.JobID]launcher.SubmissionState

// submissionReader is launcher.ListSubmissions or launcher.CloseSubmissions.
type submissionReader func(context.Context, hadoop.FileSystem, string) ([]launcher.Submission, error)

// discoverChildren adds the driver's new jobs to Attempt.Children. If it fails, it has added those that it could find.
func (t driverTracker) discoverChildren(ctx context.Context, parent hadoop.JobRef, read submissionReader) (submissionStates, error) {
	state, states := t.attempt.GetState(), submissionStates{}
	var refs []hadoop.JobRef
	var err error
	if !state.GetAttempt().ChildrenByTag {
		var submissions []launcher.Submission
		submissions, err = read(ctx, t.conn.FS, state.GetAttempt().WorkDir)
		for _, s := range submissions {
			states[s.ID] = s.State
			refs = append(refs, hadoop.JobRef{
				ID: s.ID, Token: parent.Token, Child: true, Submitter: s.User, Dir: path.Join(t.conn.StagingArea, string(s.ID)), Issued: s.Time,
			})
		}
	} else if refs, err = t.conn.Scheduler.ListChildren(ctx, parent); cluster.IsJobMissing(err) {
		err = nil
	}
	known := map[hadoop.JobID]bool{}
	for _, ref := range state.GetAttempt().Children {
		known[ref.ID] = true
	}
	if refs = slices.DeleteFunc(refs, func(ref hadoop.JobRef) bool { return known[ref.ID] }); len(refs) > 0 {
		t.attempt.UpdateProgress(ctx, "", func(s *journal.Run) { s.GetAttempt().Children = slices.Concat(state.GetAttempt().Children, refs) })
	}
	return states, err
}

// queryChildren returns the status of each of Attempt.Children, and kills the unfinished ones if Run.Stop is set.
func (t driverTracker) queryChildren(ctx context.Context, states submissionStates) ([]child, error) {
	state := t.attempt.GetState()
	children := make([]child, len(state.GetAttempt().Children))
	ended := map[hadoop.JobID]journal.ChildStatus{}
	maps.Copy(ended, state.GetAttempt().EndedChildren)
	var queryErr error
	for i, ref := range state.GetAttempt().Children {
		job := &children[i]
		job.ref, job.submission = ref, states[ref.ID]
		if final, ok := ended[ref.ID]; ok {
			job.status = hadoop.Status{State: final.State, Name: final.Name, Diagnostics: final.Diagnostics}
			if final.State == hadoop.Succeeded {
				job.status.Map, job.status.Reduce = 1, 1
			}
			continue
		}
		var err error
		switch job.status, err = t.conn.Scheduler.GetStatus(ctx, ref); {
		case cluster.IsJobMissing(err):
			job.lookupErr = err
			job.status = getMissingJobStatus(job.submission)
		case errors.Is(err, hadoop.ErrUnavailable):
			return nil, err
		case err != nil:
			queryErr = err // the other jobs may still have to be killed
		case job.status.State.IsFinal():
			ended[ref.ID] = journal.ChildStatus{
				State: job.status.State, Name: job.status.Name, Diagnostics: bundle.TruncateMessage(t.attempt.GetRedactor().RedactJobText(job.status.Diagnostics)),
			}
		case state.Stop != nil:
			_ = t.conn.Scheduler.Kill(ctx, ref) // waitForChildren repeats the kill, and reports its error
		}
	}
	if len(ended) > len(state.GetAttempt().EndedChildren) {
		t.attempt.UpdateProgress(ctx, "", func(s *journal.Run) { s.GetAttempt().EndedChildren = ended })
	}
	return children, queryErr
}

// getMissingJobStatus returns the status of a job that the cluster does not have.
func getMissingJobStatus(submission launcher.SubmissionState) hadoop.Status {
	switch submission {
	case launcher.Sending:
		return hadoop.Status{State: hadoop.Pending}
	case launcher.Refused:
		return hadoop.Status{State: hadoop.Failed, Diagnostics: "the cluster refused its submit"}
	}
	return hadoop.Status{}
}

// listChildren returns the jobs of a running driver, oldest first.
func (t driverTracker) listChildren(ctx context.Context, parent hadoop.JobRef) ([]child, error) {
	states, discoverErr := t.discoverChildren(ctx, parent, launcher.ListSubmissions)
	children, err := t.queryChildren(ctx, states)
	return children, errors.Join(discoverErr, err)
}

// waitForChildren returns the jobs of a driver that has ended, when they have ended too.
func (t driverTracker) waitForChildren(ctx context.Context, states submissionStates) ([]child, error) {
	// A submit that was in flight when the driver ended can take effect until then.
	submitDeadline := time.Now().Add(cluster.SubmitGracePeriod)
	for {
		children, err := t.queryChildren(ctx, states)
		if err != nil {
			return nil, err
		}
		index := slices.IndexFunc(children, func(job child) bool { return job.lookupErr == nil && !job.status.State.IsFinal() })
		switch {
		case index >= 0:
			_, err = t.attempt.WaitForJob(ctx, t.conn, children[index].ref, func(status hadoop.Status) {
				children[index].status = status
				t.attempt.UpdateProgress(ctx, "", func(s *journal.Run) {
					receipt := &s.GetAttempt().Report
					receipt.Progress, receipt.Driver = getFractions(status), &bundle.Driver{Jobs: renderChildren(children)}
				})
			})
		case slices.ContainsFunc(children, child.isInFlight) && time.Now().Before(submitDeadline):
			err = retry.Sleep(ctx, cluster.SubmitPollInterval, nil)
		default:
			for i, job := range children {
				if job.isInFlight() {
					children[i].status = getLostSubmitStatus(job.lookupErr)
				}
			}
			return children, nil
		}
		if err != nil && !cluster.IsJobMissing(err) {
			return nil, err
		}
	}
}

// isInFlight reports whether the job's submit has no reply, and the cluster does not have the job.
func (job child) isInFlight() bool { return job.lookupErr != nil && job.submission == launcher.Sending }

// getLostSubmitStatus returns the final status of a job that is still in flight after cluster.SubmitGracePeriod.
func getLostSubmitStatus(lookupErr error) hadoop.Status {
	if errors.Is(lookupErr, hadoop.ErrJobNotFound) {
		return hadoop.Status{State: hadoop.Failed, Diagnostics: "its submit did not reach the cluster"}
	}
	return hadoop.Status{}
}

var unfinishedStates = map[hadoop.State]bundle.State{"": bundle.Unknown, hadoop.Pending: bundle.Submitted, hadoop.Running: bundle.Running}

func renderChildren(children []child) []bundle.DriverJob {
	jobs := make([]bundle.DriverJob, len(children))
	for i, job := range children {
		jobs[i] = bundle.DriverJob{JobID: job.ref.ID, Name: job.status.Name, State: cmp.Or(finalStates[job.status.State], unfinishedStates[job.status.State]), Counters: job.report.Counters}
	}
	return jobs
}
