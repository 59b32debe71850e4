package main

import (
	"os"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestCancelWaitReturnsOnlyAfterTheFlag(t *testing.T) {
	setUpOfflineDir(t)
	for flag, expectedCode := range map[string]exitCode{"wc.succeeded": exitUnknown, "wc.failed": exitOK} {
		testfiles.Write(t, "drop/wc.receipt.json", `{"state": "running", "run": 4}`)
		var stdout strings.Builder
		code := executeCommand(t.Context(), strings.Fields("cancel --timeout 200ms wc"), &stdout, callbackWriter(func() {
			// A cancel that also ends a newer request gives a receipt with no run.
			testfiles.Write(t, "drop/wc.receipt.json", `{"name": "wc", "state": "killed", "error": {"code": "cancelled"}}`)
			testfiles.Write(t, "drop/"+flag, "")
		}))
		if err := os.Remove("drop/" + flag); err != nil || code != expectedCode {
			t.Errorf("with %s the exit code is %d, expected %d (%v)", flag, code, expectedCode, err)
		}
	}
}
