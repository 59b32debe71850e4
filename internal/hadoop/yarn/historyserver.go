package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

var errHistoryServerDown = errors.New("the JobHistory server does not respond")

// queryHistoryServer calls query with the URL of job id, and maps its error to errHistoryServerDown or errNoHistory.
func (s *Scheduler) queryHistoryServer(id hadoop.JobID, query func(jobURL string) error) error {
	root := getHistoryServerURL(s.Site)
	if root == "" {
		return errNoHistory
	}
	err := query(root + "/mapreduce/jobs/" + string(id))
	if filterRetryable(err) != nil {
		return hadoop.Unavailable(fmt.Errorf("%w: %w", errHistoryServerDown, err))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errNoHistory
	}
	return err
}

func (s *Scheduler) serverConfHasToken(ctx context.Context, ref hadoop.JobRef) (isMatch bool, err error) {
	err = s.queryHistoryServer(ref.ID, func(jobURL string) error {
		var response struct {
			Property []struct{ Name, Value string }
		}
		err := s.web.getJSON(ctx, jobURL+"/conf", "conf", &response)
		for _, p := range response.Property {
			isMatch = isMatch || isTokenProperty(ref, p.Name, p.Value)
		}
		return err
	})
	return isMatch, err
}

func (s *Scheduler) fetchServerHistory(ctx context.Context, id hadoop.JobID) (record history, err error) {
	err = s.queryHistoryServer(id, func(jobURL string) error {
		var job struct{ Name, State, Diagnostics string }
		if err := s.web.getJSON(ctx, jobURL, "job", &job); err != nil {
			return err
		}
		record.status.Name = job.Name
		record.setOutcome(finalStatesByName[job.State], job.Diagnostics)

		var err error
		switch record.status.State {
		case hadoop.Succeeded:
			record.counters, err = s.fetchServerCounters(ctx, jobURL)
			record.detailsErr = err
			return filterRetryable(err) // the outcome is valid without the counters
		case hadoop.Failed:
			record.failedAttempt, err = s.fetchFailedAttempt(ctx, jobURL)
		case hadoop.Killed:
		default:
			return errNoHistory
		}
		if filterRetryable(err) == nil {
			// The server sums the counters over the tasks, which may time out, so this error is not retried.
			var countersErr error
			record.counters, countersErr = s.fetchServerCounters(ctx, jobURL)
			record.detailsErr = errors.Join(err, countersErr)
		}
		return filterRetryable(err)
	})
	return record, err
}

func (s *Scheduler) fetchServerCounters(ctx context.Context, jobURL string) (hadoop.Counters, error) {
	var response struct {
		CounterGroup []struct {
			CounterGroupName string
			Counter          []struct {
				Name              string
				TotalCounterValue int64
			}
		}
	}
	if err := s.web.getJSON(ctx, jobURL+"/counters", "jobCounters", &response); err != nil || len(response.CounterGroup) == 0 {
		return nil, err
	}
	counters := hadoop.Counters{}
	for _, group := range response.CounterGroup {
		values := map[string]int64{}
		for _, c := range group.Counter {
			values[c.Name] = c.TotalCounterValue
		}
		counters[group.CounterGroupName] = values
	}
	return counters, nil
}

// taskRecord is a task or a task attempt in a response of the history server.
type taskRecord struct {
	ID, State           string
	FinishTime          int64
	Diagnostics         string
	AssignedContainerID string
	NodeHTTPAddress     string
}

// filterFailed returns the records in the state FAILED, sorted by FinishTime.
func filterFailed(all []taskRecord) []taskRecord {
	failed := slices.DeleteFunc(all, func(one taskRecord) bool { return one.State != "FAILED" })
	slices.SortFunc(failed, func(a, b taskRecord) int { return int(a.FinishTime - b.FinishTime) })
	return failed
}

func (s *Scheduler) fetchFailedAttempt(ctx context.Context, jobURL string) (*attempt, error) {
	var response struct{ Task, TaskAttempt []taskRecord }
	if err := s.web.getJSON(ctx, jobURL+"/tasks", "tasks", &response); err != nil {
		return nil, err
	}
	tasks := filterFailed(response.Task)
	if len(tasks) == 0 {
		return nil, nil
	}
	if err := s.web.getJSON(ctx, jobURL+"/tasks/"+url.PathEscape(tasks[0].ID)+"/attempts", "taskAttempts", &response); err != nil {
		return nil, err
	}
	attempts := filterFailed(response.TaskAttempt)
	if len(attempts) == 0 {
		return nil, nil
	}
	last := attempts[len(attempts)-1]
	return &attempt{id: last.ID, diagnostics: last.Diagnostics, container: last.AssignedContainerID, nodeAddress: last.NodeHTTPAddress}, nil
}
