// Package settings has the types and limits that all packages of the pipeline share.
package settings

import (
	"context"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/store"
)

// Defaults of a drop.
const (
	DefaultSettle     = 2 * time.Second
	DefaultMaxRunning = 1000
	DefaultGiveUp     = 10 * time.Minute
)

// Limits that hold for every drop.
const (
	MaxBacklog    = 20_000 // unfinished runs of one drop
	MaxFetchFiles = 20_000
	MaxFetchBytes = 4 << 30
	MaxNameBytes  = 255 - len(bundle.ReceiptSuffix)
)

// Cluster is the address and the properties of a drop's cluster.
type Cluster struct {
	Name string
	connect.Settings
	StreamingJar string // a local path or an hdfs: URI
	JavaVersion  int    // 0 if not known

	// Connector replaces connect.Open if it is set. Tests use it to supply a fake cluster.
	Connector Connector
}

// Connector opens connections to one cluster.
type Connector interface {
	Connect(ctx context.Context, user string) (*hadoop.Cluster, error)
}

// Connect opens a connection to the cluster as user.
func (c Cluster) Connect(ctx context.Context, user string) (*hadoop.Cluster, error) {
	if c.Connector != nil {
		return c.Connector.Connect(ctx, user)
	}
	return connect.Open(ctx, c.Settings, user)
}

// Drop is one drop directory and the rules for its bundles. The pipeline applies no defaults to it.
type Drop struct {
	Dir          string // absolute and clean
	User         string
	Cluster      Cluster
	Queue        string
	Conf         *conf.Conf
	Libraries    []string
	Settle       time.Duration
	GiveUp       time.Duration // how long an unchanged bundle may wait for files
	RequireReady bool
	MaxRunning   int
	Cache        bool
	Keep         time.Duration // 0 keeps bundles for ever

	// DisableFileEvents leaves all changes to rescans. Tests set it under
	// testing/synctest, whose clock stops while a goroutine reads from inotify.
	DisableFileEvents bool
}

// GetResolveOptions returns the context in which the descriptor of a bundle name is resolved.
func (d *Drop) GetResolveOptions(name string, logicalTime time.Time, site *conf.Conf) bundle.ResolveOptions {
	return bundle.ResolveOptions{Name: name, LogicalTime: logicalTime, User: d.User, Queue: d.Queue, Site: site, DropConf: d.Conf}
}

// Step names a timed part of a run.
type Step string

// Staging and splitting overlap.
const (
	StepAdmit  Step = "admit"
	StepCheck  Step = "check"
	StepSplit  Step = "split"
	StepStage  Step = "stage"
	StepSubmit Step = "submit"
	StepReport Step = "report"
)

// Observer receives the events that metrics count. Its methods are called concurrently and must not block.
type Observer interface {
	ObserveStep(drop string, step Step, duration time.Duration)
	ObserveLibrary(drop string, isCached bool)
	ObserveRunEnd(drop string, state bundle.State)
	// ObserveCluster receives the result of the latest call to a cluster.
	ObserveCluster(cluster string, err error)
}

// GetCollectOptions returns the options for collecting the files of a bundle name now.
func (d *Drop) GetCollectOptions(name string, copies *store.Store, site *conf.Conf) collect.Options {
	return collect.Options{ResolveOptions: d.GetResolveOptions(name, time.Now(), site), Copies: copies, Libraries: d.Libraries, RequireReady: d.RequireReady}
}
