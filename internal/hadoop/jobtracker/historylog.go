package jobtracker

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// A history file is a series of records such as
//
//	Job JOBID="job_1_0001" JOB_STATUS="SUCCESS" .
// In a value a backslash escapes a backslash, a double quote, = and a dot, but not a line break.

// maxRecordBytes is the maximum size of one record.
const maxRecordBytes = 4 << 20

// jobHistory is the parsed history of a job.
type jobHistory struct {
	started bool
	status  hadoop.Status // State is empty unless the job has finished
	report  hadoop.Report

	readErr error // why a history file with the job's id could not be read or parsed in full
}

var finalStatesByName = map[string]hadoop.State{"SUCCESS": hadoop.Succeeded, "FAILED": hadoop.Failed, "KILLED": hadoop.Killed}

// parseHistory returns an empty history if matches rejects the first Job record.
func parseHistory(in io.Reader, matches func(submission) bool) (jobHistory, error) {
	var p jobHistory
	var countersErr error
	var lastFailed, fatalFailure *hadoop.TaskFailure
	records := bufio.NewScanner(in)
	records.Buffer(nil, maxRecordBytes)
	records.Split(scanRecord)
	for records.Scan() {
		record := records.Bytes()
		switch kind, _, _ := bytes.Cut(record, []byte(" ")); string(kind) {
		case "Job":
			fields := parseFields(record)
			if !p.started {
				started, err := strconv.ParseInt(fields["SUBMIT_TIME"], 10, 64)
				if err != nil {
					return jobHistory{}, fmt.Errorf("parse SUBMIT_TIME: %w", err)
				}
				if !matches(submission{fields["USER"], fields["JOBCONF"], started}) {
					return jobHistory{}, nil
				}
				p.started, p.status.Name = true, fields["JOBNAME"]
			}
			countersErr = errors.Join(countersErr, p.recordOutcome(fields))
		case "MapAttempt", "ReduceAttempt":
			if bytes.Contains(record, []byte(` TASK_STATUS="FAILED" `)) {
				fields := parseFields(record)
				lastFailed = &hadoop.TaskFailure{Attempt: fields["TASK_ATTEMPT_ID"], Diagnostics: fields["ERROR"]}
			}
		case "Task":
			// The task that fails a job is logged immediately after its last attempt. A record that names an attempt
			// is about a lost map output.
			if fatalFailure == nil && bytes.Contains(record, []byte(` TASK_STATUS="FAILED" `)) && bytes.Contains(record, []byte(` TASK_ATTEMPT_ID="" `)) {
				fatalFailure = lastFailed
			}
		}
	}
	if p.status.State == hadoop.Failed {
		p.report.Failure = fatalFailure
	}
	return p, errors.Join(records.Err(), countersErr)
}

func (p *jobHistory) recordOutcome(fields map[string]string) (err error) {
	state, ended := finalStatesByName[fields["JOB_STATUS"]]
	if !ended {
		return nil
	}
	p.status.State, p.status.Diagnostics = state, stripNA(fields["FAIL_REASON"])
	if state == hadoop.Succeeded {
		p.status.Map, p.status.Reduce = 1, 1
		p.report.Counters, err = parseCounters(fields["COUNTERS"])
	}
	return err
}

// scanRecord is a bufio.SplitFunc that splits at an unescaped dot, and drops an unterminated last record.
func scanRecord(data []byte, _ bool) (advance int, record []byte, err error) {
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '.':
			return i + 1, bytes.TrimLeft(data[:i+1], "\r\n"), nil
		}
	}
	return 0, nil, nil
}

var fieldPattern = regexp.MustCompile(`(?s)(\w+)="((?:[^"\\]|\\.)*)"`)

func parseFields(record []byte) map[string]string {
	fields := map[string]string{}
	for _, match := range fieldPattern.FindAllSubmatch(record, -1) {
		fields[string(match[1])] = unescapeValue(string(match[2]))
	}
	return fields
}

var escapePattern = regexp.MustCompile(`(?s)\\(.)`)

func unescapeValue(text string) string { return escapePattern.ReplaceAllString(text, "$1") }
