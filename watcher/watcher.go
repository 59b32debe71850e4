// Package watcher reports which files in a drop directory have changed, which are stable, and which are still being
// uploaded. It has no knowledge of jobs.
//
// A report only means that a file should be checked. A change may be reported twice, and is reported at the latest by
// the next rescan.
package watcher

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// MaxWatchedDirs is the maximum number of subdirectories with an inotify watch. Beyond it, the least recently active
// ones are covered only by rescans.
const MaxWatchedDirs = 1024

// writeCoalesceDelay is how long write events are collected before a report, since one upload causes thousands.
const writeCoalesceDelay = 5 * time.Millisecond

// ErrReplaced means that Options.Dir now resolves to another directory, or to none.
var ErrReplaced = errors.New("the directory was moved, replaced or remounted")

// Source is how a change was detected.
type Source int

// At startup, the newest priorityFileCount files are reported with Rescan. If there may be more files, all are then
// reported with FirstScan.
const (
	Event Source = iota
	Rescan
	FirstScan
)

// Options describe what to watch.
type Options struct {
	Dir  string
	Root *safedir.Dir // Dir, open
	Log  *slog.Logger

	// DisableEvents leaves all changes to rescans.
	DisableEvents bool

	// Ignore selects top-level names that are never reported.
	Ignore func(name string) bool

	// Report is called from two goroutines. It may block during a scan, but must not block for an Event.
	Report func(path string, source Source)
}

// Watcher watches one directory and its subdirectories.
type Watcher struct {
	opts               Options
	events             *fsnotify.Watcher             // nil if inotify is disabled or unavailable
	watched            *lru.Cache[string, time.Time] // when each subdirectory's watch began
	rescan             chan struct{}
	tempFiles          tempFileIndex
	active             activeFiles
	writes             writeLog
	hasLoggedScanError atomic.Bool

	indexed     chan struct{} // closed when the first scan has listed every file, or the watcher is closed
	markIndexed func()
}

// New starts collecting events, so that no change is missed before the first scan of Run.
func New(opts Options) *Watcher {
	w := &Watcher{opts: opts, rescan: make(chan struct{}, 1), indexed: make(chan struct{})}
	w.markIndexed = sync.OnceFunc(func() { close(w.indexed) })
	w.active.byPath, w.writes.paths = map[string]ActiveFile{}, map[string]struct{}{}
	defer w.writes.markIncomplete()
	w.watched, _ = lru.NewWithEvict(MaxWatchedDirs, func(dir string, _ time.Time) {
		_ = w.events.Remove(filepath.Join(opts.Dir, dir)) // fails if the directory has been deleted
	})
	if opts.DisableEvents {
		return w
	}
	if err := w.startInotify(); err != nil {
		opts.Log.Warn("no file events; new bundles are found by rescans", "error", err)
	}
	return w
}

// Close stops collecting events. Call it after Run has returned.
func (w *Watcher) Close() error {
	w.markIndexed()
	if w.events == nil {
		return nil
	}
	return w.events.Close()
}

// WaitUntilIndexed returns when ListTempFiles and ListActiveFiles cover the files that existed before New.
func (w *Watcher) WaitUntilIndexed(ctx context.Context) error {
	select {
	case <-w.indexed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run reports changes until ctx ends or the directory is replaced.
func (w *Watcher) Run(ctx context.Context) error {
	var changes <-chan fsnotify.Event
	var eventErrors <-chan error
	if w.events != nil {
		changes, eventErrors = w.events.Events, w.events.Errors
	}

	ctx, stop := context.WithCancel(ctx)
	var scanning sync.WaitGroup
	defer scanning.Wait()
	defer stop()
	scanning.Go(func() { w.runScanLoop(ctx) })

	replacementTicker := time.NewTicker(time.Second)
	defer replacementTicker.Stop()
	written := map[string]struct{}{}
	var flush <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-replacementTicker.C:
			if w.opts.Root.IsReplaced() {
				return ErrReplaced
			}
		case err := <-eventErrors:
			w.opts.Log.Warn("file events were lost; rescanning", "error", err)
			w.writes.markIncomplete()
			select {
			case w.rescan <- struct{}{}:
			default:
			}
		case <-flush:
			for path := range written {
				w.reportChange(path, Event)
			}
			clear(written)
			flush = nil
		case event := <-changes:
			path, inside := strings.CutPrefix(event.Name, w.opts.Dir+"/")
			switch {
			case !inside && event.Has(fsnotify.Remove|fsnotify.Rename):
				return ErrReplaced
			case !inside || w.isIgnored(path):
			case event.Op == fsnotify.Write:
				w.writes.add(path)
				written[path] = struct{}{}
				if flush == nil {
					flush = time.After(writeCoalesceDelay)
				}
			default:
				w.handleEvent(ctx, path, event.Op)
			}
		}
	}
}

func (w *Watcher) startInotify() error {
	events, err := fsnotify.NewBufferedWatcher(256)
	if err != nil {
		return err
	}
	if err := events.Add(w.opts.Dir); err != nil {
		return errors.Join(err, events.Close())
	}
	w.events = events
	return nil
}

func (w *Watcher) isIgnored(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return strings.HasPrefix(top, safedir.TempPrefix) || w.opts.Ignore(top)
}

func (w *Watcher) handleEvent(ctx context.Context, path string, op fsnotify.Op) {
	if op.Has(fsnotify.Remove | fsnotify.Rename) {
		w.tempFiles.remove(path)
		if w.watched.Remove(path) && op.Has(fsnotify.Rename) {
			w.unwatchSubtree(path)
		}
	}
	if !op.Has(fsnotify.Create) {
		if !IsHidden(path) {
			w.opts.Report(path, Event)
		}
		return
	}
	w.writes.add(path)
	// A new directory may contain files before its watch is added.
	w.walkSubtree(ctx, path, func(entry safedir.Entry) { w.handleEntry(entry, Event) })
}

func (w *Watcher) handleEntry(entry safedir.Entry, source Source) {
	if entry.IsDir() {
		w.addWatch(entry.Path)
	}
	w.reportChange(entry.Path, source)
}

func (w *Watcher) addWatch(dir string) {
	if w.events != nil && w.events.Add(filepath.Join(w.opts.Dir, dir)) == nil {
		if _, known := w.watched.Get(dir); !known {
			w.watched.Add(dir, time.Now())
		}
	}
}

// unwatchSubtree removes the watches below a renamed directory, which would keep reporting its old path.
func (w *Watcher) unwatchSubtree(renamed string) {
	for _, dir := range w.watched.Keys() {
		if strings.HasPrefix(dir, renamed+"/") {
			w.watched.Remove(dir)
		}
	}
}

func (w *Watcher) reportChange(path string, source Source) {
	if source != FirstScan {
		w.active.add(path)
	}
	if IsHidden(path) {
		w.tempFiles.add(path)
	} else {
		w.opts.Report(path, source)
	}
}
