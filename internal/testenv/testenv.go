// Package testenv checks what a test requires of the machine. An unmet requirement fails the test,
// except in `make test` by a user other than root, who cannot meet it: there JOBDROP_OMITTED_TESTS
// names a file, to which the test is appended before it is skipped.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// RequireRoot ends the test unless the process is root.
func RequireRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		omitTest(t, "needs root")
	}
}

// RequireProgram returns the path of a program on PATH or in /usr/sbin, or ends the test.
func RequireProgram(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	omitTest(t, "needs "+name+", which .ci/packages installs when root runs it")
	return ""
}

func omitTest(t testing.TB, reason string) {
	t.Helper()
	listPath := os.Getenv("JOBDROP_OMITTED_TESTS")
	if listPath == "" {
		t.Fatal("this test " + reason)
	}
	list, err := os.OpenFile(listPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer list.Close()
	if _, err := fmt.Fprintf(list, "  %s: %s\n", t.Name(), reason); err != nil {
		t.Fatal(err)
	}
	t.Skip(reason)
}
