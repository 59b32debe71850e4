package watcher

import (
	"cmp"
	"context"
	"hash/maphash"
	"io/fs"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// The rescan interval is rescanCostFactor times the CPU time of the last scan (0.5% of a core), clamped to the range
// from MinRescan to MaxRescan.
const (
	MinRescan        = 2 * time.Second
	MaxRescan        = 15 * time.Minute
	rescanCostFactor = 200
)

const (
	// priorityFileCount is the number of newest files that are reported before the first full scan, so that bundles
	// uploaded while the daemon was stopped do not wait behind old files.
	priorityFileCount = 1000

	// freeMemoryFileCount is the file count above which memory is returned to the OS after a scan.
	freeMemoryFileCount = 10_000
)

func (w *Watcher) runScanLoop(ctx context.Context) {
	var newest []safedir.Entry
	keepNewest := func() {
		slices.SortFunc(newest, func(a, b safedir.Entry) int { return cmp.Compare(b.Ctime, a.Ctime) })
		newest = newest[:min(len(newest), priorityFileCount)]
	}
	// Every file is indexed before any is reported, so the next scan detects a change that follows a report.
	known, cpuTime := w.scanDirectory(ctx, nil, func(entry safedir.Entry) {
		if entry.IsDir() && w.watched.Len() < MaxWatchedDirs {
			w.addWatch(entry.Path)
		}
		if IsHidden(entry.Path) {
			w.tempFiles.add(entry.Path)
			w.active.add(entry.Path)
		} else if newest = append(newest, entry); len(newest) == 4*priorityFileCount {
			keepNewest()
		}
	})
	keepNewest()
	for _, entry := range newest {
		w.active.add(entry.Path)
	}
	w.markIndexed()
	for _, entry := range newest {
		w.handleEntry(entry, Rescan)
	}
	if len(newest) == priorityFileCount {
		w.walkRoot(ctx, func(entry safedir.Entry) { w.reportChange(entry.Path, FirstScan) })
	}
	for {
		if len(known) > freeMemoryFileCount {
			debug.FreeOSMemory()
		}
		select {
		case <-w.rescan:
		case <-time.After(min(max(MinRescan, cpuTime*rescanCostFactor), MaxRescan)):
		case <-ctx.Done():
			return
		}
		known, cpuTime = w.scanDirectory(ctx, known, func(entry safedir.Entry) { w.handleEntry(entry, Rescan) })
	}
}

var entrySeed = maphash.MakeSeed()

// scanDirectory calls onChanged for each entry whose hash is not in known, and returns the sorted hashes of all
// entries and its CPU time. A hash takes only eight bytes for each file.
func (w *Watcher) scanDirectory(ctx context.Context, known []uint64, onChanged func(safedir.Entry)) (hashes []uint64, cpuTime time.Duration) {
	// The thread's CPU clock excludes time spent blocked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	startTime := getThreadCPUTime()
	hashes = make([]uint64, 0, len(known)+len(known)/64)
	w.walkRoot(ctx, func(entry safedir.Entry) {
		hash := maphash.Comparable(entrySeed, entry)
		hashes = append(hashes, hash)
		if _, isUnchanged := slices.BinarySearch(known, hash); !isUnchanged {
			onChanged(entry)
		}
	})
	w.tempFiles.removeMissing(w.opts.Root)
	w.ListActiveFiles() // prunes the index
	slices.Sort(hashes)
	return hashes, getThreadCPUTime() - startTime
}

func getThreadCPUTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // cannot fail for this clock
	return time.Duration(now.Nano())
}

func (w *Watcher) walkRoot(ctx context.Context, visit func(safedir.Entry)) {
	err := w.opts.Root.ForEachName(".", func(name string) error {
		if !w.isIgnored(name) {
			w.walkSubtree(ctx, name, visit)
		}
		return ctx.Err()
	})
	if err != nil && ctx.Err() == nil {
		w.opts.Log.Warn("drop directory scan failed", "error", err)
	}
}

// walkSubtree visits each directory before listing it. An error is only logged, so that an unreadable directory does
// not hide the others.
func (w *Watcher) walkSubtree(ctx context.Context, name string, visit func(safedir.Entry)) {
	err := w.opts.Root.Walk(name, func(entry safedir.Entry) error {
		if entry.IsDir() && IsHidden(entry.Path) {
			return fs.SkipDir
		}
		visit(entry)
		return ctx.Err()
	})
	if err != nil && ctx.Err() == nil && !w.hasLoggedScanError.Swap(true) {
		w.opts.Log.Warn("subdirectory scan failed; further failures are not logged", "error", err)
	}
}
