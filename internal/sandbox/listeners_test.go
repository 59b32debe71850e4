package sandbox_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

type listener struct {
	program string // the main class, with no package
	ip      string
	port    uint64
}

// watchListeners records the cluster's listening sockets until check is called, which must be after a job has run.
func watchListeners(t *testing.T, c *sandbox.Cluster) (check func()) {
	seen := map[listener]bool{}
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			found, err := findListeners(c.Dir)
			if err != nil {
				stopped <- err
				return
			}
			for _, l := range found {
				seen[l] = true
			}
			select {
			case <-time.After(250 * time.Millisecond):
			case <-stop:
				stopped <- nil
				return
			}
		}
	}()
	return func() {
		close(stop)
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		counts := map[string]int{}
		for l := range seen {
			counts[l.program]++
			if !net.ParseIP(l.ip).IsLoopback() {
				t.Errorf("%s listens on %s, port %d", l.program, l.ip, l.port)
			}
		}
		minPortCounts := map[string]int{"NodeManager": 4, "MRAppMaster": 3}
		if c.Kind == sandbox.JobTracker {
			minPortCounts = map[string]int{"TaskTracker": 2}
		}
		for program, expected := range minPortCounts {
			if counts[program] < expected {
				t.Errorf("found %d listening ports of %s, expected at least %d; all counts: %v", counts[program], program, expected, counts)
			}
		}
	}
}

var mainClass = regexp.MustCompile(`(?m)^org\.apache\.hadoop\.[\w.]+\.(\w+)$`)

// findListeners returns the listening TCP sockets of the processes whose working directory is under dir: a
// sandbox's daemons and tasks.
func findListeners(dir string) ([]listener, error) {
	const stateListen = 10
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	v4, err4 := proc.NetTCP()            //nolint:staticcheck // Deprecated in favour of netlink, which is faster but needs far more code.
	v6, err6 := proc.NetTCP6()           //nolint:staticcheck // Likewise.
	if errors.Is(err6, fs.ErrNotExist) { // a kernel with no IPv6
		err6 = nil
	}
	processes, err := proc.AllProcs()
	if err := errors.Join(err4, err6, err); err != nil {
		return nil, err
	}
	programByFile := map[string]string{} // by file descriptor target
	for _, process := range processes {
		// Errors are ignored, because a process may exit at any time or belong to another user.
		if cwd, _ := process.Cwd(); !strings.HasPrefix(cwd+"/", dir+"/") {
			continue
		}
		args, _ := process.CmdLine()
		program, _ := process.Comm()
		if match := mainClass.FindStringSubmatch(strings.Join(args, "\n")); match != nil {
			program = match[1]
		}
		files, _ := process.FileDescriptorTargets()
		for _, file := range files {
			programByFile[file] = program
		}
	}
	var found []listener
	for _, socket := range slices.Concat(v4, v6) {
		if program, inSandbox := programByFile[fmt.Sprintf("socket:[%d]", socket.Inode)]; inSandbox && socket.St == stateListen {
			found = append(found, listener{program, socket.LocalAddr.String(), socket.LocalPort})
		}
	}
	return found, nil
}
