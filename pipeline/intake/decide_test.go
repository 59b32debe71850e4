package intake

import (
	"io/fs"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
)

func TestDecideAdmission(t *testing.T) {
	const settle = 2 * time.Second
	reason := fault.New(fault.BadJar, "wc.jar is damaged")
	for _, row := range []struct {
		name     string
		evidence Evidence
		expected Decision
	}{
		{"nothing is checked before the debounce interval", Evidence{Err: reason}, Decision{Step: Debounce, Delay: DebounceInterval}},
		{"a bundle proven complete is checked at once", Evidence{IsProvenComplete: true}, Decision{Step: CheckWriters}},
		{"writers come before errors", Evidence{UnchangedFor: DebounceInterval, Err: reason}, Decision{Step: CheckWriters}},
		{"an open file", Evidence{IsProvenComplete: true, LastCheck: CheckWriters, Writers: safedir.HasWriter, OpenFile: "wc.jar", Err: reason},
			Decision{Step: Wait, Delay: writerPollInterval, Reason: fault.New(fault.NotReady, "wc.jar is still being written").WithHint("let the upload finish")}},
		{"an aborted upload", Evidence{IsProvenComplete: true, LastCheck: CheckWriters, AbortedUpload: reason}, Decision{Step: Wait, Reason: reason}},
		{"the copy overlaps settle", Evidence{UnchangedFor: DebounceInterval, LastCheck: CheckWriters}, Decision{Step: CopyFiles}},

		{"an error that more upload may repair", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, Err: reason, IsRepairable: true}, Decision{Step: Wait, Reason: reason}},
		{"a permanent error before settle", Evidence{UnchangedFor: settle - 1, LastCheck: CheckWriters, Err: reason}, Decision{Step: Debounce, Delay: settle}},
		{"a permanent error after settle", Evidence{UnchangedFor: settle, LastCheck: CheckWriters, Err: reason}, Decision{Step: Reject, Reason: reason}},
		{"a permanent error in a bundle proven complete", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, Err: reason}, Decision{Step: Reject, Reason: reason}},
		{"an unreadable file", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, Err: fs.ErrPermission, IsRepairable: true},
			Decision{Step: Wait, Reason: fault.New(fault.MissingFile, "permission denied").WithHint("let the daemon's user read it")}},
		{"a file changed while it was read", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, Err: store.ErrChanged}, Decision{Step: Debounce}},
		{"a full state disk", Evidence{UnchangedFor: time.Hour, LastCheck: CopyFiles, Err: syscall.ENOSPC}, Decision{Step: RetryCopy}},

		{"new sibling jars", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, HasNewSiblings: true}, Decision{Step: Debounce}},
		{"a missing marker", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, MissingMarker: reason}, Decision{Step: Wait, Reason: reason, UploadLibraries: true}},
		{"before settle", Evidence{UnchangedFor: settle - 1, LastCheck: CopyFiles}, Decision{Step: Debounce, Delay: settle, UploadLibraries: true}},
		{"after settle", Evidence{UnchangedFor: settle, LastCheck: CopyFiles}, Decision{Step: CompareFiles}},
		{"unknown writers", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, Writers: safedir.WriterUnknown}, Decision{Step: Debounce, Delay: 3 * settle, UploadLibraries: true}},
		{"unknown writers of a bundle proven complete", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, Writers: safedir.WriterUnknown}, Decision{Step: CompareFiles}},
		{"a marker does not prove a glob complete", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, MayGainFiles: true}, Decision{Step: Debounce, Delay: settle, UploadLibraries: true}},
		{"the last run's contents", Evidence{IsProvenComplete: true, LastCheck: CopyFiles, IsSameAsLastRun: true}, Decision{Step: Debounce, Delay: DebounceInterval, UploadLibraries: true}},

		{"a provisional job before settle", Evidence{UnchangedFor: settle - 1, LastCheck: CopyFiles, HasProvisionalJob: true, MissingMarker: reason},
			Decision{Step: Wait, Reason: reason, UploadLibraries: true}},
		{"a provisional job is stopped before the marker", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, HasProvisionalJob: true, MissingMarker: reason},
			Decision{Step: Wait, Reason: reason, UploadLibraries: true, StopLastRun: true}},
		{"a provisional job with other contents", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, HasProvisionalJob: true}, Decision{Step: CompareFiles, StopLastRun: true}},
		{"a provisional job with the same contents", Evidence{UnchangedFor: settle, LastCheck: CopyFiles, HasProvisionalJob: true, IsSameAsLastRun: true}, Decision{Step: CompareFiles}},

		{"a change during the copy", Evidence{IsProvenComplete: true, LastCheck: CompareFiles, ChangedDuringCopy: true}, Decision{Step: Debounce}},
		{"a complete request", Evidence{IsProvenComplete: true, LastCheck: CompareFiles}, Decision{Step: Accept}},
	} {
		row.evidence.Settle = settle
		if actual := DecideAdmission(row.evidence); !reflect.DeepEqual(actual, row.expected) {
			t.Errorf("%s: the decision is %+v, expected %+v", row.name, actual, row.expected)
		}
	}
}
