package intake

import (
	"errors"
	"io/fs"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
)

const (
	// DebounceInterval is longer than the gap that an uploader leaves between the
	// steps of one file. Until it has passed, no lease is tried and no mtime is trusted.
	DebounceInterval = 150 * time.Millisecond

	// unknownWriterSettleFactor multiplies settle where open files cannot be detected.
	unknownWriterSettleFactor = 3

	// writerPollInterval is short because closing a file causes no event.
	writerPollInterval = 250 * time.Millisecond
)

// Step is the next step in the admission of a request.
type Step int

// The first three steps request more Evidence, in order of cost. The others end a reconciliation.
const (
	CheckWriters Step = iota + 1
	CopyFiles
	CompareFiles

	Debounce  // wait until the files have been unchanged for Decision.Delay
	Wait      // wait for Decision.Reason to clear, for at most give_up
	RetryCopy // Evidence.Err is the daemon's failure, such as a full disk, so give_up does not apply
	Reject
	Accept
)

// Evidence is what a reconciliation knows about a request so far.
type Evidence struct {
	Settle           time.Duration // the drop's setting
	UnchangedFor     time.Duration // the time since any of the request's files last changed
	IsProvenComplete bool          // the bundle is an archive, or its marker provably came last
	Err              error         // from reading the descriptor or, after CopyFiles, the files
	IsRepairable     bool          // the rest of an upload may remove Err
	LastCheck        Step          // the last of CheckWriters, CopyFiles and CompareFiles that was done, or 0

	// Set by CheckWriters:
	Writers       safedir.WriterState
	OpenFile      string       // the file that has a writer
	AbortedUpload *fault.Error // names a file whose upload began and did not end

	// Set by CopyFiles:
	MayGainFiles      bool         // a glob or a search selected files, so one that arrives later could belong too
	HasNewSiblings    bool         // sibling jars were selected that the checks above did not cover
	MissingMarker     *fault.Error // why the bundle needs a marker, or a newer one
	IsSameAsLastRun   bool         // the contents equal those of the name's last accepted request
	HasProvisionalJob bool         // the name's last run is provisional and submitted

	// Set by CompareFiles:
	ChangedDuringCopy bool
}

// Decision is the result of DecideAdmission.
type Decision struct {
	Step   Step
	Reason *fault.Error  // for Wait and Reject
	Delay  time.Duration // for Debounce; for Wait, a poll interval, or 0 for the default

	StopLastRun     bool // the provisional run had an incomplete upload
	UploadLibraries bool // the libraries are complete, so their upload can overlap the wait
}

// DecideAdmission decides whether a request is complete, or which check must come first. It does no I/O.
func DecideAdmission(e Evidence) Decision {
	debounce, settle := min(DebounceInterval, e.Settle), e.Settle
	if e.IsProvenComplete && !e.MayGainFiles {
		settle = 0
	} else if e.Writers == safedir.WriterUnknown {
		settle *= unknownWriterSettleFactor
	}
	switch {
	case !e.IsProvenComplete && e.UnchangedFor < debounce:
		return Decision{Step: Debounce, Delay: debounce}
	case e.LastCheck < CheckWriters:
		return Decision{Step: CheckWriters}
	case e.Writers == safedir.HasWriter:
		reason := fault.New(fault.NotReady, "%s is still being written", e.OpenFile).WithHint("let the upload finish")
		return Decision{Step: Wait, Reason: reason, Delay: writerPollInterval}
	case e.AbortedUpload != nil:
		return Decision{Step: Wait, Reason: e.AbortedUpload}
	case e.Err != nil:
		return decideAfterError(e, settle)
	case e.LastCheck < CopyFiles:
		return Decision{Step: CopyFiles}
	case e.HasNewSiblings:
		return Decision{Step: Debounce}
	}

	// A provisional run is stopped without waiting for a marker that the changed bundle may need.
	stopLastRun := e.HasProvisionalJob && !e.IsSameAsLastRun && e.UnchangedFor >= settle
	if e.IsSameAsLastRun {
		settle = max(settle, debounce) // a restore sets the old mtime last
	}
	switch {
	case e.MissingMarker != nil:
		return Decision{Step: Wait, Reason: e.MissingMarker, StopLastRun: stopLastRun, UploadLibraries: true}
	case e.UnchangedFor < settle:
		return Decision{Step: Debounce, Delay: settle, UploadLibraries: true}
	case e.LastCheck < CompareFiles:
		return Decision{Step: CompareFiles, StopLastRun: stopLastRun}
	case e.ChangedDuringCopy:
		return Decision{Step: Debounce}
	}
	return Decision{Step: Accept}
}

// decideAfterError waits if the rest of an upload could remove e.Err, and rejects after settle if it could not.
func decideAfterError(e Evidence, settle time.Duration) Decision {
	reason := toUserError(e.Err)
	switch {
	case errors.Is(e.Err, store.ErrChanged):
		return Decision{Step: Debounce}
	case reason == nil:
		return Decision{Step: RetryCopy}
	case e.IsRepairable:
		return Decision{Step: Wait, Reason: reason}
	case e.UnchangedFor < settle:
		return Decision{Step: Debounce, Delay: settle}
	}
	return Decision{Step: Reject, Reason: reason}
}

// toUserError returns err as an error that the sender can fix, or nil if it is not one.
func toUserError(err error) *fault.Error {
	reason := fault.As(err)
	if reason == nil && errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.MissingFile, "%v", err).WithHint("let the daemon's user read it")
	}
	return reason
}
