// Package libcache is a per-user cache of libraries in HDFS. An entry is named by its SHA-256, is published by an
// atomic rename and is never modified, so nodes can reuse their local copies.
package libcache

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/keymutex"
)

const (
	// Retention is how long an unused entry is kept.
	Retention = 30 * 24 * time.Hour

	// An entry's access time records its last use, also for other daemons of the same user. It is updated when it is
	// older than touchInterval.
	touchInterval = 24 * time.Hour

	uploadSuffix    = ".upload"
	uploadRetention = 24 * time.Hour
)

// Cache is a library cache in one HDFS directory. It is safe for concurrent use.
type Cache struct {
	fs             hadoop.FileSystem
	dir            string
	locks          keymutex.Map[string]
	pendingUploads sync.Map // digest -> hadoop.FileInfo of an unpublished upload
}

// New returns the cache in dir, which the first upload creates.
func New(fsys hadoop.FileSystem, dir string) *Cache { return &Cache{fs: fsys, dir: dir} }

// Library is a local jar.
type Library struct {
	SHA256      string
	Content     *io.SectionReader
	Replication int
}

func (c *Cache) getEntryPath(digest string) string { return path.Join(c.dir, digest+".jar") }

// GetOrUpload returns the entry of library, uploading it if necessary, and reports whether it was cached. It always
// queries the NameNode, so a deleted entry is uploaded again.
func (c *Cache) GetOrUpload(ctx context.Context, library Library) (entry hadoop.FileInfo, cached bool, err error) {
	// A cache hit takes no lock, so jobs that share a library do not serialize.
	if entry, err = c.findEntry(ctx, library); !errors.Is(err, fs.ErrNotExist) {
		return entry, true, err
	}
	release, err := c.locks.Lock(ctx, library.SHA256)
	if err != nil {
		return entry, false, err
	}
	defer release()
	if pending, ok := c.pendingUploads.LoadAndDelete(library.SHA256); ok {
		if entry, err = c.publishUpload(ctx, pending.(hadoop.FileInfo), library); !errors.Is(err, fs.ErrNotExist) {
			return entry, false, err
		}
	}
	if entry, err = c.findEntry(ctx, library); !errors.Is(err, fs.ErrNotExist) {
		return entry, true, err
	}
	upload, err := c.uploadLibrary(ctx, library)
	if err != nil {
		return entry, false, err
	}
	entry, err = c.publishUpload(ctx, upload, library)
	return entry, false, err
}

// PrepareUpload uploads a library that a job may soon need. Only GetOrUpload publishes it, so a rejected bundle adds nothing to the cache.
func (c *Cache) PrepareUpload(ctx context.Context, library Library) error {
	release, err := c.locks.Lock(ctx, library.SHA256)
	if err != nil {
		return err
	}
	defer release()
	if _, ok := c.pendingUploads.Load(library.SHA256); ok {
		return nil
	}
	if _, err := c.findEntry(ctx, library); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	upload, err := c.uploadLibrary(ctx, library)
	if err == nil {
		c.pendingUploads.Store(library.SHA256, upload)
	}
	return err
}

// DiscardUpload removes the unpublished upload that PrepareUpload made for digest.
func (c *Cache) DiscardUpload(ctx context.Context, digest string) error {
	release, err := c.locks.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer release()
	if pending, ok := c.pendingUploads.LoadAndDelete(digest); ok {
		return c.fs.Remove(ctx, pending.(hadoop.FileInfo).Path)
	}
	return nil
}

func (c *Cache) findEntry(ctx context.Context, library Library) (hadoop.FileInfo, error) {
	entry, err := c.fs.Stat(ctx, c.getEntryPath(library.SHA256))
	if err != nil {
		return entry, err
	}
	if entry.IsDir || entry.Size != library.Content.Size() {
		// The cache did not write this entry, so no job can be using it as the library.
		if err := c.fs.Remove(ctx, entry.Path); err != nil {
			return entry, err
		}
		return entry, fs.ErrNotExist
	}
	if time.Since(getLastUseTime(entry)) > touchInterval {
		_ = c.fs.Touch(ctx, entry.Path) // fails if access times are disabled; DeleteExpired also checks active jobs
	}
	return entry, nil
}

func getLastUseTime(entry hadoop.FileInfo) time.Time {
	if entry.Accessed.After(entry.Modified) {
		return entry.Accessed
	}
	return entry.Modified
}

func (c *Cache) uploadLibrary(ctx context.Context, library Library) (hadoop.FileInfo, error) {
	create := func() (hadoop.FileInfo, error) {
		temp := path.Join(c.dir, library.SHA256+"."+rand.Text()+uploadSuffix)
		return c.fs.Create(ctx, temp, library.Content, hadoop.CreateOptions{Perm: 0o644, Replication: library.Replication})
	}
	// The directory almost always exists, and checking first would cost a round trip.
	if upload, err := create(); !errors.Is(err, fs.ErrNotExist) {
		return upload, err
	}
	if err := c.fs.Mkdirs(ctx, c.dir, 0o700); err != nil {
		return hadoop.FileInfo{}, err
	}
	return create()
}

func (c *Cache) publishUpload(ctx context.Context, upload hadoop.FileInfo, library Library) (hadoop.FileInfo, error) {
	err := c.fs.Rename(ctx, upload.Path, c.getEntryPath(library.SHA256))
	if err == nil {
		upload.Path = c.getEntryPath(library.SHA256) // a rename keeps the mtime
		return upload, nil
	}
	_ = c.fs.Remove(ctx, upload.Path) // DeleteExpired deletes it if this fails
	if errors.Is(err, fs.ErrExist) {
		return c.findEntry(ctx, library) // another daemon published it first
	}
	return hadoop.FileInfo{}, err
}

// DeleteExpired deletes uploads older than uploadRetention, and entries unused for Retention for which isInUse returns false.
func (c *Cache) DeleteExpired(ctx context.Context, isInUse func(digest string) bool, now time.Time) error {
	var candidates []hadoop.FileInfo
	err := c.fs.List(ctx, c.dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, file := range page {
			if now.Sub(getLastUseTime(file)) > uploadRetention {
				candidates = append(candidates, file)
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range candidates {
		digest, _, _ := strings.Cut(path.Base(file.Path), ".")
		switch {
		case strings.HasSuffix(file.Path, uploadSuffix):
			c.pendingUploads.Delete(digest)
			err = errors.Join(err, c.fs.Remove(ctx, file.Path))
		case isInUse(digest):
			_ = c.fs.Touch(ctx, file.Path) // may fail, as in findEntry
		case now.Sub(getLastUseTime(file)) > Retention:
			err = errors.Join(err, c.fs.Remove(ctx, file.Path))
		}
	}
	return err
}
