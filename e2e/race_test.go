package e2e_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// The short tests run the pipeline under the race detector; this adds the real protocol clients.
func TestBurstUnderRaceDetector(t *testing.T) {
	t.Parallel()
	jobTracker := sandboxtest.GetSharedCluster(t, sandbox.JobTracker)
	raceBinary := filepath.Join(t.TempDir(), "jobdrop")
	require.Value(sandbox.RunCommand(exec.CommandContext(t.Context(), "go", "build", "-race", "-o", raceBinary, "../cmd/jobdrop")))(t)

	// A job with no splits starts no JVM on a JobTracker, but an ApplicationMaster on YARN.
	for cluster, bundleCount := range map[*sandbox.Cluster]int{jobTracker: 60, sandboxtest.GetSharedCluster(t, sandbox.YARN): 4} {
		s := newTestService(t, cluster, "max_running = 20")
		s.prepareCommand = func(cmd *exec.Cmd) { cmd.Path = raceBinary }
		archives, names := files{"full.job.zip": s.buildAllStepsArchive("full", "a line")}, []string{"full"}
		for i := range bundleCount {
			name := fmt.Sprintf("burst-%02d", i)
			archives[name+".job.zip"], names = s.buildNoSplitArchive(name), append(names, name)
		}
		s.startDaemon().sendFiles(archives)
		s.assertEachRanOnce(names...)
		s.assertOutputAndFetchedText("full", "a line")
		if _, report, found := strings.Cut(s.readLog(), "WARNING: DATA RACE"); found {
			t.Fatalf("data race in the daemon on %s:%s", cluster.Kind, report)
		}
		s.stopDaemon() // the exit code is 66 after a race
	}
}
