// Package store keeps the private copies that jobs run from, named by their SHA-256 digests.
//
// Copies are not synced, so Open trusts no existing file. Verify checks a copy that an unfinished run needs.
package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/keymutex"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// cacheCapacity is the number of entries in each of a Store's LRU caches.
const cacheCapacity = 4096

// ErrChanged means that a file changed while it was read, or does not match its digest.
var ErrChanged = errors.New("the file changed while it was read")

// Store holds the private copies of one drop directory.
type Store struct {
	dir          string
	digests      *lru.Cache[safedir.FileStat, string]
	checkResults *lru.Cache[string, error]
	dedupDigests *lru.Cache[DedupKey, string]
	copyLocks    keymutex.Map[safedir.FileStat]
	checkLocks   keymutex.Map[string]

	mu        sync.Mutex
	copies    map[string]copyEntry
	totalSize int64 // of all copies
}

type copyEntry struct {
	size     int64
	lastUsed time.Time
}

// Open opens or creates a store. Only the daemon's user can read it.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, copies: map[string]copyEntry{}}
	s.digests, _ = lru.New[safedir.FileStat, string](cacheCapacity)
	s.checkResults, _ = lru.New[string, error](cacheCapacity)
	s.dedupDigests, _ = lru.New[DedupKey, string](cacheCapacity)
	return s, os.MkdirAll(dir, 0o700)
}

// GetPath returns the path of the copy with digest.
func (s *Store) GetPath(digest string) string { return filepath.Join(s.dir, digest) }

// markUsed reports whether the store has a copy with digest, and updates its last use time for DeleteUnused. It checks
// the file, since an operator may have deleted or truncated it to free space.
func (s *Store) markUsed(digest string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, ok := s.copies[digest]
	if !ok {
		return false
	}
	if info, err := os.Stat(s.GetPath(digest)); err != nil || info.Size() != entry.size {
		s.removeEntry(digest)
		return false
	}
	s.copies[digest] = copyEntry{entry.size, time.Now()}
	return true
}

func (s *Store) removeEntry(digest string) {
	s.totalSize -= s.copies[digest].size
	delete(s.copies, digest)
}

