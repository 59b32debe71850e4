package yarn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	// maxHistoryEventBytes limits a line of a history file, and a job's saved configuration.
	maxHistoryEventBytes = 32 << 20

	// These limits keep the counters of an unsuccessful job from delaying the report of its failure.
	maxSummedTasks         = 50_000
	partialCountersTimeout = 10 * time.Second
)

var (
	errNoHistory         = errors.New("no history of the job")
	errHistoryUnreadable = errors.New("the job ran, but its history has no outcome")
)

// history is the record of a job that has finished.
type history struct {
	status        hadoop.Status
	counters      hadoop.Counters // unless the job succeeded, the sum over its successful tasks
	failedAttempt *attempt

	// detailsErr is why counters or failedAttempt could not be read. It does not affect status.
	detailsErr error
}

// attempt is a task attempt or an ApplicationMaster attempt.
type attempt struct {
	id, diagnostics string
	container       string
	nodeAddress     string // host:port of the NodeManager's web server
}

// finalStatesByName maps the names of final states in history files to states.
var finalStatesByName = map[string]hadoop.State{"SUCCEEDED": hadoop.Succeeded, "FAILED": hadoop.Failed, "ERROR": hadoop.Failed, "KILLED": hadoop.Killed}

// setOutcome sets the final state and diagnostics of h.
func (h *history) setOutcome(state hadoop.State, diagnostics string) {
	h.status.State, h.status.Diagnostics = state, strings.TrimSpace(diagnostics)
	if state == hadoop.Succeeded {
		h.status.Map, h.status.Reduce = 1, 1
	}
	if state != hadoop.Failed {
		h.failedAttempt = nil
	}
}

// readVerifiedHistory returns the history of ref if its saved configuration has ref.Token, and otherwise errNoHistory.
func (s *Scheduler) readVerifiedHistory(ctx context.Context, ref hadoop.JobRef) (history, error) {
	isMatch, err := s.confFileHasToken(ctx, path.Join(s.historyDir, string(ref.ID)+"_conf.xml"), ref)
	if err != nil && filterRetryable(err) == nil {
		isMatch, err = s.serverConfHasToken(ctx, ref)
	}
	if err != nil {
		return history{}, err
	}
	if !isMatch {
		return history{}, errNoHistory
	}
	record, err := s.readHistoryByID(ctx, ref.ID)
	if err != nil {
		err = fmt.Errorf("%w: %w", errHistoryUnreadable, err)
	}
	return record, err
}

// readHistoryByID reads from HDFS, where the ApplicationMaster writes the history before it unregisters. It falls back
// to the history server, which minutes later moves the files to a directory that the user cannot read.
func (s *Scheduler) readHistoryByID(ctx context.Context, id hadoop.JobID) (history, error) {
	record, hdfsErr := s.readHDFSHistory(ctx, id)
	if hdfsErr == nil {
		return record, nil
	}
	record, err := s.fetchServerHistory(ctx, id)
	if err != nil && (filterRetryable(hdfsErr) != nil || filterRetryable(err) == nil && !errors.Is(hdfsErr, errNoHistory)) {
		return history{}, hdfsErr
	}
	return record, err
}

func (s *Scheduler) readHDFSHistory(ctx context.Context, id hadoop.JobID) (history, error) {
	var name string
	err := s.FS.List(ctx, s.historyDir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		i := slices.IndexFunc(page, func(file hadoop.FileInfo) bool {
			return strings.HasPrefix(path.Base(file.Path), string(id)+"-") && path.Ext(file.Path) == ".jhist"
		})
		if i < 0 {
			return nil
		}
		name = page[i].Path
		return fs.SkipAll
	})
	if name == "" {
		return history{}, errors.Join(errNoHistory, filterRetryable(err))
	}
	// The name is id-submitted-user-name-finished-maps-reduces-state-..., with other dashes escaped.
	if parts := strings.Split(path.Base(name), "-"); len(parts) > 7 && parts[7] == "SUCCEEDED" {
		return s.readHistoryFile(ctx, name, 0) // its last event has the totals
	}
	return s.readHistoryFile(ctx, name, maxSummedTasks)
}

func (s *Scheduler) readHistoryFile(ctx context.Context, name string, maxTasks int) (history, error) {
	file, err := s.FS.Open(ctx, name)
	if err != nil {
		return history{}, err
	}
	defer file.Close()
	record, err := readHistory(file, maxTasks)
	if !errors.Is(err, errNoFinalEvent) {
		logDecodingError(name, err)
	}
	return record, err
}

// readPartialCounters reads the history file that an ApplicationMaster appends to in the job's directory. One that is
// killed or crashes leaves the file there without a final event.
func (s *Scheduler) readPartialCounters(ctx context.Context, ref hadoop.JobRef) (hadoop.Counters, error) {
	ctx, cancel := context.WithTimeout(ctx, partialCountersTimeout)
	defer cancel()
	dirState, err := s.readJobDirState(ctx, ref)
	if err != nil || dirState.masterAttempt == 0 {
		return nil, err
	}
	record, err := s.readHistoryFile(ctx, path.Join(s.getJobDir(ref), fmt.Sprintf("%s_%d.jhist", ref.ID, dirState.masterAttempt)), maxSummedTasks)
	if errors.Is(err, errNoFinalEvent) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return record.counters, err
}

func (s *Scheduler) confFileHasToken(ctx context.Context, name string, ref hadoop.JobRef) (bool, error) {
	file, err := s.FS.Open(ctx, name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	properties, err := readProperties(file)
	logDecodingError(name, err)
	return slices.ContainsFunc(properties, func(p conf.Property) bool { return isTokenProperty(ref, p.Name, p.Value) }), err
}

func readProperties(r io.Reader) ([]conf.Property, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxHistoryEventBytes))
	if err != nil {
		return nil, err
	}
	return conf.ParseProperties(data)
}

func isTokenProperty(ref hadoop.JobRef, name, value string) bool {
	if ref.Submitter != "" {
		return name == "mapreduce.job.user.name" && value == ref.Submitter
	}
	key := hadoop.TokenKey
	if ref.Child {
		key = hadoop.ParentKey
	}
	return name == key && value == ref.Token
}
