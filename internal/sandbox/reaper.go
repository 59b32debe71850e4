package sandbox

import (
	"crypto/rand"
	"os/exec"
	"sync"
	"syscall"
)

const markerVariable = "JOBDROP_SANDBOX_MARK"

// reaperScript waits for EOF on standard input, then removes the ready file ($2) and kills every process that has
// the marker ($1) in its environment.
const reaperScript = `
trap '' HUP INT TERM
read -r
rm -f "$2"
while marked=$(grep -lszxF "$1" /proc/[0-9]*/environ); [[ $marked ]]; do
	kill -KILL ${marked//[^0-9$'\n']/} 2>/dev/null
	sleep 0.02
done
`

// A reaper kills a cluster's processes when this process exits, even by SIGKILL. Process groups and parent-death
// signals would miss the tasks, which Hadoop starts in separate sessions.
type reaper struct {
	marker        string       // NAME=value, unique to the cluster, for the environment of all its processes
	killProcesses func() error // kills them immediately
}

func startReaper(readyPath string) (*reaper, error) {
	marker := markerVariable + "=" + rand.Text()
	cmd := exec.Command("bash", "-c", reaperScript, "sandbox-reaper", marker, readyPath) //nolint:noctx // It must outlive every context.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &reaper{marker: marker, killProcesses: sync.OnceValue(func() error {
		stdin.Close()
		return cmd.Wait()
	})}, nil
}
