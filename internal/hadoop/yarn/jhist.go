package yarn

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

const taskCounters = "org.apache.hadoop.mapreduce.TaskCounter"

var errNoFinalEvent = errors.New("history file has no final event")

// event has the fields of all the history events that are read.
type event struct {
	JobName, JobStatus string
	Diagnostics        struct{ String string } // an Avro union
	TotalCounters      recordedCounters

	TaskID, AttemptID string
	Counters          recordedCounters
	Status, Error     string
	ContainerID       string
	TrackerName       string
	HTTPPort          int
}

type recordedCounters struct {
	Groups []struct {
		Name   string
		Counts []struct {
			Name  string
			Value int64
		}
	}
}

// addTo returns sum, which may be nil, with c added as Hadoop adds counters.
func (c recordedCounters) addTo(sum hadoop.Counters) hadoop.Counters {
	for _, group := range c.Groups {
		if sum == nil {
			sum = hadoop.Counters{}
		}
		if sum[group.Name] == nil {
			sum[group.Name] = map[string]int64{}
		}
		values := sum[group.Name]
		for _, count := range group.Counts {
			if group.Name == taskCounters && strings.HasSuffix(count.Name, "_MAX") {
				values[count.Name] = max(values[count.Name], count.Value)
			} else {
				values[count.Name] += count.Value
			}
		}
	}
	return sum
}

// readHistory reads a .jhist file in Avro's JSON form: a version line, the
// schema, and then a line for each event, as in
//
//	{"type":"JOB_FINISHED","event":{"<class>":{<fields>}}}
//
// Only a successful job has totals. Any other gets the sum over its finished tasks, unless there are more than
// maxTasks. That sum is also returned with errNoFinalEvent.
func readHistory(r io.Reader, maxTasks int) (history, error) {
	lines := bufio.NewScanner(r)
	// A killed ApplicationMaster may leave an incomplete last line.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	lines.Buffer(nil, maxHistoryEventBytes)
	if lines.Scan() && lines.Text() != "Avro-Json" {
		return history{}, fmt.Errorf("history file has the format %.20q", lines.Text())
	}
	builder := historyBuilder{running: map[string]attempt{}, failed: map[string]attempt{}, summed: map[string]bool{}}
	for lines.Scan() {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(`"type":"`))
		kind, _, _ := bytes.Cut(rest, []byte(`"`))
		apply, hasHandler := eventHandlers[string(kind)]
		if !hasHandler || string(kind) == "TASK_FINISHED" && len(builder.summed) > maxTasks {
			continue // most of the file is the counters of successful tasks
		}
		var line struct{ Event map[string]event }
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			return history{}, fmt.Errorf("history event %s: %w", kind, err)
		}
		for _, e := range line.Event {
			apply(&builder, e)
		}
	}
	if len(builder.summed) > maxTasks && builder.status.State != hadoop.Succeeded {
		builder.counters = nil // a partial sum would be mistaken for the total
	}
	switch {
	case builder.status.State.IsFinal():
		return builder.history, nil
	case lines.Err() != nil:
		return history{}, lines.Err()
	}
	return history{counters: builder.counters}, errNoFinalEvent
}

// historyBuilder builds a history from its events.
type historyBuilder struct {
	history
	running map[string]attempt // by attempt
	failed  map[string]attempt // the last failed attempt, by task
	summed  map[string]bool    // by task
}

var eventHandlers = map[string]func(*historyBuilder, event){
	"JOB_SUBMITTED":          func(r *historyBuilder, e event) { r.status.Name = e.JobName },
	"MAP_ATTEMPT_STARTED":    (*historyBuilder).handleAttemptStarted,
	"REDUCE_ATTEMPT_STARTED": (*historyBuilder).handleAttemptStarted,
	"MAP_ATTEMPT_FAILED":     (*historyBuilder).handleAttemptFailed,
	"REDUCE_ATTEMPT_FAILED":  (*historyBuilder).handleAttemptFailed,
	"TASK_FINISHED":          (*historyBuilder).handleTaskSucceeded,
	"TASK_FAILED":            (*historyBuilder).handleTaskFailed,
	"JOB_FINISHED":           (*historyBuilder).handleJobSucceeded,
	"JOB_FAILED":             (*historyBuilder).handleJobStopped,
	"JOB_KILLED":             (*historyBuilder).handleJobStopped,
	"JOB_ERROR":              (*historyBuilder).handleJobStopped,
}

func (r *historyBuilder) handleAttemptStarted(e event) {
	r.running[e.AttemptID] = attempt{container: e.ContainerID, nodeAddress: net.JoinHostPort(e.TrackerName, strconv.Itoa(e.HTTPPort))}
}

func (r *historyBuilder) handleAttemptFailed(e event) {
	failed := r.running[e.AttemptID]
	failed.id, failed.diagnostics = e.AttemptID, e.Error
	r.failed[e.TaskID] = failed
}

// handleTaskSucceeded counts a task once, although a map is rerun if its output is lost.
func (r *historyBuilder) handleTaskSucceeded(e event) {
	if !r.summed[e.TaskID] {
		r.summed[e.TaskID] = true
		r.counters = e.Counters.addTo(r.counters)
	}
}

// handleTaskFailed records the last attempt of the first task that exhausts its attempts. The other tasks are then
// killed.
func (r *historyBuilder) handleTaskFailed(e event) {
	if last, ok := r.failed[e.TaskID]; ok && e.Status == "FAILED" && r.failedAttempt == nil {
		r.failedAttempt = &last
	}
}

func (r *historyBuilder) handleJobSucceeded(e event) {
	r.setOutcome(hadoop.Succeeded, "")
	r.counters = e.TotalCounters.addTo(nil)
}

func (r *historyBuilder) handleJobStopped(e event) {
	r.setOutcome(finalStatesByName[e.JobStatus], e.Diagnostics.String)
}
