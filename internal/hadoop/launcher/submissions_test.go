package launcher

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

func TestSubmissionFileNameRoundTrip(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		expected := Submission{
			Index: rapid.IntMin(0).Draw(t, "index"),
			ID:    hadoop.JobID(rapid.StringMatching(`(job|application)_[0-9]{1,13}_[0-9]{4,6}`).Draw(t, "id")),
			User:  rapid.StringN(1, 20, -1).Draw(t, "user"),
			State: rapid.SampledFrom([]SubmissionState{Sending, Accepted, Refused}).Draw(t, "state"),
		}
		if actual, err := parseSubmission(hadoop.FileInfo{Path: "/work/" + expected.FormatFileName()}); err != nil || actual != expected {
			t.Fatalf("actual %+v and %v, expected %+v", actual, err, expected)
		}
	})
}

func FuzzSubmissionFileName(f *testing.F) {
	f.Add("0,job_1_0001,etl,sending")
	f.Add("99999999999999999999,application_1_0001,%zz,refused")
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := parseSubmission(hadoop.FileInfo{Path: name})
		if err != nil {
			return
		}
		if again, err := parseSubmission(hadoop.FileInfo{Path: parsed.FormatFileName()}); err != nil || again != parsed || parsed.User == "" {
			t.Errorf("%q gives %+v, whose file name gives %+v and %v", name, parsed, again, err)
		}
	})
}