// Put stores content and returns its digest.
func (s *Store) Put(ctx context.Context, content io.Reader) (string, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil { // it may have been deleted since Open
		return "", err
	}
	temp, err := os.CreateTemp(s.dir, "new-")
	if err != nil {
		return "", err
	}
	defer os.Remove(temp.Name())
	digest, size, err := hashContent(ctx, io.TeeReader(content, temp))
	if err = errors.Join(err, temp.Close()); err != nil {
		return "", err
	}
	if s.markUsed(digest) {
		return digest, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.Rename(temp.Name(), s.GetPath(digest)); err != nil {
		return "", err
	}
	s.addEntry(digest, size)
	return digest, nil
}

func (s *Store) addEntry(digest string, size int64) {
	s.totalSize += size - s.copies[digest].size
	s.copies[digest] = copyEntry{size, time.Now()}
}

// Source is a file to read, and the status that it is expected to have.
type Source struct {
	Stat safedir.FileStat
	Open func() (*os.File, error)
	// IsRecentlyModified is set if another write may follow within the same tick of the file system's clock. Stat then does not
	// identify the content, so the digest is not cached.
	IsRecentlyModified bool
}

// Copy stores source and returns its digest. It reads nothing if a file with the same Stat is already stored.
func (s *Store) Copy(ctx context.Context, source Source) (digest string, err error) {
	release, err := s.copyLocks.Lock(ctx, source.Stat)
	if err != nil {
		return "", err
	}
	defer release()
	if digest, ok := s.digests.Get(source.Stat); ok && s.markUsed(digest) {
		return digest, nil
	}
	return s.readSource(source, func(content io.Reader) (string, error) {
		return s.PutDeduplicated(ctx, content, DedupKey{Size: source.Stat.Size})
	})
}

// ComputeDigest returns a file's digest without copying it.
func (s *Store) ComputeDigest(ctx context.Context, source Source) (string, error) {
	if digest, ok := s.digests.Get(source.Stat); ok {
		return digest, nil
	}
	return s.readSource(source, func(content io.Reader) (string, error) {
		digest, _, err := hashContent(ctx, content)
		return digest, err
	})
}

func (s *Store) readSource(source Source, consume func(io.Reader) (string, error)) (string, error) {
	file, err := source.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest, err := consume(io.LimitReader(file, source.Stat.Size))
	if err != nil {
		return "", err
	}
	if current, err := safedir.StatFile(file); err != nil || current != source.Stat {
		return "", errors.Join(ErrChanged, err)
	}
	if !source.IsRecentlyModified {
		s.digests.Add(source.Stat, digest)
	}
	return digest, nil
}

type buffer [128 << 10]byte

var bufferPool = sync.Pool{New: func() any { return new(buffer) }}

func hashContent(ctx context.Context, content io.Reader) (digest string, size int64, err error) {
	chunk := bufferPool.Get().(*buffer)
	defer bufferPool.Put(chunk)
	hash := sha256.New()
	for err == nil {
		var n int
		n, err = content.Read(chunk[:])
		hash.Write(chunk[:n])
		size += int64(n)
		if err == nil {
			err = ctx.Err()
		}
	}
	if err != io.EOF { //nolint:errorlint // only an unwrapped EOF means a complete read
		return "", 0, err
	}
	return hex.EncodeToString(hash.Sum(nil)), size, nil
}

// Read opens the copy with digest and passes its content to consume.
func (s *Store) Read(digest string, consume func(*io.SectionReader) error) error {
	file, err := os.Open(s.GetPath(digest))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return consume(io.NewSectionReader(file, 0, info.Size()))
}

// Check runs check on the copy with digest and caches the result. A *fault.Error is cached for digest and name, because its
// message quotes name. Other errors are not cached.
func (s *Store) Check(ctx context.Context, digest, name string, check func(*io.SectionReader) error) error {
	release, err := s.checkLocks.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer release()
	for _, key := range []string{digest, digest + name} {
		if result, ok := s.checkResults.Get(key); ok {
			return result
		}
	}
	err = s.Read(digest, check)
	if err == nil {
		s.checkResults.Add(digest, nil)
	} else if fault.As(err) != nil {
		s.checkResults.Add(digest+name, err)
	}
	return err
}

// Verify adds a copy that an earlier process made to the index, if its content matches digest.
func (s *Store) Verify(ctx context.Context, digest string) error {
	if s.markUsed(digest) {
		return nil
	}
	return s.Read(digest, func(content *io.SectionReader) error {
		actualDigest, size, err := hashContent(ctx, content)
		if err != nil {
			return err
		}
		if actualDigest != digest {
			return ErrChanged
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.addEntry(digest, size)
		return nil
	})
}

// GetTotalSize returns the total size of the copies in bytes.
func (s *Store) GetTotalSize() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totalSize
}

// DeleteUnused deletes the copies whose digests are not in needed and whose last use is before since.
func (s *Store) DeleteUnused(needed map[string]bool, since time.Time) error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && !needed[entry.Name()] && info.ModTime().Before(since) {
			s.mu.Lock()
			if s.copies[entry.Name()].lastUsed.Before(since) {
				s.removeEntry(entry.Name())
				err = errors.Join(err, os.Remove(s.GetPath(entry.Name())))
			}
			s.mu.Unlock()
		}
	}
	// Copies that another process deleted are not in entries, and must not count towards GetTotalSize.
	s.mu.Lock()
	defer s.mu.Unlock()
	for digest, entry := range s.copies {
		if !needed[digest] && entry.lastUsed.Before(since) {
			s.removeEntry(digest)
		}
	}
	return err
}
