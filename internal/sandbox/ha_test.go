package sandbox_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func runWordCountWithFailovers(t *testing.T, c *sandbox.Cluster) {
	var job sync.WaitGroup
	defer job.Wait()
	job.Go(func() { runWordCount(t, c) })
	waitUntil(t, "the job runs", func() bool {
		log, _ := os.ReadFile(c.GetLogPath(sandbox.Master))
		return strings.Contains(string(log), "from ACCEPTED to RUNNING")
	})
	for admin, failOver := range map[string]func(context.Context) (sandbox.Daemon, error){
		"haadmin": c.FailOverNameNode,
		"rmadmin": c.FailOverResourceManager,
	} {
		killed, err := failOver(t.Context())
		if err == nil {
			err = c.RestartDaemon(t.Context(), killed)
		}
		require.NoError(t, err)
		if state := sandboxtest.RunHadoop(t, c, admin, "-getServiceState", string(killed)); state != "standby\n" {
			t.Errorf("%s restarted in state %q", killed, state)
		}
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", description)
		}
	}
}
