package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/daemon/daemontest"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type cliResult struct {
	code           exitCode
	stdout, stderr string
}

// assert checks the exit code, and that stdout or stderr contains each of parts. Consecutive whitespace counts as one
// space.
func (r cliResult) assert(t *testing.T, code exitCode, parts ...string) cliResult {
	t.Helper()
	text := strings.Join(strings.Fields(r.stdout+r.stderr), " ")
	if r.code != code {
		t.Errorf("exit code %d, expected %d:\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s%s", part, r.stdout, r.stderr)
		}
	}
	return r
}

func runCLI(t *testing.T, line string) cliResult {
	var stdout, stderr bytes.Buffer
	code := executeCommand(t.Context(), strings.Fields(line), &stdout, &stderr)
	return cliResult{code, stdout.String(), stderr.String()}
}

// setUpOfflineDir changes to a directory with one drop, an unreachable cluster and no daemon.
func setUpOfflineDir(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("JOBDROP_CONFIG", "config.toml")
	testfiles.Write(t, "drop/.keep", "")
	testfiles.Write(t, "config.toml", fmt.Sprintf("state_dir = 'state'\n[cluster.main]\nfs = 'hdfs://%s'\njobtracker = '%[1]s'\n[[drop]]\ndir = 'drop'\nuser = 'etl'\n", daemontest.ReserveAddress(t)))
}

func TestUsage(t *testing.T) {
	setUpOfflineDir(t)
	runCLI(t, "--help").assert(t, exitOK, "submit", "doctor", "Exit codes:")
	runCLI(t, "version --json").assert(t, exitOK, `"platform": "linux/`)
	runCLI(t, "man").assert(t, exitOK, ".TH JOBDROP 1", ".SS jobdrop service install", `\-\-wait`)
	runCLI(t, "completion bash").assert(t, exitOK, "__start_jobdrop")
	runCLI(t, "run --validate").assert(t, exitOK)
	for line, expected := range map[string]string{
		"statsu": "Did you mean this? status", "status --colour": "see jobdrop status --help", "check": "accepts 1 arg",
		"service": "give install", "service restart": "unknown command", "status --state done": `"done" is not a state`,
		"run -c none.toml": "none.toml is not there", "doctor --json -c none.toml": `"code": "bad_config"`,
		"check --drop /elsewhere x": "has no drop /elsewhere", "submit --drop none x": "cannot be opened", "submit --drop config.toml x": "not a directory",
		"submit -c none.toml x": "name the drop directory with --drop", "cancel ../x": "is not a valid bundle name",
	} {
		runCLI(t, line).assert(t, exitUsage, expected)
	}
}

func TestDoctorNamesEachFaultAndItsFix(t *testing.T) {
	setUpOfflineDir(t)
	text, _ := os.ReadFile("config.toml")
	testfiles.Write(t, "config.toml", string(text)+"libraries = ['nolib', 'one.jar', 'linked']\n[[drop]]\ndir = 'missing'\nuser = 'etl'\n")
	testfiles.Write(t, "one.jar", "")
	testfiles.Write(t, "lib/a.jar", "")
	require.NoError(t, os.Symlink("lib", "linked"))
	runCLI(t, "doctor").assert(t, exitFailed, "one.jar, jars: 1", "linked, jars: 1", "ok write receipts can be written", "FAIL libraries", "FAIL folder", "fix: create it with: install -d",
		"FAIL connect", "fix: check that the cluster is up")
	runCLI(t, "doctor --json").assert(t, exitFailed, `"ok": false`, `"check": "connect", "status": "fault"`)
	runCLI(t, "run --validate").assert(t, exitOK) // a missing drop directory does not stop the others
	if tempFiles, _ := filepath.Glob("drop/.jobdrop*"); len(tempFiles) > 0 {
		t.Errorf("doctor left %v", tempFiles)
	}
	if _, err := os.Stat("state"); err == nil {
		t.Error("doctor created the state directory")
	}
}

