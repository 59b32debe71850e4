package watcher

import (
	"path"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

const (
	// leaseDelay is how long a file must be unchanged before a lease is tried on it:
	// vsftpd fails an upload to a leased file.
	leaseDelay = 150 * time.Millisecond

	// maxWriteEvents bounds the paths in writeLog.
	maxWriteEvents = 16384
)

// ActiveFile is a file that changed within leaseDelay or is still open for writing.
type ActiveFile struct {
	Path      string
	FirstSeen time.Time
	lastSeen  time.Time
}

// activeFiles indexes uploads in progress under any name, so that finding them takes no directory listing.
type activeFiles struct {
	mu     sync.Mutex
	byPath map[string]ActiveFile
}

func (a *activeFiles) add(file string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	active, known := a.byPath[file]
	if active.lastSeen = time.Now(); !known {
		active.Path, active.FirstSeen = file, active.lastSeen
	}
	a.byPath[file] = active
}

// ListActiveFiles returns the files that may be open for writing, and drops the others from the index.
func (w *Watcher) ListActiveFiles() (files []ActiveFile) {
	w.active.mu.Lock()
	defer w.active.mu.Unlock()
	for file, active := range w.active.byPath {
		if time.Since(active.lastSeen) < leaseDelay || w.opts.Root.GetWriterState(file) == safedir.HasWriter {
			files = append(files, active)
		} else {
			delete(w.active.byPath, file)
		}
	}
	return files
}

// writeLog holds the paths that had a create or write event. A file's status cannot show
// an overwrite that restores the mtime from a chmod to the same mode; events can.
type writeLog struct {
	mu    sync.Mutex
	paths map[string]struct{}
	// completeSince is when events were last lost, or began to be collected.
	completeSince time.Time
}

func (l *writeLog) add(file string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.paths) == maxWriteEvents {
		clear(l.paths)
		l.completeSince = time.Now()
	}
	l.paths[file] = struct{}{}
}

func (l *writeLog) markIncomplete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.completeSince = time.Now()
}

// WasRewritten reports whether entry was written since it had the status old and since the last
// ClearWriteEvent, even with its bytes and mtime preserved. For a time that events do not cover,
// any new ctime that no new mode or owner explains counts as a write.
func (w *Watcher) WasRewritten(entry safedir.Entry, old safedir.FileStat) bool {
	w.writes.mu.Lock()
	_, written := w.writes.paths[entry.Path]
	completeSince := w.writes.completeSince
	w.writes.mu.Unlock()

	watchedSince, watched := completeSince, w.events != nil && !w.opts.Root.IsRemote()
	if dir := path.Dir(entry.Path); watched && dir != "." {
		watchedSince, watched = w.watched.Peek(dir)
	}
	covered := watched && entry.Inode == old.Inode && entry.Ctime > max(completeSince.UnixNano(), watchedSince.UnixNano())
	return written || !covered && entry.Ctime != old.Ctime && entry.IsRewrittenSince(old)
}

// ClearWriteEvent records that the writes to file so far have been handled.
func (w *Watcher) ClearWriteEvent(file string) {
	w.writes.mu.Lock()
	defer w.writes.mu.Unlock()
	delete(w.writes.paths, file)
}
