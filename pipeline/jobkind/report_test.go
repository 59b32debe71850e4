package jobkind

import (
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

func TestFindRootCause(t *testing.T) {
	for trace, expected := range map[string]string{
		"Error: java.io.IOException: outer\n\tat A.b(A.java:1)\nCaused by: X: middle\n\tat C.d(C.java:2)\nCaused by: Y: inner\n\t... 3 more\n": "Y: inner",
		"java.lang.Error: two\r\nlines\r\n\tat A.b(A.java:1)\r\n\r\nContainer killed.":                                                         "java.lang.Error: two lines",
		"Task timed out after 600 secs": "Task timed out after 600 secs",
		"":                              "diagnostics of the job",
	} {
		if actual := findRootCause(hadoop.Status{Diagnostics: "diagnostics of the job"}, hadoop.Report{Failure: &hadoop.TaskFailure{Diagnostics: trace}}); actual != expected {
			t.Errorf("the cause of %q is %q, expected %q", trace, actual, expected)
		}
	}
}
