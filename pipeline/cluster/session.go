// Package cluster keeps a drop's connection to its cluster, and polls the cluster for the drop's jobs.
package cluster

import (
	"context"
	"errors"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/keymutex"
	"github.com/jobdrop/jobdrop/internal/libcache"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const (
	// ConnectTimeout bounds one attempt to connect.
	ConnectTimeout = time.Minute
	// reconnectDelay is how long a failed attempt answers for all callers, so that queued runs do not each dial a dead cluster.
	reconnectDelay = 500 * time.Millisecond
)

// Connection is an open cluster and the paths that jobdrop uses in its HDFS.
type Connection struct {
	*hadoop.Cluster
	StagingArea string
	Cache       *libcache.Cache
}

// GetWorkDirRoot returns the parent of the attempts' work directories.
func (c *Connection) GetWorkDirRoot() string { return path.Join(c.StagingArea, "jobdrop", "runs") }

// Session opens a drop's connection when that is first possible, and then keeps it.
type Session struct {
	drop     *settings.Drop
	observer settings.Observer

	connection  atomic.Pointer[Connection]
	connectLock keymutex.Map[struct{}] // guards lastErr and lastErrTime
	lastErr     error
	lastErrTime time.Time

	mu              sync.Mutex
	subscribers     map[*subscriber]struct{}
	firstSubscriber chan struct{}
}

// NewSession returns a session that is not connected yet.
func NewSession(drop *settings.Drop, observer settings.Observer) *Session {
	return &Session{drop: drop, observer: observer, subscribers: map[*subscriber]struct{}{}, firstSubscriber: make(chan struct{}, 1)}
}

// GetConnection returns the connection, or nil if there is none yet.
func (s *Session) GetConnection() *Connection { return s.connection.Load() }

// Connect returns the connection, and opens it if necessary.
func (s *Session) Connect(ctx context.Context) (*Connection, error) {
	if c := s.connection.Load(); c != nil {
		return c, nil
	}
	unlock, err := s.connectLock.Lock(ctx, struct{}{})
	if err != nil {
		return nil, err
	}
	defer unlock()
	if c := s.connection.Load(); c != nil {
		return c, nil
	}
	if time.Since(s.lastErrTime) < reconnectDelay {
		return nil, s.lastErr
	}
	c, err := s.openConnection(ctx)
	if ctx.Err() == nil {
		s.observer.ObserveCluster(s.drop.Cluster.Name, err)
		if err != nil {
			s.lastErr, s.lastErrTime = err, time.Now()
		}
	}
	s.connection.Store(c)
	return c, err
}

func (s *Session) openConnection(ctx context.Context) (*Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	cluster, err := s.drop.Cluster.Connect(ctx, s.drop.User)
	if err != nil {
		return nil, err
	}
	area, err := cluster.Scheduler.EnsureStagingArea(ctx)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return &Connection{Cluster: cluster, StagingArea: area, Cache: libcache.New(cluster.FS, path.Join(area, "jobdrop", "cache"))}, nil
}

// Close closes the connection. No call may be in flight.
func (s *Session) Close() {
	if c := s.connection.Swap(nil); c != nil {
		_ = c.Close()
	}
}
