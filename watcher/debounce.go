package watcher

import (
	"fmt"
	"hash/fnv"
	"time"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// ComputeFingerprint hashes the paths and statuses of entries, independently of their order. The journal stores the
// result, so it must not change between releases.
func ComputeFingerprint(entries []safedir.Entry) uint64 {
	var sum uint64
	for _, entry := range entries {
		hash := fnv.New64a()
		fmt.Fprintln(hash, entry.Path, entry.Inode, entry.Size, entry.Mtime, entry.Ctime)
		sum += hash.Sum64()
	}
	return sum
}

// Debouncer measures how long a set of files has been unchanged. It uses this process's clock, because an uploader can
// set any mtime.
type Debouncer struct {
	fingerprint uint64
	since       time.Time
}

// Observe records the files' current fingerprint and returns the time since it last changed.
func (d *Debouncer) Observe(fingerprint uint64) time.Duration {
	if d.since.IsZero() || fingerprint != d.fingerprint {
		d.fingerprint, d.since = fingerprint, time.Now()
	}
	return time.Since(d.since)
}
