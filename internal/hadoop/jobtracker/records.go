package jobtracker

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// jobID is a JobID: the minute of the JobTracker's start, and a serial number.
type jobID struct {
	tracker string
	number  int32
}

var jobIDPattern = regexp.MustCompile(`^job_([^_/]+)_(\d{1,9})$`)

func parseJobID(id hadoop.JobID) (jobID, error) {
	parts := jobIDPattern.FindStringSubmatch(string(id))
	if parts == nil {
		return jobID{}, fmt.Errorf("%q is not a job id", id)
	}
	number, err := strconv.ParseInt(parts[2], 10, 32)
	return jobID{parts[1], int32(number)}, err
}

func readJobID(r *writable.Reader) jobID { return jobID{number: r.Int32(), tracker: r.Text()} }

func (id jobID) toJobID() hadoop.JobID { return hadoop.JobID("job_" + id.formatSuffix()) }

func (id jobID) formatSuffix() string { return fmt.Sprintf("%s_%04d", id.tracker, id.number) }

func (id jobID) appendTo(b []byte) []byte {
	return writable.AppendText(binary.BigEndian.AppendUint32(b, uint32(id.number)), id.tracker)
}

func (id jobID) toArg() ipc4.Arg {
	return ipc4.Object("org.apache.hadoop.mapred.JobID", id.appendTo(nil))
}

// jobStatus is a JobStatus.
type jobStatus struct {
	id                          jobID
	mapProgress, reduceProgress float32
	state                       hadoop.State
	started                     int64 // the submission time, in milliseconds by the JobTracker's clock
	user                        string
	scheduling, failure         string
}

var runStates = map[int32]hadoop.State{1: hadoop.Running, 2: hadoop.Succeeded, 3: hadoop.Failed, 4: hadoop.Pending, 5: hadoop.Killed}

func readJobStatus(r *writable.Reader) (s jobStatus) {
	s.id = readJobID(r)
	r.Float32() // set-up progress
	s.mapProgress, s.reduceProgress = readProgress(r), readProgress(r)
	r.Float32() // clean-up progress
	code := r.Int32()
	if s.state = runStates[code]; s.state == "" {
		r.SetMalformed("run state %d", code)
	}
	s.started, s.user = r.Int64(), r.Text()
	r.Text() // priority
	s.scheduling = stripNA(r.Text())
	r.ReadRepeated(int(r.Int32()), func() { r.Text(); r.Text() }) // ACLs
	s.failure = stripNA(r.Text())
	return s
}

// readProgress clamps the value to 0..1: the JobTracker sums rounded shares, and a task may report NaN.
func readProgress(r *writable.Reader) float32 {
	if done := r.Float32(); done > 0 {
		return min(done, 1)
	}
	return 0
}

// stripNA returns "" for "NA", Hadoop's placeholder for no value.
func stripNA(text string) string {
	if text == "NA" {
		return ""
	}
	return text
}

// jobProfile is a JobProfile.
type jobProfile struct {
	jobFile, url, user, name string
}

func readJobProfile(r *writable.Reader) jobProfile {
	readJobID(r)
	p := jobProfile{jobFile: r.Text(), url: r.Text(), user: r.Text(), name: r.Text()}
	r.Text() // queue
	return p
}

// attemptID is a TaskAttemptID.
type attemptID struct {
	number, task int32
	job          jobID
	isMap        bool
}

func (a attemptID) String() string {
	kind := 'r'
	if a.isMap {
		kind = 'm'
	}
	return fmt.Sprintf("attempt_%s_%c_%06d_%d", a.job.formatSuffix(), kind, a.task, a.number)
}

func (a attemptID) toArg() ipc4.Arg {
	b := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(a.number)), uint32(a.task))
	return ipc4.Object("org.apache.hadoop.mapred.TaskAttemptID", writable.AppendBool(a.job.appendTo(b), a.isMap))
}

// completionEvent is a TaskCompletionEvent.
type completionEvent struct {
	attempt    attemptID
	status     string
	trackerURL string // the URL of its TaskTracker
}

func readCompletionEvent(r *writable.Reader) (e completionEvent) {
	e.attempt = attemptID{number: r.Int32(), task: r.Int32(), job: readJobID(r), isMap: r.Bool()}
	r.VLong() // index in the job
	r.Bool()  // is a map
	e.status, e.trackerURL = r.Text(), ipc4.ReadLongString(r)
	r.VLong() // run time
	r.VLong() // event id
	return e
}

// readMapSlots reads a ClusterStatus and returns its map capacity.
func readMapSlots(r *writable.Reader) int {
	for range 3 { // active, blacklisted and greylisted trackers
		r.Int32()
		ipc4.ReadList(r, (*writable.Reader).Text)
	}
	r.Bytes(4 + 8 + 4 + 4) // excluded nodes, expiry interval, running maps and reduces
	slots := r.Int32()
	r.Bytes(4 + 8 + 8) // reduce slots, used and maximum memory
	r.Text()           // state
	return int(slots)
}
