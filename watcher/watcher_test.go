package watcher

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// fixture is a running Watcher and the reports that it has made.
type fixture struct {
	*Watcher
	t         *testing.T
	dir       string
	runResult chan error

	mu       sync.Mutex // holding it blocks the watcher
	reported map[string][]Source
	log      strings.Builder
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

// startWatcher creates files, starts a Watcher, and returns after its first scan has reported them.
func startWatcher(t *testing.T, files ...string) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir(), runResult: make(chan error, 1), reported: map[string][]Source{}}
	f.writeFiles(files...)
	root, err := safedir.Open(f.dir)
	require.NoError(t, err)
	f.Watcher = New(Options{
		Dir: f.dir, Root: root, Log: slog.New(slog.NewTextHandler(f, nil)), Ignore: func(name string) bool { return name == "ignored" },
		Report: func(path string, source Source) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.reported[path] = append(f.reported[path], source)
		},
	})
	var running sync.WaitGroup
	running.Go(func() { f.runResult <- f.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		require.NoError(t, errors.Join(f.Close(), root.Close()))
	})
	for _, file := range files {
		f.waitForReport(file, Rescan)
	}
	return f
}

func (f *fixture) getPath(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) writeFiles(files ...string) {
	f.t.Helper()
	for _, file := range files {
		testfiles.Write(f.t, f.getPath(file), "x")
	}
}

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	isSatisfied := func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return condition()
	}
	for deadline := time.Now().Add(30 * time.Second); !isSatisfied(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %s", description)
		}
	}
}

func (f *fixture) waitForReport(file string, source Source) {
	f.t.Helper()
	f.waitUntil(file, func() bool { return slices.Contains(f.reported[file], source) })
}

func TestEventsCoverNewAndRenamedDirectories(t *testing.T) {
	f := startWatcher(t, "old/lib/a.jar")
	f.writeFiles("old/lib/b.jar", "new/lib/c.jar")
	f.waitForReport("old/lib/b.jar", Event)
	f.waitForReport("new/lib/c.jar", Event)

	require.NoError(t, os.Rename(f.getPath("old"), f.getPath("renamed")))
	f.waitForReport("renamed/lib/a.jar", Event)
	f.writeFiles("renamed/lib/d.jar")
	f.waitForReport("renamed/lib/d.jar", Event)
}

func TestHiddenFilesAreIndexedButNotReported(t *testing.T) {
	f := startWatcher(t, "first")
	f.writeFiles("ignored/a", ".git/HEAD", safedir.TempPrefix+"x", ".a.jar.Xy12Zw", "lib/b.jar.filepart", "last")
	f.waitForReport("last", Event)
	if actual := slices.Concat(f.ListTempFiles("a.jar"), f.ListTempFiles("lib/b.jar")); !slices.Equal(actual, []string{".a.jar.Xy12Zw", "lib/b.jar.filepart"}) {
		t.Errorf("the temporary files are %v", actual)
	}
	require.NoError(t, os.Rename(f.getPath(".a.jar.Xy12Zw"), f.getPath("a.jar")))
	f.waitForReport("a.jar", Event)
	f.waitUntil("the temporary file to leave the index", func() bool {
		for file := range f.reported {
			if !slices.Contains([]string{"first", "last", "lib", "a.jar"}, file) {
				t.Errorf("%s was reported", file)
			}
		}
		return len(f.ListTempFiles("a.jar")) == 0
	})
}

func TestQueueOverflowTriggersRescan(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	f := startWatcher(t, "a", "b", "still")
	require.NoError(t, err)
	queued, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	require.NoError(t, err)

	f.mu.Lock()
	// The kernel merges consecutive identical events, so alternate between two files.
	for i := 0; i < queued+5000 && err == nil; i++ {
		err = os.Chmod(f.getPath([]string{"a", "b"}[i%2]), 0o644)
	}
	err = errors.Join(err, os.MkdirAll(f.getPath("lost/lib"), 0o755))
	f.mu.Unlock()
	require.NoError(t, err)

	f.waitForReport("lost/lib", Rescan)
	f.waitUntil("the overflow to be logged", func() bool { return strings.Contains(f.log.String(), "events were lost") })
	f.writeFiles("lost/lib/a.jar")
	f.waitForReport("lost/lib/a.jar", Event)
	f.waitUntil("an unchanged file to be reported once", func() bool { return len(f.reported["still"]) == 1 })
}

