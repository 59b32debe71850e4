// Package publish renders receipts and flags from the journal, and writes them and fetched results beside a bundle.
// Its callers hold the lock of the bundle's name, so an old flag never follows a newer request.
package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/keymutex"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

var receiptSeed = maphash.MakeSeed()

// Runs is the part of a drop's runner that publishing uses.
type Runs interface {
	// GetRun returns a snapshot of a run, or nil if number is 0.
	GetRun(ctx context.Context, number int64) (*journal.Run, error)
	// ListUnfinishedRuns returns the runs of name, and followedRun, that are not final, oldest first.
	ListUnfinishedRuns(name string, followedRun int64) []*journal.Run
	// UpdateRun applies change to an open or closed run, and saves it without a sync.
	UpdateRun(ctx context.Context, number int64, change func(*journal.Run)) error
}

// Publisher publishes for all names of one drop.
type Publisher struct {
	Journal *journal.Journal
	Runs    Runs

	resultLocks keymutex.Map[int64] // by run number; acquired after the name and id locks
}

// Bundle is the state of one name while its lock is held.
type Bundle struct {
	Root       *safedir.Dir
	RootInode  uint64
	EntryFiles []safedir.Entry // the descriptors and archives that are in Root now
	Cache      *Cache

	Record      *journal.Bundle
	LastRun     *journal.Run // the run that Record.Run names, or nil
	IsDirty     bool         // Record differs from the journal
	IsWithdrawn bool         // a pending request has just been withdrawn
}

// Cache identifies the last receipt of a name that was not final, so that it is not written twice.
type Cache struct {
	root        *safedir.Dir
	receiptHash uint64
}

// Publish saves b.Record and brings the files beside the bundle up to date. The old flag and its
// result are removed first, then the new result and the receipt are written, and the new flag last.
func (p *Publisher) Publish(ctx context.Context, b *Bundle) error {
	if !b.Record.PublishedAt.IsZero() {
		return errors.Join(p.updateActiveRuns(b), p.Save(ctx, b))
	}
	receipt := p.renderReceipt(b)
	if receipt == nil {
		return p.retractReceipt(ctx, b)
	}
	// A full state disk must not keep the receipt from reporting it.
	saveErr := p.Save(ctx, b)
	switch {
	case !receipt.State.IsFinal():
	case saveErr != nil:
		deferOutcome(receipt, "for the journal in state_dir: "+saveErr.Error())
	case receipt.State == bundle.Killed && slices.ContainsFunc(receipt.ActiveRuns, func(run bundle.ActiveRun) bool { return run.Stopping }):
		deferOutcome(receipt, "for the runs in active_runs to be killed")
	default:
		return p.publishOutcome(ctx, b)
	}
	return errors.Join(saveErr, p.publishProgress(ctx, b, receipt))
}

// Save writes b.Record to the journal if it has changed.
func (p *Publisher) Save(ctx context.Context, b *Bundle) error {
	if !b.IsDirty {
		return nil
	}
	err := p.Journal.SaveBundle(ctx, b.Record)
	b.IsDirty = err != nil
	return err
}

// publishProgress writes a receipt that is not final.
func (p *Publisher) publishProgress(ctx context.Context, b *Bundle, receipt *bundle.Receipt) error {
	content, err := receipt.EncodeJSON()
	if err != nil {
		return err
	}
	if current := (Cache{b.Root, maphash.Bytes(receiptSeed, content)}); current != *b.Cache {
		if err := errors.Join(b.removeFlags(), p.hideResult(ctx, b), b.Root.ReplaceFile(b.GetReceiptPath(), content, safedir.Volatile)); err != nil {
			return err
		}
		*b.Cache = current
	}
	b.removePendingFiles()
	return nil
}

// publishOutcome writes the result, the final receipt and the flag.
func (p *Publisher) publishOutcome(ctx context.Context, b *Bundle) error {
	*b.Cache = Cache{}
	moveResult := p.publishResult
	if b.Record.Pending != nil {
		moveResult = p.hideResult
	}
	if err := b.removeFlags(); err != nil {
		return err
	}
	if err := moveResult(ctx, b); err != nil {
		return err
	}
	receipt := p.renderReceipt(b)
	if err := b.writeFinalReceipt(receipt); err != nil {
		return err
	}
	b.removePendingFiles()
	if b.Record.Pending != nil || !b.Record.FlagDeleted {
		flagPath, content := receipt.FormatFlag()
		if err := b.Root.ReplaceFile(flagPath, content, safedir.Durable); err != nil {
			return err
		}
	}
	b.Record.PublishedAt, b.Record.PublishedElsewhere, b.IsDirty = time.Now(), !b.IsInOriginalDir(), true
	return p.Save(ctx, b)
}

