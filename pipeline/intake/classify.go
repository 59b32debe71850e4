package intake

import (
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Changes is how a bundle's files differ from the snapshot of its last answered request.
// A member is any file of the bundle other than its entry file, marker and cancel file.
type Changes struct {
	NewEntryFiles   []safedir.Entry
	HasNewMarker    bool            // there is a marker that no request has used
	ModifiedMembers []safedir.Entry // members that are new or have new bytes
	OwnMember       safedir.Entry   // the newest of them that no other bundle uses, or zero
	HasTempFile     bool            // a file's replacement is arriving under a temporary name
}

// Action is the response to a change.
type Action int

// The results of ClassifyChange.
const (
	Ignore       Action = iota // no request; a waiting one is withdrawn
	Admit                      // a request, for DecideAdmission
	AddNotice                  // no request; the receipt says that its run has the older file
	AwaitRequest               // the receipt is waiting for a marker or descriptor
)

// storedState summarizes the journal's last run of a name.
type storedState int

const (
	stateUnsubmitted storedState = iota // the name's own run has not reached the cluster
	stateProvisional                    // its own unfinished run was accepted with no marker after its last file
	stateSuperseded                     // its own run was stopped with bundle_changed, and the changed bundle is still due
	stateRunning                        // any other unfinished run
	stateIncomplete                     // its own run was rejected for a reason that the rest of the upload may remove
	stateFinished                       // any other final run, or none
)

// changeKind is the most significant of some Changes.
type changeKind int

const (
	noChange             changeKind = iota
	controlFileWritten              // a new entry file or marker
	tempFileWritten                 // no member is modified yet
	sharedMemberModified            // other bundles use every modified member too
	modifiedBeforeEnd               // OwnMember was modified before the last run ended
	modifiedAfterEnd                // less than give_up after that
	modifiedLate                    // later, or the name has no run
	changeKindCount
)

// requestRules has a row for each storedState, and a column for each changeKind in the order above.
var requestRules = [...][changeKindCount]Action{
	stateUnsubmitted: {Ignore, Admit, Ignore, Admit, Admit, Admit, Admit},
	stateProvisional: {Ignore, Admit, Admit, Admit, Admit, Admit, Admit},
	stateSuperseded:  {Ignore, Admit, Ignore, Admit, Admit, Admit, Admit},
	stateRunning:     {Ignore, Admit, Ignore, Ignore, AddNotice, AddNotice, AddNotice},
	stateIncomplete:  {Ignore, Admit, Ignore, Ignore, Admit, Admit, AwaitRequest},
	stateFinished:    {Ignore, Admit, Ignore, Ignore, AddNotice, AwaitRequest, AwaitRequest},
}

// ClassifyChange decides whether changes to the bundle of record are a request. lastRun may be nil. It does no I/O.
func ClassifyChange(record *journal.Bundle, lastRun *journal.Run, changes Changes, giveUp time.Duration) Action {
	return requestRules[getStoredState(record, lastRun, changes)][getChangeKind(lastRun, changes, giveUp)]
}

func getStoredState(record *journal.Bundle, run *journal.Run, changes Changes) storedState {
	switch {
	case run == nil || run.Name != record.Name:
	case isProvisional(run, record.Name):
		return stateProvisional
	case isUnsubmitted(run, record.Name) && run.Stop == nil:
		return stateUnsubmitted
	case isStoppedByChange(run) && (isUnfinished(run) || run.Provisional):
		// The change that stopped the run remains a request until NAME.cancel follows it.
		if hasCtimeAfter(changes.ModifiedMembers, record.Cancel.Ctime) {
			return stateSuperseded
		}
	case run.State == bundle.Rejected && (run.Error.Code == fault.ClassNotFound || run.Error.Code == fault.BundleChanged):
		return stateIncomplete
	}
	if isUnfinished(run) {
		return stateRunning
	}
	return stateFinished
}

func getChangeKind(run *journal.Run, changes Changes, giveUp time.Duration) changeKind {
	switch ctime := changes.OwnMember.Ctime; {
	case len(changes.NewEntryFiles) > 0 || changes.HasNewMarker:
		return controlFileWritten
	case len(changes.ModifiedMembers) == 0 && changes.HasTempFile:
		return tempFileWritten
	case len(changes.ModifiedMembers) == 0:
		return noChange
	case changes.OwnMember.Path == "":
		return sharedMemberModified
	case isBeforeRunEnd(ctime, run):
		return modifiedBeforeEnd
	case isBeforeRunEnd(ctime-int64(giveUp), run):
		return modifiedAfterEnd
	}
	return modifiedLate
}

// In the predicates below, run may be nil.

func isUnfinished(run *journal.Run) bool { return run != nil && !run.State.IsFinal() }

// isUnsubmitted reports whether run is name's own, and has yet to reach the cluster.
func isUnsubmitted(run *journal.Run, name string) bool {
	return isUnfinished(run) && run.Name == name && !run.IsSubmitted()
}

// isProvisional reports whether run is name's own, has not been stopped, and was accepted only because its
// files stopped changing. Until such a run ends, a change stops it, and the changed bundle is a new request.
func isProvisional(run *journal.Run, name string) bool {
	return isUnfinished(run) && run.Name == name && run.Provisional && run.Stop == nil
}

func isStoppedByChange(run *journal.Run) bool {
	return run != nil && run.Stop != nil && run.Stop.Code == fault.BundleChanged
}

// isBeforeRunEnd reports whether a sender could not know the outcome of run at ctime.
func isBeforeRunEnd(ctime int64, run *journal.Run) bool {
	return isUnfinished(run) || run != nil && time.Unix(0, ctime).Before(run.Times.Finished)
}

func hasCtimeAfter(entries []safedir.Entry, ctime int64) bool {
	return slices.ContainsFunc(entries, func(entry safedir.Entry) bool { return entry.Ctime > ctime })
}
