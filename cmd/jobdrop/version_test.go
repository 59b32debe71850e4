package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
)

// The linker ignores -X for a variable that does not exist, so renaming version would fail no build.
func TestMakeBuildSetsTheVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the binary")
	}
	const expectedVersion = "9.8.7+linker"
	dryRun := exec.CommandContext(t.Context(), "make", "--dry-run", "--no-print-directory", "build", "VERSION="+expectedVersion)
	dryRun.Dir = "../.."
	recipe := string(require.Value(dryRun.Output())(t))
	match := regexp.MustCompile(`-ldflags '([^']*)'`).FindStringSubmatch(recipe)
	if match == nil {
		t.Fatalf("make build passes no -ldflags: %s", recipe)
	}
	output := require.Value(exec.CommandContext(t.Context(), "go", "run", "-ldflags", match[1], ".", "version").Output())(t)
	if !strings.HasPrefix(string(output), "jobdrop "+expectedVersion+" (") {
		t.Errorf("jobdrop version printed %q, expected version %s", output, expectedVersion)
	}
}