func TestNewestFilesAreReportedFirst(t *testing.T) {
	f := startWatcher(t)
	dir := t.TempDir()
	for i := range priorityFileCount + 1 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), nil, 0o644))
	}
	root, err := safedir.Open(dir)
	require.NoError(t, err)
	defer root.Close()
	last, err := root.Stat(strconv.Itoa(priorityFileCount))
	require.NoError(t, err)
	f.waitUntil("a tick of the file system's clock", func() bool {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "newest"), []byte("x"), 0o644))
		newest, _ := root.Stat("newest")
		return newest.Ctime > last.Ctime
	})

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var order []string
	all := map[string]bool{}
	opts := f.opts
	opts.Dir, opts.Root, opts.Report = dir, root, func(path string, _ Source) {
		order, all[path] = append(order, path), true
		if len(all) == priorityFileCount+2 {
			stop()
		}
	}
	w := New(opts)
	defer w.Close()
	if err := w.Run(ctx); !errors.Is(err, context.Canceled) || order[0] != "newest" {
		t.Errorf("%d files were reported, first %s: %v", len(all), order[0], err)
	}
}

func TestRunFailsWhenDirectoryIsMoved(t *testing.T) {
	f := startWatcher(t, "a")
	require.NoError(t, os.Rename(f.dir, f.dir+"-moved"))
	if err := <-f.runResult; !errors.Is(err, ErrReplaced) {
		t.Errorf("actual %v", err)
	}
}

func TestRunFailsWhenParentIsMoved(t *testing.T) {
	f := startWatcher(t, "a")
	parent := filepath.Dir(f.dir)
	require.NoError(t, os.Rename(parent, parent+"-moved"))
	defer func() { require.NoError(t, os.Rename(parent+"-moved", parent)) }()
	if err := <-f.runResult; !errors.Is(err, ErrReplaced) {
		t.Errorf("actual %v", err)
	}
}

func TestTemporaryNames(t *testing.T) {
	for name, expected := range map[string]struct {
		final           string
		hidden, partial bool
	}{
		"wc.jar":                 {"wc.jar", false, false},
		"spare.part":             {"spare.part", false, false},
		"a.part1.rar":            {"a.part1.rar", false, false},
		"a.txt.4f2a9c1e.partial": {"a.txt", true, true},
		"a.txt.part":             {"a.txt", true, true},
		"a.txt.crdownload":       {"a.txt", true, true},
		"a.txt._COPYING_":        {"a.txt", true, true},
		"a.txt.download/a.txt":   {"a.txt.download/a.txt", true, false},
		".syncthing.a.txt.tmp":   {"a.txt", true, true},
		"data/.a.txt":            {"data/a.txt", true, false},
		"wc.jar.filepart":        {"wc.jar", true, true},
		"lib/wc.jar.writing":     {"lib/wc.jar", true, true},
		".in.wc.jar.":            {"wc.jar", true, true},
		"wc/.in.job.toml":        {"wc/job.toml", true, true},
		"wc/.job.toml.a1B2c3":    {"wc/job.toml", true, false},
		"wc/.git/HEAD":           {"wc/.git/HEAD", true, false},
	} {
		if final, hidden, partial := GetFinalName(name), IsHidden(name), IsPartial(name); final != expected.final || hidden != expected.hidden || partial != expected.partial {
			t.Errorf("%s: actual %s, %t, %t; expected %v", name, final, hidden, partial, expected)
		}
	}
}

func TestFingerprintAndDebouncer(t *testing.T) {
	a, b := safedir.Entry{Path: "a", FileStat: safedir.FileStat{Inode: 1, Size: 2, Mtime: 3, Ctime: 4}}, safedir.Entry{Path: "b"}
	// Journals store fingerprints, so a different value would repeat every rejection after an upgrade.
	const expectedFingerprint = 724803021313376347
	if actual := ComputeFingerprint([]safedir.Entry{a, b}); actual != expectedFingerprint || actual != ComputeFingerprint([]safedir.Entry{b, a}) {
		t.Errorf("the fingerprint is %d", actual)
	}
	synctest.Test(t, func(t *testing.T) {
		var debouncer Debouncer
		debouncer.Observe(1)
		time.Sleep(time.Second)
		if isUnchanged, other := debouncer.Observe(1), debouncer.Observe(2); isUnchanged != time.Second || other != 0 {
			t.Errorf("Observe returned %v for an unchanged fingerprint and %v for a changed one", isUnchanged, other)
		}
	})
}
