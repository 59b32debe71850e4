package health

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

const (
	// maxScanWait is how long a request waits for a scan before it returns the previous result.
	maxScanWait = 2 * time.Second

	// maxResultAge forces a scan of unchanged files, since a failing disk changes no timestamp.
	maxResultAge = time.Hour

	// The next scan starts no sooner than scanIntervalFactor times the duration of
	// the previous one, which limits scans to 2% of a core.
	scanIntervalFactor = 50
)

// integrityCache keeps the result of journal.CheckIntegrity, whose cost grows
// with the journal, for as long as the journal's files are unchanged.
type integrityCache struct {
	stateDir string

	mu        sync.Mutex
	scanDone  chan struct{} // nil unless a scan is running
	files     journalFiles  // as they were when the latest scan began
	scannedAt time.Time
	duration  time.Duration
	err       error
}

type journalFiles struct{ database, writeAheadLog safedir.FileStat }

func (c *integrityCache) getResult(ctx context.Context) error {
	path := journal.GetPath(c.stateDir)
	database, err := safedir.StatPath(path)
	if err != nil {
		return err
	}
	writeAheadLog, _ := safedir.StatPath(path + "-wal") // zero if there is none
	// SQLite, if run by root, sets the log's owner whenever it opens it.
	writeAheadLog.Ctime = 0
	if scanDone := c.startScanIfDue(ctx, journalFiles{database, writeAheadLog}); scanDone != nil {
		select {
		case <-scanDone:
		case <-time.After(maxScanWait):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// startScanIfDue returns a channel that is closed when the scan ends, or nil if it started none.
func (c *integrityCache) startScanIfDue(ctx context.Context, files journalFiles) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.scannedAt)
	// Only damage is a property of the files; any other error may end without a change to them.
	isStale := files != c.files || age > maxResultAge || c.err != nil && !errors.Is(c.err, journal.ErrCorrupt)
	if c.scanDone != nil || !isStale || age < c.duration*scanIntervalFactor {
		return nil
	}
	c.scanDone, c.files = make(chan struct{}), files
	go func() {
		started := time.Now()
		err := journal.CheckIntegrity(ctx, c.stateDir)
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.scanDone)
		c.scanDone, c.err, c.scannedAt, c.duration = nil, err, time.Now(), time.Since(started)
	}()
	return c.scanDone
}
