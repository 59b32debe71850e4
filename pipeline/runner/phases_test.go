package runner

import (
	"slices"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
)

func TestNextActions(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	cancelled, changed := fault.New(fault.Cancelled, ""), fault.New(fault.BundleChanged, "")
	launch := func(phase journal.Phase) *journal.Launch { return &journal.Launch{Phase: phase} }
	succeeded := journal.Attempt{Job: launch(journal.Accepted), Outcome: bundle.Succeeded}
	swapping := succeeded
	swapping.Output.Swapping = true
	ended := func(state bundle.State, age time.Duration) journal.Status {
		return journal.Status{State: state, Times: bundle.Times{Finished: now.Add(-age)}}
	}
	for name, test := range map[string]struct {
		run      journal.Run
		attempt  journal.Attempt
		expected Task
	}{
		"new":                       {expected: Task{Action: ActionSubmit}},
		"staging":                   {journal.Run{}, journal.Attempt{Job: launch(journal.Staging)}, Task{Action: ActionSubmit}},
		"abandoned":                 {journal.Run{}, journal.Attempt{Job: launch(journal.Abandoned)}, Task{Action: ActionSubmit}},
		"only the splitter is sent": {journal.Run{}, journal.Attempt{Splitter: launch(journal.Accepted)}, Task{Action: ActionSubmit}},
		"stopped while staging":     {journal.Run{Stop: cancelled}, journal.Attempt{Job: launch(journal.Staging)}, Task{Action: ActionEndUnsent}},
		"sending":                   {journal.Run{}, journal.Attempt{Job: launch(journal.Sending)}, Task{Action: ActionConfirmSubmit}},
		"stopped while sending":     {journal.Run{Stop: cancelled}, journal.Attempt{Job: launch(journal.Sending)}, Task{Action: ActionConfirmSubmit}},
		"fenced":                    {journal.Run{}, journal.Attempt{Job: launch(journal.Fenced)}, Task{Action: ActionConfirmSubmit}},
		"accepted":                  {journal.Run{}, journal.Attempt{Job: launch(journal.Accepted)}, Task{Action: ActionTrack}},
		"stopped while running":     {journal.Run{Stop: cancelled}, journal.Attempt{Job: launch(journal.Accepted)}, Task{Action: ActionTrack}},
		"succeeded":                 {journal.Run{}, succeeded, Task{Action: ActionFinalize}},
		"cancelled after success":   {journal.Run{Stop: cancelled}, succeeded, Task{Action: ActionFinalize}},
		"provisional":               {journal.Run{Provisional: true}, succeeded, Task{Action: ActionVerifyUpload}},
		"provisional and rejected":  {journal.Run{Provisional: true}, journal.Attempt{Outcome: bundle.Rejected}, Task{Action: ActionFinalize}},
		"provisional and cancelled": {journal.Run{Provisional: true, Stop: cancelled}, succeeded, Task{Action: ActionRevoke}},
		"bundle changed":            {journal.Run{Stop: changed}, succeeded, Task{Action: ActionRevoke}},
		"changed during the swap":   {journal.Run{Stop: changed}, swapping, Task{Action: ActionFinalize}},
		"final":                     {journal.Run{Status: ended(bundle.Succeeded, 0)}, succeeded, Task{Action: ActionCleanUp}},
		"killed before its submit":  {journal.Run{Status: ended(bundle.Killed, 0), Stop: cancelled}, journal.Attempt{}, Task{Action: ActionCleanUp}},
		"killed a second ago": {
			journal.Run{Status: ended(bundle.Killed, time.Second), Stop: cancelled}, journal.Attempt{Job: launch(journal.Accepted)}, Task{ActionWait, now.Add(2 * time.Second)},
		},
		"killed long ago": {
			journal.Run{Status: ended(bundle.Killed, time.Minute), Stop: cancelled}, journal.Attempt{Job: launch(journal.Accepted)}, Task{Action: ActionCleanUp},
		},
	} {
		test.run.Steps = []journal.Step{{Attempts: []journal.Attempt{test.attempt}}}
		if actual := NextActions(&test.run, now); !slices.Equal(actual, []Task{test.expected}) {
			t.Errorf("%s: expected %v, actual %v", name, test.expected, actual)
		}
		if test.run.Closed = true; NextActions(&test.run, now) != nil {
			t.Errorf("%s: a closed run has an action", name)
		}
	}
}
