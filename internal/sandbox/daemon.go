package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Daemon names one process of a cluster. Its log is logs/NAME.log.
type Daemon string

// The daemons of a cluster, besides its DataNodes.
const (
	NameNode Daemon = "namenode"
	Master   Daemon = "master" // the JobTracker or the ResourceManager
	Worker   Daemon = "worker" // the TaskTracker or the NodeManager

	HistoryServer Daemon = "history"   // with YARN
	NameNode2     Daemon = "namenode2" // with HA
	Master2       Daemon = "master2"   // with HA
	KDC           Daemon = "kdc"       // with SecureYARN
)

// DataNode names the nth DataNode, from 1.
func DataNode(n int) Daemon { return Daemon(fmt.Sprint("datanode", n)) }

// role groups the daemons that start together.
type role int

const (
	roleKDC role = iota
	roleNameNode
	roleDataNode
	roleMaster
	roleWorker
)

type daemon struct {
	name      Daemon
	role      role
	class     string
	readyLine string     // logged once it is serving
	overrides properties // if not nil, the daemon has its own site files

	mu      sync.Mutex // held during a start or a stop
	process *os.Process
	exited  chan struct{}
}

// StopDaemon sends SIGTERM to daemon name and waits until it has exited.
func (c *Cluster) StopDaemon(ctx context.Context, name Daemon) error {
	return c.signalDaemon(ctx, name, syscall.SIGTERM)
}

// KillDaemon sends SIGKILL to daemon name and waits until it has exited. A worker's tasks keep running.
func (c *Cluster) KillDaemon(ctx context.Context, name Daemon) error {
	return c.signalDaemon(ctx, name, syscall.SIGKILL)
}

// RestartDaemon kills daemon name if it is running, starts it with the same ports and data, and waits until it is
// serving. The other daemons may reconnect slightly later.
func (c *Cluster) RestartDaemon(ctx context.Context, name Daemon) error {
	if err := c.KillDaemon(ctx, name); err != nil {
		return err
	}
	return c.startDaemon(ctx, c.findDaemon(name))
}

// GetLogPath returns the path of the log of daemon name, which is appended to across restarts.
func (c *Cluster) GetLogPath(name Daemon) string { return c.joinPath("logs", string(name)+".log") }

func (c *Cluster) findDaemon(name Daemon) *daemon {
	if c.owner != nil {
		for _, d := range c.owner.daemons {
			if d.name == name {
				return d
			}
		}
	}
	return nil
}

func (c *Cluster) signalDaemon(ctx context.Context, name Daemon, signal os.Signal) error {
	d := c.findDaemon(name)
	if d == nil {
		return fmt.Errorf("this process started no %s in %s", name, c.Dir)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-d.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stop %s: %w", name, ctx.Err())
	}
}

func (c *Cluster) startDaemons(ctx context.Context, roles ...role) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range c.owner.daemons {
		if slices.Contains(roles, d.role) {
			group.Go(func() error { return c.startDaemon(ctx, d) })
		}
	}
	return group.Wait()
}

func (c *Cluster) startDaemon(ctx context.Context, d *daemon) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	log, err := os.OpenFile(c.GetLogPath(d.name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	offset, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := c.newDaemonCommand(context.WithoutCancel(ctx), d)
	cmd.Stdout, cmd.Stderr = log, log
	// A separate process group, so that Ctrl-C reaches only the process that owns the cluster.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log is more informative than the exit status
		close(exited)
	}()
	return d.waitUntilReady(ctx, io.NewSectionReader(log, offset, 1<<62))
}

// waitUntilReady polls log for d.readyLine. Unlike the web UI, the log needs no authentication and is similar in
// every version.
func (d *daemon) waitUntilReady(ctx context.Context, log io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var seen bytes.Buffer
	for {
		var failure error
		select {
		case <-time.After(50 * time.Millisecond):
		case <-d.exited:
			failure = errors.New("it exited")
		case <-ctx.Done():
			failure = ctx.Err()
		}
		if _, err := seen.ReadFrom(log); err != nil {
			return err
		}
		if failure != nil {
			return fmt.Errorf("start %s: %w; its log ends:\n%s", d.name, failure, truncateToTail(seen.Bytes()))
		}
		if bytes.Contains(seen.Bytes(), []byte(d.readyLine)) {
			return nil
		}
	}
}

// runToCompletion runs the main class of d with args until it exits, for example to format a NameNode.
func (c *Cluster) runToCompletion(ctx context.Context, d *daemon, args ...string) error {
	_, err := RunCommand(c.newDaemonCommand(ctx, d, args...))
	return err
}

func (c *Cluster) newDaemonCommand(ctx context.Context, d *daemon, args ...string) *exec.Cmd {
	if d.role == roleKDC {
		return c.newKerberosCommand(ctx, "krb5kdc", "-n")
	}
	dist, jvmFlags := c.owner.dist, append([]string{"-Xmx1g"}, c.JavaFlags...)
	if c.owner.options.StockJVM {
		jvmFlags = []string{"-Xmx4g"} // a master with no workers retains every job
	}
	cmd := c.newCommand(ctx, dist.java.getToolPath("java"), slices.Concat(jvmFlags, c.getKerberosFlags(), dist.java.getModuleFlags(), []string{
		"-Djava.net.preferIPv4Stack=true",
		"-Djava.io.tmpdir=" + c.joinPath("data", "tmp"),
		"-Dhadoop.log.dir=" + c.joinPath("logs"),
		"-Dyarn.log.dir=" + c.joinPath("logs"),
		"-Dlog4j.configuration=file:" + c.joinPath("conf", "log4j.properties"),
		"-cp", dist.getClasspath() + ":" + c.getConfDir(d) + ":" + c.joinPath("data", "web"),
		d.class,
	}, args)...)
	cmd.Dir = c.joinPath("data")
	cmd.Env = append(cmd.Env, c.getContainerEnv()...)
	return cmd
}

func (c *Cluster) getConfDir(d *daemon) string {
	if d.overrides == nil {
		return c.ConfDir
	}
	return c.joinPath("data", "conf-"+string(d.name))
}
