package dropdir

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// ownerUpdateInterval lets one write of the owner file cover a burst of submits.
const ownerUpdateInterval = 200 * time.Millisecond

// ownerFile is the content of .jobdrop, which names the journal that serves a directory. Its JSON form is the stored format.
type ownerFile struct {
	JournalID string `json:"journal"`
	Drop      string `json:"drop"`
	// SubmittedRun is the run whose job the cluster accepted last. A restored backup of the journal has no record of that submit.
	SubmittedRun int64 `json:"submitted,omitempty"`
	// Attempt is the number of that run's attempt. A file that journal format 1 wrote has none, which means 1.
	Attempt int `json:"attempt,omitempty"`
}

// NewJournalLostError returns the error for a bundle that another journal may have run.
func NewJournalLostError() *fault.Error {
	return fault.New(fault.JournalLost, "the journal that recorded whether this bundle has run is lost").
		WithHint("check the cluster; to run the bundle, send it again, with a new id if it has one")
}

// readOwnerFile returns found = true for invalid JSON too, so that the directory counts as another journal's.
func readOwnerFile(root *safedir.Dir) (owner ownerFile, found bool) {
	file, err := root.OpenFile(collect.OwnerFileName)
	if err != nil {
		return owner, false
	}
	defer file.Close()
	return owner, !errors.Is(json.NewDecoder(io.LimitReader(file, 64<<10)).Decode(&owner), io.EOF)
}

func writeOwnerFile(root *safedir.Dir, owner ownerFile, durability safedir.Durability) error {
	// A sender's directory of that name must not keep the daemon from starting.
	if stat, err := root.Stat(collect.OwnerFileName); err == nil && stat.IsDir() {
		if err := root.Rename(collect.OwnerFileName, safedir.NewTempName(), safedir.Volatile); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(owner) // strings and integers cannot fail
	return root.ReplaceFile(collect.OwnerFileName, append(text, '\n'), durability)
}

// claimOwnership records this journal as the owner of root. If another journal, or a later state of
// this one, has served root, its bundles may have run already: cutoffCtime then moves past them.
func (d *Dir) claimOwnership(ctx context.Context, root *safedir.Dir) (cutoffCtime int64, err error) {
	cutoffCtime, isKnownDrop, err := d.journal.GetCutoffCtime(ctx, d.drop.Dir)
	if err != nil {
		return 0, err
	}
	owner, hasOwner := readOwnerFile(root)
	if isKnownDrop && owner.JournalID == d.journal.ID() && owner.Drop == d.drop.Dir {
		if isCurrent, err := d.journal.HasRecordedSubmit(ctx, owner.SubmittedRun, max(owner.Attempt, 1)); err != nil || isCurrent {
			return cutoffCtime, err
		}
	}
	if hasOwner || !isKnownDrop && hasReceipts(root) {
		d.log.Warn("the journal does not record all runs of this directory; its bundles run only when they are sent again")
		if err := d.discardRecords(ctx); err != nil {
			return 0, err
		}
		// The cutoff is compared with ctimes, so it must come from the file system's clock.
		if err := writeOwnerFile(root, ownerFile{}, safedir.Durable); err != nil {
			return 0, err
		}
		stat, err := root.Stat(collect.OwnerFileName)
		if err != nil {
			return 0, err
		}
		cutoffCtime = stat.Ctime
	}
	if err := d.journal.SetCutoffCtime(ctx, d.drop.Dir, cutoffCtime); err != nil {
		return 0, err
	}
	return cutoffCtime, writeOwnerFile(root, ownerFile{JournalID: d.journal.ID(), Drop: d.drop.Dir}, safedir.Durable)
}

// discardRecords ends the drop's unsubmitted runs and deletes its bundle records, which are out of date.
func (d *Dir) discardRecords(ctx context.Context) error {
	openRuns, err := d.journal.ListOpenRuns(ctx)
	if err != nil {
		return err
	}
	for _, run := range openRuns {
		switch attempt := run.GetAttempt(); {
		case run.Drop != d.drop.Dir || run.IsSubmitted() || attempt.Outcome != "":
		case d.handlers.StopRun != nil:
			err = d.handlers.StopRun(ctx, run.Number, NewJournalLostError())
		default: // called by Open, so the run is not in memory yet
			attempt.Outcome, attempt.Error = bundle.Unknown, NewJournalLostError()
			err = d.journal.SaveRun(ctx, run, safedir.Volatile)
		}
		if err != nil {
			return err
		}
	}
	return d.journal.DeleteBundles(ctx, d.drop.Dir)
}

func hasReceipts(root *safedir.Dir) bool {
	return errors.Is(root.ForEachName(".", func(name string) error {
		if strings.HasSuffix(name, bundle.ReceiptSuffix) {
			return fs.SkipAll
		}
		return nil
	}), fs.SkipAll)
}

// CheckOwnership fails if a daemon on another host, which the directory lock does not exclude,
// has claimed mount. The daemon that started last keeps the directory.
func (d *Dir) CheckOwnership(mount *Mount) error {
	if !mount.Root.IsRemote() {
		return nil
	}
	if owner, found := readOwnerFile(mount.Root); found && owner.JournalID != d.journal.ID() {
		return fault.New(fault.BadConfig, "%s names the journal of another daemon", collect.OwnerFileName).WithHint("stop one of the two daemons, and restart the other")
	}
	return nil
}

// RecordSubmit has the owner file name an attempt whose job the cluster has accepted. It does not block.
func (d *Dir) RecordSubmit(runNumber int64, attemptNumber int) {
	d.latestOwner.Store(&ownerFile{d.journal.ID(), d.drop.Dir, runNumber, attemptNumber})
	retry.Signal(d.ownerChanged)
}

func (d *Dir) updateOwnerFile(ctx context.Context) {
	for retry.Sleep(ctx, ownerUpdateInterval, nil) == nil {
		select {
		case <-ctx.Done():
		case <-d.ownerChanged:
			if mount := d.mount.Load(); mount != nil && d.CheckOwnership(mount) == nil {
				_ = writeOwnerFile(mount.Root, *d.latestOwner.Load(), safedir.Volatile) // writing a receipt reports the same error
			}
		}
	}
}