// updateActiveRuns rewrites a published receipt that lists active runs, unless the sender has deleted it.
func (p *Publisher) updateActiveRuns(b *Bundle) error {
	if !b.Record.ListsActiveRuns || !b.hasFile(b.GetReceiptPath()) {
		return nil
	}
	if receipt := p.renderReceipt(b); receipt != nil {
		return b.writeFinalReceipt(receipt)
	}
	return nil
}

// retractReceipt removes the receipt of a withdrawn request, for a name that has no run.
func (p *Publisher) retractReceipt(ctx context.Context, b *Bundle) error {
	if !b.IsDirty {
		return nil
	}
	if b.IsWithdrawn {
		if err := b.Root.Remove(b.GetReceiptPath()); err != nil {
			return err
		}
	}
	b.Record.PublishedAt = time.Now()
	return p.Save(ctx, b)
}

// GetReceiptPath returns the path of the name's receipt in b.Root.
func (b *Bundle) GetReceiptPath() string { return b.Record.Name + bundle.ReceiptSuffix }

// IsInOriginalDir reports whether b.Root is the directory that the bundle was sent to.
func (b *Bundle) IsInOriginalDir() bool {
	return b.Record.DirInode == 0 || b.Record.DirInode == b.RootInode
}

// HasFlag reports whether NAME.succeeded or NAME.failed exists.
func (b *Bundle) HasFlag() bool {
	return slices.ContainsFunc(collect.FlagSuffixes, func(suffix string) bool {
		_, err := b.Root.Stat(b.Record.Name + suffix)
		return err == nil
	})
}

// CheckFlagPaths returns an error if a directory is at the path of either flag.
func (b *Bundle) CheckFlagPaths() *fault.Error {
	for _, suffix := range collect.FlagSuffixes {
		if flagPath := b.Record.Name + suffix; b.isDir(flagPath) {
			return fault.New(fault.MisnamedBundle, "the directory %s has the name of the bundle's flag", flagPath).WithHint("rename it and send the bundle again")
		}
	}
	return nil
}

// removeFlags skips a directory with a flag's name, which is the sender's.
func (b *Bundle) removeFlags() (err error) {
	for _, suffix := range collect.FlagSuffixes {
		if flagPath := b.Record.Name + suffix; !b.isDir(flagPath) {
			err = errors.Join(err, b.Root.Remove(flagPath))
		}
	}
	return err
}

func (b *Bundle) writeFinalReceipt(receipt *bundle.Receipt) error {
	content, err := receipt.EncodeJSON()
	if err == nil {
		err = b.Root.ReplaceFile(b.GetReceiptPath(), content, safedir.Durable)
	}
	if isListed := len(receipt.ActiveRuns) > 0; err == nil && isListed != b.Record.ListsActiveRuns {
		b.Record.ListsActiveRuns, b.IsDirty = isListed, true
	}
	return err
}

// FormatPendingFileName returns the name of the hidden file that jobdrop submit writes beside
// the archive of a bundle name with that mtime. The daemon deletes it when it answers the archive.
// A missing receipt is no substitute, since senders may delete receipts.
func FormatPendingFileName(name string, mtime time.Time) string {
	// SMB does not report nanoseconds.
	return fmt.Sprintf("%spending-%.8x-%d", safedir.TempPrefix, sha256.Sum256([]byte(name)), mtime.UnixMicro())
}

// removePendingFiles signals to jobdrop submit that the name's archive has an answer, and so may be replaced.
func (b *Bundle) removePendingFiles() {
	isRejected := b.Record.Pending != nil && b.Record.Pending.Receipt.State.IsFinal()
	for _, entry := range b.EntryFiles {
		if collect.HasSuffix(entry.Path, bundle.ZipSuffix) && (isRejected || entry.FileStat == b.Record.Snapshot.EntryFiles[entry.Path].FileStat) {
			_ = b.Root.Remove(FormatPendingFileName(b.Record.Name, time.Unix(0, entry.Mtime))) // submit also checks the receipt
		}
	}
}

func (b *Bundle) hasFile(path string) bool {
	_, err := b.Root.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (b *Bundle) isDir(path string) bool {
	stat, err := b.Root.Stat(path)
	return err == nil && stat.IsDir()
}
