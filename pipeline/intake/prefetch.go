package intake

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Prefetching only saves time, so its errors are ignored: admission and the run repeat the work and report them.

const (
	prefetchWorkerCount = 2

	// maxPrefetchStoreBytes is the size of the store of private copies above which nothing is prefetched.
	maxPrefetchStoreBytes = 4 << 30
)

// prefetchJar copies and verifies a jar as soon as it has arrived, before any bundle names it.
func (in *Intake) prefetchJar(ctx context.Context, file string) (requeueDelay time.Duration) {
	root, err := in.options.Dir.GetRoot()
	if err != nil {
		return 0
	}
	stat, err := root.Stat(file)
	if err != nil || stat.Size == 0 || stat.Size+in.options.Copies.GetTotalSize() > maxPrefetchStoreBytes {
		return 0
	}
	age := time.Since(time.Unix(0, stat.Ctime)).Abs()
	if age < collect.MinFileAge {
		return collect.MinFileAge - age
	}
	switch writers := root.GetWriterState(file); {
	case writers == safedir.HasWriter && age < time.Minute:
		return max(age/2, collect.MinFileAge)
	case writers == safedir.HasWriter:
		return 0
	case writers == safedir.WriterUnknown && age < time.Second:
		return time.Second - age
	}
	digest, err := collect.CopyJar(ctx, in.options.Copies, root, safedir.Entry{Path: file, FileStat: stat})
	if err == nil && strings.EqualFold(path.Base(path.Dir(file)), "lib") {
		in.enqueueLibraries(journal.Item{SHA256: digest})
	}
	return 0
}

// enqueueLibraries has libraries uploaded before their request is accepted. It skips them if the queue is full.
func (in *Intake) enqueueLibraries(libraries ...journal.Item) {
	for _, library := range libraries {
		if in.options.Drop.Cache && library.SHA256 != "" {
			select {
			case in.libraryQueue <- library.SHA256:
			default:
			}
		}
	}
}

func (in *Intake) uploadLibraries(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case digest := <-in.libraryQueue:
			in.options.UploadLibrary(ctx, digest)
		}
	}
}
