package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// tutorialStepPattern matches an sh block and the text block, if any, that directly follows it with its output.
var tutorialStepPattern = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?")

// variableTextPattern matches what differs between runs and clusters: ids, times, durations, URLs,
// the Hadoop generation and Java line numbers.
var variableTextPattern = regexp.MustCompile(`\b(?:job|attempt)_\d\w+|\d\d:\d\d:\d\d|\b\d[\d.hm]*s\b|\w+://\S+|Hadoop .* at|\.java:\d+`)

// TestTutorial runs each sh block of docs/tutorial.md in order, and compares its standard output with the
// tutorial's. The test installs no package and has no systemd, so it substitutes these:
//   - "jobdrop run" for the systemctl step;
//   - the test's own user for sudo;
//   - temporary paths for the configuration, the drop and state_dir;
//   - the sandbox's cluster table and examples jar, and a unique Hadoop user for etl.
func TestTutorial(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t))
	configPath, workDir, binDir := filepath.Join(s.dir, "tutorial.toml"), t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(workDir, "examples.jar"), s.readExamplesJar(), 0o644)
	writeFile(t, filepath.Join(binDir, "sudo"), "#!/bin/sh\nexec \"$@\"\n", 0o755)
	require.NoError(t, os.Symlink(getBinaryPath(t), filepath.Join(binDir, "jobdrop")), os.Remove(s.dropDir))
	s.prepareCommand = func(cmd *exec.Cmd) { cmd.Args[len(cmd.Args)-1] = configPath }
	substitutions := strings.NewReplacer(
		"/etc/jobdrop/config.toml", configPath,
		"/srv/jobdrop/etl", s.dropDir,
		"/var/lib/jobdrop", s.stateDir,
		"[cluster.main]\nconf_dir = \"/etc/hadoop/conf\"\n", s.clusterTable,
		`"etl"`, strconv.Quote(s.user),
		"as etl", "as "+s.user,
	)

	tutorial := substitutions.Replace(readFile(t, "../docs/tutorial.md"))
	comparedCount := 0
	for _, step := range tutorialStepPattern.FindAllStringSubmatch(tutorial, -1) {
		script, expected := step[1], step[2]
		if script == "sudo systemctl enable --now jobdrop\n" {
			s.startDaemon()
			continue
		}
		ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
		cmd := exec.CommandContext(ctx, "bash", "-ec", script)
		cmd.Dir, cmd.WaitDelay = workDir, time.Second
		cmd.Env = []string{"PATH=" + binDir + ":/usr/bin:/bin", "JOBDROP_CONFIG=" + configPath, "USER=" + strconv.Itoa(os.Getuid())}
		actual, err := sandbox.RunCommand(cmd)
		cancel()
		require.NoError(t, err)
		if !compileExpectedOutput(expected).MatchString(normalizeOutput(actual)) {
			t.Fatalf("%s\nexpected output:\n%s\nactual output:\n%s", script, expected, actual)
		}
		if expected != "" {
			comparedCount++
		}
	}
	if expectedCount := strings.Count(tutorial, "```text\n"); comparedCount == 0 || comparedCount != expectedCount {
		t.Errorf("compared %d outputs, expected %d: each text block must directly follow an sh block", comparedCount, expectedCount)
	}
}

// normalizeOutput masks variable text and collapses the padding of columns, whose widths depend on it.
func normalizeOutput(output string) string {
	var normalized strings.Builder
	for line := range strings.Lines(variableTextPattern.ReplaceAllString(output, "MASKED")) {
		normalized.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return normalized.String()
}

// compileExpectedOutput returns a pattern for a whole normalized output. A line of "..." matches any number of lines.
func compileExpectedOutput(expected string) *regexp.Regexp {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(normalizeOutput(expected)), `\.\.\.`+"\n", `(?:.*\n)*`)
	return regexp.MustCompile(`\A` + pattern + `\z`)
}
