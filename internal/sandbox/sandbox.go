// Package sandbox runs real Hadoop, from its Maven artifacts, as ordinary
// daemons on free loopback ports. The demo, the tests and the benchmarks use it.
//
// A sandbox lives in one directory:
//
//	conf/          the site files, as on a cluster's gateway host
//	hadoop         Hadoop's own client: fs, jar, job, classpath, or a class name
//	examples.jar   Hadoop's example programs
//	jobdrop.toml   the [cluster.main] table for this cluster
//	keytabs/       NAME.keytab for each principal, if the cluster is secure
//	logs/          a file per daemon, and the tasks' logs in userlogs/
//	ready          written last, removed when the cluster stops
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// Kind is a type of cluster.
type Kind string

// The kinds of cluster.
const (
	JobTracker Kind = "jobtracker"
	YARN       Kind = "yarn"
	SecureYARN Kind = "yarn-secure"
)

// Options modify the default cluster, which is one node with every daemon.
type Options struct {
	DataNodes int               // 0 means 1; dfs.replication stays 1 unless Site sets it
	NoWorkers bool              // no TaskTracker or NodeManager: jobs are accepted and never run
	HDFSOnly  bool              // no scheduler at all
	StockJVM  bool              // the daemons use the JVM's default JIT compilers and collector, as in production: slower to start, then faster
	JavaHome  string            // the JDK of the daemons, tasks and clients; default: $JAVA_HOME, else that of javac on PATH
	Site      map[string]string // added to the site files, overriding the sandbox's own values

	// For both kinds of YARN:
	HA      bool   // two NameNodes and two ResourceManagers, with manual failover
	Version string // a Hadoop 2 or 3 release in place of 3.5.0; releases before 3.5 need an older JavaHome

	// For SecureYARN:
	TicketLifetime         time.Duration // of users' tickets, renewable to three times as long; 0 means a day
	RPCProtection          string        // authentication (the default), integrity or privacy
	DataTransferProtection string        // likewise
}

// Cluster is a running sandbox. It is safe for concurrent use.
type Cluster struct {
	Kind    Kind
	Version string // Hadoop's, such as "1.2.1"
	Dir     string
	ConfDir string
	User    string // HDFS's superuser; any other name may submit jobs and write under /tmp and /user

	FS        string   // "hdfs://localhost:port", or "hdfs://sandbox" with HA
	NameNodes []string // host:port of each NameNode's RPC
	Scheduler string   // host:port of the JobTracker's or the (first) ResourceManager's client RPC
	Krb5Conf  string   // SecureYARN only

	ExamplesJar  string // not on the cluster's classpath
	StreamingJar string // not on the cluster's classpath
	Classpath    string // Hadoop's jars and ConfDir, for java -cp
	JavaHome     string
	JavaVersion  int
	JavaFlags    []string // JVM flags that shorten the startup of a JVM on Classpath

	owner *ownerState // nil after Attach
}

// ownerState is the state that only the process that started the cluster has.
type ownerState struct {
	options Options
	dist    *distribution
	lock    *os.File
	ports   portAllocator
	reaper  *reaper
	site    properties
	daemons []*daemon

	nameNodes, masters *haPair // with HA
}

const (
	readyFile       = "ready"
	descriptionFile = "sandbox.json"
	startTimeout    = 10 * time.Minute
)

// Start starts a new cluster in dir and returns when it accepts jobs. dir must be absent, empty, or the directory
// of a stopped sandbox, whose data is discarded. The cluster runs until Close is called or this process exits.
func Start(ctx context.Context, kind Kind, dir string, options Options) (*Cluster, error) {
	dist, err := installDistribution(ctx, kind, options)
	if err != nil {
		return nil, err
	}
	return startCluster(ctx, kind, dir, options, dist)
}

func startCluster(ctx context.Context, kind Kind, dir string, options Options, dist *distribution) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	currentUser, err := user.Current()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	reaper, err := startReaper(filepath.Join(dir, readyFile))
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	c := &Cluster{
		Kind: kind, Version: dist.version, Dir: dir, ConfDir: filepath.Join(dir, "conf"), User: currentUser.Username,
		ExamplesJar: filepath.Join(dir, "examples.jar"), StreamingJar: dist.findToolJar(streamingJar),
		JavaHome: dist.java.home, JavaVersion: dist.java.version, JavaFlags: dist.getJavaFlags(),
		owner: &ownerState{options: options, dist: dist, lock: lock, reaper: reaper},
	}
	c.Classpath = dist.getClasspath() + ":" + c.ConfDir
	if err := c.startServices(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s sandbox: %w", kind, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) startServices(ctx context.Context) error {
	if c.Kind == JobTracker {
		c.configureHadoop1()
	} else {
		c.configureYARN()
	}
	if c.Kind == SecureYARN {
		c.configureKerberos()
	}
	if err := errors.Join(c.owner.ports.err, c.writeFiles()); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{c.startKDC, c.startHDFS, c.startScheduler} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	description, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	if err := writeFile(c.joinPath(descriptionFile), string(description), 0o644); err != nil {
		return err
	}
	return writeFile(c.joinPath(readyFile), "", 0o644)
}

func (c *Cluster) startScheduler(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.makeSharedDirs(groupCtx) })
	group.Go(func() error {
		if err := c.startDaemons(groupCtx, roleMaster); err != nil {
			return err
		}
		return c.promoteActive(groupCtx, c.owner.masters)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return c.startDaemons(ctx, roleWorker)
}

// Attach returns the cluster that another process runs in dir. Its daemons
// cannot be stopped through the result.
func Attach(ctx context.Context, dir string) (*Cluster, error) {
	if _, err := os.Stat(filepath.Join(dir, readyFile)); err != nil {
		return nil, fmt.Errorf("no sandbox is ready: %w", err)
	}
	description, err := os.ReadFile(filepath.Join(dir, descriptionFile))
	if err != nil {
		return nil, err
	}
	c := new(Cluster)
	if err := json.Unmarshal(description, c); err != nil {
		return nil, fmt.Errorf("read %s: %w", descriptionFile, err)
	}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	for _, address := range c.NameNodes {
		if conn, err := dialer.DialContext(ctx, "tcp", address); err == nil {
			return c, conn.Close()
		}
	}
	return nil, fmt.Errorf("the sandbox in %s is not running: no NameNode accepts connections", dir)
}

// Close kills every process of the cluster, including tasks, and keeps its files. It does nothing after Attach.
func (c *Cluster) Close() error {
	if c.owner == nil {
		return nil
	}
	defer c.owner.lock.Close()
	defer c.owner.ports.releaseLocks()
	return c.owner.reaper.killProcesses()
}

func (c *Cluster) joinPath(elements ...string) string {
	return filepath.Join(append([]string{c.Dir}, elements...)...)
}
