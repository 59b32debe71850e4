package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// HistoryServerTimeout is how long an unresponsive history server is retried before a job that only it could know is
// reported as hadoop.ErrJobForgotten.
const HistoryServerTimeout = 10 * time.Minute

// jobDirState describes the files in a job's directory, which the ApplicationMaster deletes when the job finishes.
type jobDirState struct {
	staged        bool // job.xml exists
	started       bool // an ApplicationMaster has written to the directory
	committed     bool // COMMIT_SUCCESS exists
	masterAttempt int  // the last ApplicationMaster attempt that has a history file, or 0
}

func (s *Scheduler) readJobDirState(ctx context.Context, ref hadoop.JobRef) (jobDirState, error) {
	var found jobDirState
	err := s.FS.List(ctx, s.getJobDir(ref), hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, file := range page {
			name := path.Base(file.Path)
			found.staged = found.staged || name == "job.xml"
			found.started = found.started || strings.HasPrefix(name, string(ref.ID)) || strings.HasPrefix(name, "COMMIT_")
			found.committed = found.committed || name == "COMMIT_SUCCESS"
			var master int
			if _, err := fmt.Sscanf(name, string(ref.ID)+"_%d.jhist", &master); err == nil {
				found.masterAttempt = max(found.masterAttempt, master)
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return found, err
}

// readFinalHistory returns the outcome of ref when its ApplicationMaster exited without unregistering, from
// COMMIT_SUCCESS or the history file. It is usually empty, because there is neither.
func (s *Scheduler) readFinalHistory(ctx context.Context, ref hadoop.JobRef) (record history, err error) {
	dirState, err := s.readJobDirState(ctx, ref)
	if dirState.committed {
		record.setOutcome(hadoop.Succeeded, "")
	} else if err == nil && !dirState.staged {
		record, err = s.readHistoryByID(ctx, ref.ID)
	}
	if errors.Is(err, errHistoryServerDown) {
		return history{}, nil
	}
	if err != nil && filterRetryable(err) == nil && !errors.Is(err, errNoHistory) {
		record.detailsErr = err
	}
	return record, filterRetryable(err)
}

// filterRetryable returns err if it is retryable or context.Canceled, and otherwise nil.
func filterRetryable(err error) error {
	if retry.IsRetryable(err) || errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// resolveMissingJob returns the status of a job of which the ResourceManager has no record. ErrJobNotFound lets the
// caller resubmit, so it requires proof that the job never ran.
func (s *Scheduler) resolveMissingJob(ctx context.Context, ref hadoop.JobRef, isIDReused bool) (hadoop.Status, error) {
	dirState, err := s.readJobDirState(ctx, ref)
	if err != nil {
		return hadoop.Status{}, err
	}
	record, historyErr := s.readVerifiedHistory(ctx, ref)
	if historyErr == nil {
		return record.status, nil
	}
	if dirState.started {
		// The directory is evidence only if its job.xml has ref.Token.
		isMatch, err := s.confFileHasToken(ctx, path.Join(s.getJobDir(ref), "job.xml"), ref)
		if filterRetryable(err) != nil {
			return hadoop.Status{}, err
		}
		if isMatch && dirState.committed {
			return hadoop.Status{State: hadoop.Succeeded, Map: 1, Reduce: 1}, nil
		}
		dirState.started = isMatch || err != nil
	}
	if !dirState.started && !errors.Is(historyErr, errHistoryUnreadable) {
		// A staged directory with no ApplicationMaster files rules out a job that ran and was evicted.
		isConclusive, err := s.isAbsenceConclusive(ctx, ref, dirState.staged || isIDReused)
		if err != nil {
			return hadoop.Status{}, err
		}
		if isConclusive {
			return hadoop.Status{}, fmt.Errorf("%s: %w", ref.ID, hadoop.ErrJobNotFound)
		}
	}
	// A job whose directory still exists has not reached the history server.
	if errors.Is(historyErr, errHistoryServerDown) && (dirState.staged || s.hasHistoryTimedOut(ref.ID)) {
		historyErr = nil
	}
	if err := filterRetryable(historyErr); err != nil {
		return hadoop.Status{}, err
	}
	return hadoop.Status{}, fmt.Errorf("%s: %w", ref.ID, hadoop.ErrJobForgotten)
}

func (s *Scheduler) hasHistoryTimedOut(id hadoop.JobID) bool {
	since, waiting, _ := s.historyWaitStarts.PeekOrAdd(id, time.Now())
	return waiting && time.Since(since) > HistoryServerTimeout
}

// isAbsenceConclusive reports whether the ResourceManager would have a record of ref if it had accepted it: it has
// lost no state since it issued the id, and has evicted no application.
func (s *Scheduler) isAbsenceConclusive(ctx context.Context, ref hadoop.JobRef, notEvicted bool) (bool, error) {
	id, err := parseJobID(ref.ID)
	if err != nil {
		return false, err
	}
	current, err := s.newApplication(ctx)
	if err != nil {
		return false, err
	}
	if current.epoch != id.epoch && !s.Site.Bool(rmPrefix+"recovery.enabled", false) {
		// A gateway's site files often omit that key. An application from an earlier epoch also proves recovery.
		recovered, err := s.listApplications(ctx, pb.New().Int(5, 1).Int(6, 0).Int(7, current.epoch-1))
		if err != nil || len(recovered) == 0 {
			return false, err
		}
	}
	if notEvicted {
		return true, nil
	}
	kept := getPositiveInt(s.Site, rmPrefix+"max-completed-applications", 1000)
	if current.epoch != id.epoch {
		kept = min(kept, getPositiveInt(s.Site, rmPrefix+"state-store.max-completed-applications", kept))
	}
	ended, err := s.listApplications(ctx, addStateRange(pb.New(), stateFinished, stateKilled).Int(5, kept))
	return int64(len(ended)) < kept, err
}
