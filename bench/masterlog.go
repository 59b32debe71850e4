package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// Acceptance times of both clients come from the master's log, so that nothing polls the master during a sample.
var (
	acceptedPattern = regexp.MustCompile(`(?:job|application)(_\d+_\d+) (?:added successfully|State change from SUBMITTED to ACCEPTED)`)
	endedPattern    = regexp.MustCompile(`(?:job|application)(_\d+_\d+) (?:has completed successfully|State change from FINAL_SAVING to FINISHING)`)
)

const logTimeLayout = "2006-01-02 15:04:05,000"

type masterLog struct {
	file            string
	offset          int64
	accepted, ended map[hadoop.JobID]time.Time
}

func openMasterLog(file string) *masterLog {
	return &masterLog{file: file, accepted: map[hadoop.JobID]time.Time{}, ended: map[hadoop.JobID]time.Time{}}
}

func (l *masterLog) readNewLines() {
	file := valueOrAbort(os.Open(l.file))
	defer file.Close()
	appended := valueOrAbort(io.ReadAll(io.NewSectionReader(file, l.offset, 1<<60)))
	appended = appended[:bytes.LastIndexByte(appended, '\n')+1]
	l.offset += int64(len(appended))
	for line := range bytes.Lines(appended) {
		for pattern, times := range map[*regexp.Regexp]map[hadoop.JobID]time.Time{acceptedPattern: l.accepted, endedPattern: l.ended} {
			if match := pattern.FindSubmatch(line); match != nil {
				// The log truncates timestamps to the millisecond.
				at := valueOrAbort(time.ParseInLocation(logTimeLayout, string(line[:len(logTimeLayout)]), time.Local))
				times[hadoop.JobID("job"+string(match[1]))] = at.Add(time.Millisecond / 2)
			}
		}
	}
}

func (r *fixture) waitForLogTime(times map[hadoop.JobID]time.Time, id hadoop.JobID) time.Time {
	r.waitUntil("the master to log "+string(id), func() bool {
		r.log.readNewLines()
		return !times[id].IsZero()
	})
	return times[id]
}

// verifyAccepted returns the time at which the master accepted id, and checks that the job is active and has that
// many splits.
func (r *fixture) verifyAccepted(id hadoop.JobID, splits int) time.Time {
	at := r.waitForLogTime(r.log.accepted, id)
	if !valueOrAbort(r.hadoop.Scheduler.IsJobActive(r.ctx, id)) {
		abortOnError(fmt.Errorf("the master has dropped or failed %s", id))
	}
	file := valueOrAbort(r.hadoop.FS.Open(r.ctx, path.Join(r.stagingDir, string(id), "job.splitmetainfo")))
	defer file.Close()
	meta := writable.NewReader(file, 1<<10)
	meta.Bytes(len("META-SPL"))
	meta.VInt() // the version
	if found := meta.VInt(); found != splits {
		abortOnError(fmt.Errorf("%s has %d splits, not %d (%v)", id, found, splits, meta.Err())) //nolint:errorlint // it may be nil
	}
	return at
}

// verifyBurstAccepted calls verifyAccepted for each small job in ids, and returns the latest time.
func (r *fixture) verifyBurstAccepted(ids []hadoop.JobID) (last time.Time) {
	for _, id := range ids {
		if at := r.verifyAccepted(id, smallJob.splits); at.After(last) {
			last = at
		}
	}
	return last
}
