package jar

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// Limits on the content of one jar.
const (
	MaxEntries       = 1_000_000
	MaxUnpackedBytes = 8 << 30
)

// A batch is a sequence of adjacent entries for one worker: large enough to amortize the scheduling cost, and
// small enough that a small jar still uses every core.
const (
	batchBytes   = 128 << 10
	batchEntries = 512
)

// Verify checks the integrity of a jar: its end record must account for size, and every entry must have its
// declared size and CRC. It returns fault.BadJar for a corrupt jar, and fault.LimitExceeded for one that exceeds a
// limit.
func Verify(ctx context.Context, name string, r io.ReaderAt, size int64) error {
	return zipfile.ConvertToFault(verifyJar(ctx, name, r, size), fault.BadJar, name)
}

func verifyJar(ctx context.Context, name string, r io.ReaderAt, size int64) error {
	file, err := zipfile.Open(r, size)
	if err != nil {
		return err
	}
	// A first pass over the central directory rejects a zip bomb before anything is inflated.
	if err := walkEntries(name, file, func(zipfile.Entry) error { return nil }); err != nil {
		return err
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	var batch []zipfile.Entry
	var compressed int64
	flush := func() {
		entries := batch
		batch, compressed = make([]zipfile.Entry, 0, len(batch)), 0
		workers.Go(func() error { return verifyEntries(ctx, file, entries) })
	}
	walkErr := walkEntries(name, file, func(entry zipfile.Entry) error {
		batch = append(batch, entry)
		if compressed += entry.Compressed; compressed < batchBytes && len(batch) < batchEntries {
			return nil
		}
		flush()
		return ctx.Err()
	})
	flush()
	if err := workers.Wait(); err != nil {
		return err
	}
	return walkErr
}

// walkEntries calls visit for each entry of file, and enforces MaxEntries and MaxUnpackedBytes.
func walkEntries(name string, file *zipfile.File, visit func(zipfile.Entry) error) error {
	var entries, unpacked int64
	for entry, err := range file.Entries() {
		if err != nil {
			return err
		}
		entries++
		if unpacked += entry.Size; entries > MaxEntries || unpacked > MaxUnpackedBytes {
			return fault.New(fault.LimitExceeded, "%s contains more than %d entries or %d GiB", name, MaxEntries, MaxUnpackedBytes>>30).
				WithHint("move data out of the jar, and libraries to tmpjars")
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

var bufferPool = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func verifyEntries(ctx context.Context, file *zipfile.File, entries []zipfile.Entry) error {
	reader := file.NewReader()
	defer reader.Release()
	buffer := bufferPool.Get().(*[32 << 10]byte)
	defer bufferPool.Put(buffer)
	for _, entry := range entries {
		err := reader.Start(entry)
		for err == nil {
			if err = ctx.Err(); err == nil {
				_, err = reader.Read(buffer[:])
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}
