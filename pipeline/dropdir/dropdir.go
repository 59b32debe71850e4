// Package dropdir owns a drop directory: it opens, locks and watches whichever directory is at
// the drop's path, and records in the owner file which journal serves it.
package dropdir

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/watcher"
)

// ErrMissing is the retryable error for a drop whose path leads to no usable directory.
var ErrMissing = retry.Mark(errors.New("the drop directory is missing"))

const mountRetryInterval = 500 * time.Millisecond

// Dir is a drop's path. The directory at that path may be missing, replaced or remounted at any time.
type Dir struct {
	drop     *settings.Drop
	journal  *journal.Journal
	log      *slog.Logger
	handlers Handlers // zero until Watch

	mount    atomic.Pointer[Mount] // nil while the directory is missing
	mountErr atomic.Pointer[error] // of the latest attempt to mount, if it failed

	latestOwner  atomic.Pointer[ownerFile]
	ownerChanged chan struct{}
}

// Mount is one directory that the drop's path has led to.
type Mount struct {
	Root    *safedir.Dir
	Watcher *watcher.Watcher
	Inode   uint64
	// CutoffCtime is the ctime before which a bundle belongs to another journal.
	CutoffCtime int64
}

// Handlers receive the events of Watch.
type Handlers struct {
	// OnMount is called on a goroutine of its own for each new Mount.
	OnMount func(ctx context.Context)
	// OnChange is called for each file that may have changed. It must not block if source is watcher.Event.
	OnChange func(ctx context.Context, file string, source watcher.Source)
	// StopRun stops an unsubmitted run, when a new Mount turns out to have been served by another journal.
	StopRun func(ctx context.Context, runNumber int64, reason *fault.Error) error
}

// Open mounts the directory of drop. It fails only if another process has locked the directory:
// an unavailable one must not stop the other drops, so Watch retries it. Call it before any run is resumed.
func Open(ctx context.Context, drop *settings.Drop, journal *journal.Journal, log *slog.Logger) (*Dir, error) {
	d := &Dir{drop: drop, journal: journal, log: log, ownerChanged: make(chan struct{}, 1)}
	if err := d.tryMount(ctx); errors.Is(err, safedir.ErrLocked) {
		return nil, err
	}
	return d, nil
}

// Watch reports changes to handlers and keeps the owner file up to date, until ctx ends.
func (d *Dir) Watch(ctx context.Context, handlers Handlers) {
	d.handlers = handlers
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { d.updateOwnerFile(ctx) })
	for {
		for d.mount.Load() == nil && d.tryMount(ctx) != nil {
			if retry.Sleep(ctx, mountRetryInterval, nil) != nil {
				return
			}
		}
		group.Go(func() { handlers.OnMount(ctx) })
		err := d.mount.Load().Watcher.Run(ctx)
		if ctx.Err() != nil {
			return
		}
		d.log.Warn("lost the drop directory", "error", err)
		d.Close()
	}
}

// Close releases the current Mount and its lock.
func (d *Dir) Close() {
	if mount := d.mount.Swap(nil); mount != nil {
		_ = errors.Join(mount.Watcher.Close(), mount.Root.Close()) // neither has buffered writes
	}
}

// GetMount returns the current Mount, or ErrMissing.
func (d *Dir) GetMount() (*Mount, error) {
	if mount := d.mount.Load(); mount != nil {
		return mount, nil
	}
	return nil, ErrMissing
}

// GetRoot returns the open directory, or ErrMissing.
func (d *Dir) GetRoot() (*safedir.Dir, error) {
	mount, err := d.GetMount()
	if err != nil {
		return nil, err
	}
	return mount.Root, nil
}

// CheckWritable returns nil if receipts can be written in the directory.
func (d *Dir) CheckWritable() error {
	mount := d.mount.Load()
	if mount == nil {
		if err := d.mountErr.Load(); err != nil {
			return *err
		}
		return fs.ErrNotExist
	}
	if err := d.CheckOwnership(mount); err != nil {
		return err
	}
	return mount.Root.CheckWritableAndShared()
}

// tryMount calls openMount, and logs its error unless the previous attempt had the same one.
func (d *Dir) tryMount(ctx context.Context) error {
	mount, err := d.openMount(ctx)
	if err == nil {
		d.mount.Store(mount)
		if d.mountErr.Swap(nil) != nil {
			d.log.Info("the drop directory is available")
		}
	} else if previous := d.mountErr.Swap(&err); previous == nil || formatWithoutPath(*previous) != formatWithoutPath(err) {
		d.log.Error("cannot open the drop directory; retrying", "error", err)
	}
	return err
}

// formatWithoutPath makes errors comparable that differ only in a random temporary name.
func formatWithoutPath(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err.Error()
	}
	return err.Error()
}

func (d *Dir) openMount(ctx context.Context) (*Mount, error) {
	root, err := safedir.Open(d.drop.Dir)
	if err != nil {
		return nil, err
	}
	stat, err := root.Stat(".")
	mount := &Mount{Root: root, Inode: stat.Inode}
	if err = errors.Join(err, root.Lock()); err == nil {
		mount.CutoffCtime, err = d.claimOwnership(ctx, root)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	mount.Watcher = watcher.New(watcher.Options{
		Dir: d.drop.Dir, Root: root, Log: d.log, Ignore: collect.IsResultFile, DisableEvents: d.drop.DisableFileEvents,
		Report: func(file string, source watcher.Source) { d.handlers.OnChange(ctx, file, source) },
	})
	return mount, nil
}
