package runner

import (
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/output"
)

// phase is the progress of a run's last attempt. It follows from the journal alone, so it is the same after a crash.
type phase int

const (
	phaseQueued phase = iota
	phaseStopping
	phaseSending
	phaseAccepted
	phaseUnverified
	phaseRevoked
	phaseDecided
	phaseFinal
	phaseClosed
)

// Action is a unit of work on a run. It journals a later phase when it succeeds, and is repeated with backoff until it does.
type Action string

// The actions. phaseTable says when each is due.
const (
	ActionSubmit        Action = "submit"
	ActionEndUnsent     Action = "end unsent"
	ActionConfirmSubmit Action = "confirm submit"
	ActionTrack         Action = "track"
	ActionVerifyUpload  Action = "verify upload"
	ActionRevoke        Action = "revoke"
	ActionFinalize      Action = "finalize"
	ActionWait          Action = "wait"
	ActionCleanUp       Action = "clean up"
)

// phaseTable has a row for each phase: what the journal shows, the action that follows, and
// what that action does after a crash. The first row whose condition holds is the run's phase.
var phaseTable = []struct {
	phase     phase
	condition func(*journal.Run, *journal.Attempt) bool
	action    Action
}{
	// Nothing of the run is left on the cluster.
	{phaseClosed, func(r *journal.Run, _ *journal.Attempt) bool { return r.Closed }, ""},

	// The final state is synced, and intake publishes it. Delete the run's files in HDFS; deleting twice is harmless.
	{phaseFinal, func(r *journal.Run, _ *journal.Attempt) bool { return r.State.IsFinal() }, ActionCleanUp},

	// The job of a bundle with no marker has ended. Compare the bundle's files a last time; after a crash, compare them again.
	{phaseUnverified, func(r *journal.Run, a *journal.Attempt) bool {
		return a.Outcome != "" && r.Provisional && r.Stop == nil && a.Job.IsSent()
	}, ActionVerifyUpload},

	// The job succeeded, but its upload was incomplete or is unverified. Change the outcome to killed, so that no output is committed.
	{phaseRevoked, func(r *journal.Run, a *journal.Attempt) bool {
		return a.Outcome == bundle.Succeeded && !a.Output.Swapping && r.Stop != nil && (r.Stop.Code == fault.BundleChanged || r.Provisional)
	}, ActionRevoke},

	// The outcome is journalled. Commit and fetch the result; after a crash, the swap resumes and the fetch starts again.
	{phaseDecided, func(_ *journal.Run, a *journal.Attempt) bool { return a.Outcome != "" }, ActionFinalize},

	// The cluster has the job. Follow it to its end, and kill it if the run is stopped; after a crash, follow it again.
	{phaseAccepted, func(_ *journal.Run, a *journal.Attempt) bool {
		return a.Job.IsSent() && a.Job.Phase == journal.Accepted
	}, ActionTrack},

	// "sending" was synced before the submit, whose reply is lost. Ask the cluster; a new attempt starts only if the job can never run.
	{phaseSending, func(_ *journal.Run, a *journal.Attempt) bool { return a.Job.IsSent() }, ActionConfirmSubmit},

	// The run was stopped before its job was sent. Kill its splitter job, if it has one, and record the outcome.
	{phaseStopping, func(r *journal.Run, _ *journal.Attempt) bool { return r.Stop != nil }, ActionEndUnsent},

	// The cluster has no job. Plan, stage and submit; after a crash, delete what was staged and start a new attempt.
	{phaseQueued, func(*journal.Run, *journal.Attempt) bool { return true }, ActionSubmit},
}

func findPhaseRow(state *journal.Run) (index int) {
	for !phaseTable[index].condition(state, state.GetAttempt()) {
		index++
	}
	return index
}

func getPhase(state *journal.Run) phase { return phaseTable[findPhaseRow(state)].phase }

// Task is an action that is due.
type Task struct {
	Action Action
	Until  time.Time // the end of an ActionWait
}

// NextActions returns what must be done next for a run and its attempts at the time now, or nothing if the run is closed. It does no I/O.
func NextActions(state *journal.Run, now time.Time) []Task {
	row := phaseTable[findPhaseRow(state)]
	// A directory that is deleted while a killed job still writes can reappear without its owner mark, and would stay for ever.
	if until := state.Times.Finished.Add(output.KilledWriteDelay); row.phase == phaseFinal && wasKilled(state) && now.Before(until) {
		return []Task{{Action: ActionWait, Until: until}}
	} else if row.phase == phaseClosed {
		return nil
	}
	return []Task{{Action: row.action}}
}

func wasKilled(state *journal.Run) bool {
	attempt := state.GetAttempt()
	return (state.Stop != nil || attempt.Outcome == bundle.Killed) && (attempt.Job.IsSent() || attempt.Splitter.IsSent())
}
