package yarn

import (
	"errors"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

func TestQueueRefusals(t *testing.T) {
	const prefix, suffix = "org.apache.hadoop.security.AccessControlException: ", "annot accept submission of application: application_1000_0007"
	for diagnostics, expectedReason := range map[string]string{
		prefix + "Queue root.a is STOPPED. C" + suffix:                                "queue root.a is stopped",
		prefix + "Queue root.a already has 500 applications, c" + suffix:              "queue root.a is full",
		prefix + "Queue root.a already has 50 applications from user etl c" + suffix:  "queue root.a is full",
		"Maximum system application limit reached,c" + suffix:                         "the cluster has reached yarn.scheduler.capacity.maximum-applications",
		"Application application_1000_0007 submitted by user etl to unknown queue: a": "",
		"User etl cannot submit applications to queue root.a":                         "",
	} {
		rm := fakeRM{"getApplicationReport": newReport(testToken, stateFailed, 0, 0, pb.New().String(10, diagnostics)...)}
		reason := ""
		if refusal, isDeferred := errors.AsType[*hadoop.QueueError](newFakeScheduler(t, rm, nil, nil).waitUntilAccepted(t.Context(), testRef)); isDeferred {
			reason = refusal.Reason
		}
		if reason != expectedReason {
			t.Errorf("%s: the reason is %q, expected %q", diagnostics, reason, expectedReason)
		}
		// A driver that has run can fail with the refusal of one of its jobs as its diagnostics.
		if admission := (application{state: stateFailed, attempt: 1, diagnostics: diagnostics}).getAdmission(); admission != hadoop.AdmissionDecided {
			t.Errorf("%s: an application that has started has the admission %d", diagnostics, admission)
		}
	}
}

func TestQueueProbe(t *testing.T) {
	const stopped, running = 1, 2
	newQueueInfo := func(state, completedCount int64) pb.Builder {
		return pb.New().Message(1, pb.New().Int(5, state).Message(10, pb.New().Int(4, completedCount)))
	}
	rm := fakeRM{"getQueueInfo": newQueueInfo(running, 3)}
	refusal := newFakeScheduler(t, rm, nil, nil).newQueueError(t.Context(), "Queue root.a already has 2 applications, cannot accept submission of application")
	for expected, info := range map[hadoop.QueueChange]pb.Builder{
		hadoop.QueueUnchanged: newQueueInfo(running, 3), hadoop.QueueMayAccept: newQueueInfo(running, 4), hadoop.QueueStopped: newQueueInfo(stopped, 4),
	} {
		rm["getQueueInfo"] = info
		if change := refusal.Probe(t.Context()); change != expected {
			t.Errorf("the probe returned %d, expected %d", change, expected)
		}
	}
}