func TestStatus(t *testing.T) {
	setUpOfflineDir(t)
	runCLI(t, "status").assert(t, exitOK, "No runs.")
	runCLI(t, "status --json").assert(t, exitOK, `"runs": []`)

	j := require.Value(journal.Open(t.Context(), "state"))(t)
	defer j.Close()
	drop, _ := filepath.Abs("drop")
	taken := time.Now()
	for _, receipt := range []bundle.Receipt{
		{Name: "old", State: bundle.Failed, Error: fault.New(fault.JobFailed, "a map failed").WithHint("fix the mapper"), Failure: &bundle.Failure{Stderr: "boom\x1b[2J"}},
		{Name: "evil\x1b[2J\n", State: bundle.Running, Progress: &bundle.Progress{Map: 0.5}},
	} {
		receipt.Times = bundle.Times{Taken: taken, Finished: taken.Add(90 * time.Second)}
		run := journaltest.NewRun(drop, receipt)
		run.Timeline = []journal.Event{{At: taken, Description: "taken"}, {At: taken.Add(time.Second), Description: "submitted"}}
		require.NoError(t, j.CreateRun(t.Context(), run, &journal.Bundle{Drop: drop, Name: receipt.Name}))
	}
	runCLI(t, "status").assert(t, exitOK, `/drop evil\x1b[2J\n running`, "map 50%, reduce 0% 1 "+drop+" old failed", "1m30s - job_failed")
	runCLI(t, "status old").assert(t, exitOK, "a map failed (job_failed) Fix fix the mapper", `boom\x1b[2J`, "+1.000s submitted")
	runCLI(t, "status other").assert(t, exitFailed, "no run of other")
	for _, line := range []string{"status --json --state running", "status --json -n 1 --drop drop"} {
		if out := runCLI(t, line).assert(t, exitOK, `"run": 2`).stdout; strings.Contains(out, "old") {
			t.Errorf("%s did not filter out the run named old:\n%s", line, out)
		}
	}
}

func TestSubmitAndCancelNeedNoConfiguration(t *testing.T) {
	setUpOfflineDir(t)
	t.Setenv("JOBDROP_CONFIG", "none.toml")
	testfiles.Write(t, "wc/job.toml", "main = 'M'")
	testfiles.Write(t, "bad.job.toml", "maper = 'M'")
	runCLI(t, "submit --drop drop --json wc").assert(t, exitOK, `"name": "wc"`, `drop/wc.job.zip"`)
	runCLI(t, "submit --drop drop wc").assert(t, exitRejected, "has not taken yet")
	runCLI(t, "submit --drop drop --name other --wait --timeout 20ms wc").assert(t, exitUnknown, "timed out after 20ms")
	runCLI(t, "submit --drop drop bad.job.toml").assert(t, exitRejected, "did you mean mapper?")
	runCLI(t, "submit --drop drop drop/wc.job.zip").assert(t, exitRejected, "in the drop already")

	runCLI(t, "cancel --drop drop other").assert(t, exitOK, "Requested cancellation of other")
	runCLI(t, "cancel --drop drop absent").assert(t, exitFailed, "absent has no receipt")
	require.NoError(t, syscall.Mkfifo("drop/pipe.receipt.json", 0o644))
	runCLI(t, "cancel --drop drop pipe").assert(t, exitFailed, "pipe has no receipt")
	testfiles.Write(t, "drop/wc.receipt.json", `{"state": "succeeded"}`)
	runCLI(t, "cancel --drop drop wc").assert(t, exitFailed, "its state is succeeded")
	testfiles.Write(t, "drop/wc.receipt.json", `{"state": "running"}`)
	runCLI(t, "cancel --drop drop wc").assert(t, exitOK)
	if _, err := os.Stat("drop/wc.cancel"); err != nil {
		t.Error(err)
	}
	runCLI(t, "cancel --drop drop --timeout 20ms wc").assert(t, exitUnknown, "timed out after 20ms")
}

// callbackWriter simulates the daemon: it runs when the command prints a progress line.
type callbackWriter func()

func (callback callbackWriter) Write(p []byte) (int, error) {
	callback()
	return len(p), nil
}

func TestCancelFollowsAWaitingBundleIntoItsRun(t *testing.T) {
	setUpOfflineDir(t)
	testfiles.Write(t, "drop/wc.receipt.json", `{"state": "waiting"}`)
	var stdout bytes.Buffer
	code := executeCommand(t.Context(), strings.Fields("cancel --timeout 1m wc"), &stdout, callbackWriter(func() {
		testfiles.Write(t, "drop/wc.receipt.json", `{"name": "wc", "state": "killed", "run": 4, "error": {"code": "cancelled"}}`)
		testfiles.Write(t, "drop/wc.failed", "")
	}))
	cliResult{code: code, stdout: stdout.String()}.assert(t, exitOK, "wc: killed")
}

func TestCheckRejectsMissingPath(t *testing.T) {
	setUpOfflineDir(t)
	runCLI(t, "check --json none.job.toml").assert(t, exitRejected, `"code": "missing_file"`, "none.job.toml: no such file")
}
