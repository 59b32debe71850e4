package sandbox

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
)

// The owner is this test, run in a second process. Its simulated task starts a new session, and keeps standard
// output open until it exits.
func TestTasksEndWhenTheOwnerIsKilled(t *testing.T) {
	if ready := os.Getenv("SANDBOX_TEST_READY_FILE"); ready != "" {
		r := require.Value(startReaper(ready))(t)
		task := exec.CommandContext(t.Context(), "setsid", "sh", "-c", "echo started; exec sleep 60")
		task.Env, task.Stdout = append(os.Environ(), r.marker), os.Stdout
		t.Fatal(task.Run(), r.killProcesses())
	}
	ready := filepath.Join(t.TempDir(), readyFile)
	require.NoError(t, writeFile(ready, "", 0o644))
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env, owner.Stdout = append(os.Environ(), "SANDBOX_TEST_READY_FILE="+ready), input
	require.NoError(t, owner.Start())
	input.Close()
	require.NoError(t, output.SetDeadline(time.Now().Add(30*time.Second)))
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatalf("the task printed %q: %v", line, err)
	}
	require.NoError(t, owner.Process.Kill())
	_ = owner.Wait() // returns the kill signal as an error
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the task outlived its owner: %v", err)
	}
	if _, err := os.Stat(ready); err == nil {
		t.Error("the ready file outlived the cluster")
	}
}

func TestLockDirectoryPreservesOtherFiles(t *testing.T) {
	dir := t.TempDir()
	userFile := filepath.Join(dir, "data", "thesis")
	require.NoError(t, writeFile(userFile, "text", 0o644))
	if _, err := lockDirectory(dir); err == nil || !strings.Contains(err.Error(), "neither empty nor") {
		t.Errorf("claim: %v, expected an error", err)
	}
	if _, err := os.Stat(userFile); err != nil {
		t.Error(err)
	}
}

func TestBuildOnceBuildsOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "entry")
	var builds atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			err := buildOnce(t.Context(), path, func(_, result string) error {
				builds.Add(1)
				return writeFile(result, "whole", 0o644)
			})
			if text, _ := os.ReadFile(path); err != nil || string(text) != "whole" {
				t.Errorf("read %q after buildOnce: %v", text, err)
			}
		})
	}
	callers.Wait()
	if builds.Load() != 1 {
		t.Errorf("built %d times", builds.Load())
	}
}
