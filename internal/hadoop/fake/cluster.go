// Package fake is an in-memory Hadoop cluster for unit tests. Its file system and
// scheduler pass the suites in package contract, and any of their calls can be made
// to fail, be delayed or block. It does no I/O, so it works under testing/synctest.
package fake

import (
	"context"
	"io/fs"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	// Authority names the file system. The .invalid domain never resolves.
	Authority = "fake.invalid:8020"
	// URI qualifies the paths of the file system.
	URI = "hdfs://" + Authority
	// Superuser is exempt from permission checks.
	Superuser = "hdfs"
)

// Cluster is the state of one NameNode and one scheduler master.
type Cluster struct {
	generation hadoop.Generation
	executors  sync.WaitGroup // one goroutine per unfinished job

	mu          sync.Mutex // guards the fields below and every inode, Job and Injection
	root        *inode
	lastMtime   time.Time
	master      master
	history     []*Job // every job that was accepted, oldest first
	submitCount map[string]int
	program     Program
	driverSlots int
	injections  []*Injection
}

// NewCluster returns a cluster with a world-writable /tmp and /user, whose jobs succeed without output.
func NewCluster(generation hadoop.Generation) *Cluster {
	c := &Cluster{generation: generation, submitCount: map[string]int{}, driverSlots: 4}
	c.program = func(context.Context, *Job) error { return nil }
	c.root = c.newInode(Superuser, fs.ModeDir|0o755)
	for _, name := range []string{"tmp", "user"} {
		c.root.children[name] = c.newInode(Superuser, fs.ModeDir|0o777)
	}
	c.master = newMaster(1)
	return c
}

// Connect returns a new connection as user, to which injected faults apply.
func (c *Cluster) Connect(ctx context.Context, user string) (*hadoop.Cluster, error) {
	client := &client{cluster: c, user: user, injectable: true}
	if err := client.invoke(ctx, Call{Method: "Connect"}, func() error { return nil }); err != nil {
		return nil, err
	}
	site := conf.New()
	site.Set("fs.defaultFS", URI)
	site.Set("user.name", user)
	if c.generation != hadoop.Hadoop1 {
		site.Set("mapreduce.framework.name", "yarn")
	}
	return &hadoop.Cluster{FS: &FileSystem{client}, Scheduler: &Scheduler{client}, User: user, Generation: c.generation, Site: site}, nil
}

// NewFileSystem returns a client for test setup and assertions, to which no injected fault applies.
func (c *Cluster) NewFileSystem(user string) *FileSystem {
	return &FileSystem{&client{cluster: c, user: user}}
}

// Close kills all jobs and waits for their programs to return.
func (c *Cluster) Close() {
	for _, job := range c.ListJobs() {
		job.Kill()
	}
	c.executors.Wait()
}

// client is one user's connection.
type client struct {
	cluster    *Cluster
	user       string
	injectable bool
}

// Close implements hadoop.FileSystem and hadoop.Scheduler. A client holds no resources.
func (*client) Close() error { return nil }
