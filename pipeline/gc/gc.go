// Package gc deletes what a drop no longer needs: private copies, old journal rows, and stale files in the drop
// directory and in HDFS. The journal's open runs are its roots.
package gc

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/publish"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

const (
	// copyRetention is how long an unused private copy is kept, so that it need not be copied again.
	copyRetention = 5 * time.Minute
	// tempRetention is the age at which a hidden file of jobdrop's in a drop directory is deleted.
	tempRetention = 24 * time.Hour
	// orphanRetention is the age at which a directory in HDFS that belongs to no open run is deleted.
	orphanRetention = 7 * 24 * time.Hour

	fullCollectionInterval = 6 * time.Hour
)

// Bundles deletes old bundles, each under its name's lock.
type Bundles interface {
	// ExpireBundles deletes the files of the bundles that were published between from and to.
	ExpireBundles(ctx context.Context, from, to time.Time) error
	// DeleteMissingBundles deletes the records of the bundles that were published before a time and whose files are gone.
	DeleteMissingBundles(ctx context.Context, before time.Time) error
}

// Collector collects the garbage of one drop.
type Collector struct {
	Drop    *settings.Drop
	Journal *journal.Journal
	Copies  *store.Store
	Session *cluster.Session
	Bundles Bundles
	GetRoot func() (*safedir.Dir, error) // the drop directory
	Log     *slog.Logger
}

// Run collects periodically until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	interval := time.Minute
	if c.Drop.Keep > 0 {
		interval = min(interval, max(c.Drop.Keep/2, 100*time.Millisecond))
	}
	var lastFullCollection, expiredUntil time.Time
	for retry.Sleep(ctx, interval, nil) == nil {
		now := time.Now()
		liveDigests, err := toSet(c.Journal.ListLiveDigests(ctx, c.Drop.Dir))
		if err == nil {
			err = c.Copies.DeleteUnused(liveDigests, now.Add(-copyRetention))
		}
		if now.Sub(lastFullCollection) > fullCollectionInterval {
			lastFullCollection, expiredUntil = now, time.Time{}
			err = errors.Join(err, c.Bundles.DeleteMissingBundles(ctx, now.Add(-journal.RunRetention)), c.Journal.Prune(ctx, now), c.deleteStaleFiles(ctx, now))
		}
		if c.Drop.Keep > 0 {
			until := now.Add(-c.Drop.Keep)
			err = errors.Join(err, c.Bundles.ExpireBundles(ctx, expiredUntil, until))
			expiredUntil = until
		}
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("garbage collection failed", "error", err)
		}
	}
}

func toSet(values []string, err error) (map[string]bool, error) {
	set := make(map[string]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set, err
}

// deleteStaleFiles collects its roots from all drops, because drops of one user share a staging area.
func (c *Collector) deleteStaleFiles(ctx context.Context, now time.Time) error {
	liveTokens, err := toSet(c.Journal.ListLiveTokens(ctx))
	if err != nil {
		return err
	}
	err = c.deleteTempFiles(ctx, liveTokens, now)
	conn := c.Session.GetConnection()
	if conn == nil {
		return err
	}
	// A new run may begin to use a library at any time, so the set is reloaded, but at most once a second.
	var liveDigests map[string]bool
	var loadErr error
	var loadedAt time.Time
	isLibraryLive := func(digest string) bool {
		if ctx.Err() == nil && time.Since(loadedAt) > time.Second {
			liveDigests, loadErr = toSet(c.Journal.ListLiveDigests(ctx, ""))
			loadedAt = time.Now()
		}
		return ctx.Err() != nil || loadErr != nil || liveDigests[digest]
	}
	return errors.Join(err, deleteOrphanDirs(ctx, conn, liveTokens, now), conn.Cache.DeleteExpired(ctx, isLibraryLive, now))
}

func (c *Collector) deleteTempFiles(ctx context.Context, liveTokens map[string]bool, now time.Time) error {
	root, err := c.GetRoot()
	if err != nil {
		return nil //nolint:nilerr // a missing directory is reported by the health check
	}
	return root.ForEachName(".", func(name string) error {
		if !strings.HasPrefix(name, safedir.TempPrefix) {
			return nil
		}
		stat, err := root.Stat(name)
		age := now.Sub(time.Unix(0, stat.Ctime))
		token, isResult := strings.CutPrefix(name, output.FetchTempPrefix)
		if err != nil || age <= tempRetention || liveTokens[token] {
			return nil //nolint:nilerr // the file was deleted since the listing
		}
		if isResult {
			if isRetained, err := publish.IsHiddenResultRetained(ctx, c.Journal, c.Drop, name, age); err != nil || isRetained {
				return err
			}
		}
		return root.RemoveAll(name)
	})
}

// deleteOrphanDirs deletes old job and work directories whose token no open run has, such as those of a lost journal.
func deleteOrphanDirs(ctx context.Context, conn *cluster.Connection, liveTokens map[string]bool, now time.Time) error {
	listOldDirs := func(parent string) (dirs []string, err error) {
		err = conn.FS.List(ctx, parent, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
			for _, entry := range page {
				if entry.IsDir && now.Sub(entry.Modified) > orphanRetention {
					dirs = append(dirs, entry.Path)
				}
			}
			return nil
		})
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return dirs, err
	}
	jobDirs, err := listOldDirs(conn.StagingArea)
	if err != nil {
		return err
	}
	activeTokens := map[string]bool{} // of jobs that another daemon may be running
	for _, jobDir := range jobDirs {
		children, err := listOldDirs(jobDir)
		if err != nil {
			return err
		}
		for _, child := range children {
			token, isOwnerMark := strings.CutPrefix(path.Base(child), stage.OwnerMarkPrefix)
			if !isOwnerMark || liveTokens[token] {
				continue
			}
			isActive, err := conn.Scheduler.IsJobActive(ctx, hadoop.JobID(path.Base(jobDir)))
			if activeTokens[token] = activeTokens[token] || isActive; err == nil && !isActive {
				err = conn.FS.Remove(ctx, jobDir)
			}
			if err != nil {
				return err
			}
		}
	}
	workDirs, err := listOldDirs(conn.GetWorkDirRoot())
	for _, workDir := range workDirs {
		if token := path.Base(workDir); !activeTokens[token] && !liveTokens[token] {
			err = errors.Join(err, conn.FS.Remove(ctx, workDir))
		}
	}
	return err
}
