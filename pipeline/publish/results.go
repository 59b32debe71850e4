package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// A fetched result is at NAME.output or NAME.output.txt only while the name's receipt shows its
// run. At all other times it is at a hidden path, from which a withdrawn request or a repeated
// id restores it. Each name that shows the run has a copy of its own.

// hiddenResultRetention is how long a repeated id can restore a result after another request hid it.
const hiddenResultRetention = 7 * 24 * time.Hour

func hasFetchedResult(run *journal.Run) bool { return run != nil && run.Fetched != "" }

// getHiddenResultPath returns the path of name's copy of the result of run while that is not published.
func getHiddenResultPath(run *journal.Run, name string) string {
	if name == run.Name {
		return output.GetFetchTempName(run.Token)
	}
	return fmt.Sprintf("%s-%.8x", output.GetFetchTempName(run.Token), sha256.Sum256([]byte(name)))
}

// withResultLock calls change while no other name can move or copy the result of run.
func (p *Publisher) withResultLock(ctx context.Context, run *journal.Run, change func() error) error {
	unlock, err := p.resultLocks.Lock(ctx, run.Number)
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

// CheckResultPath returns an error if a result fetched in mode would overwrite a file of the sender's.
func (b *Bundle) CheckResultPath(mode bundle.FetchMode) *fault.Error {
	if target := output.GetFetchedName(b.Record.Name, mode); target != "" && target != b.Record.Fetched {
		if _, err := b.Root.Stat(target); err == nil {
			return fault.New(fault.OutputExists, "fetch_output would replace %s, which jobdrop has no record of writing", target).WithHint("delete it and send the bundle again")
		}
	}
	return nil
}

// hideResult moves the published result of b.LastRun to its hidden path.
func (p *Publisher) hideResult(ctx context.Context, b *Bundle) error {
	if !hasFetchedResult(b.LastRun) || b.Record.Fetched == "" || !b.hasFile(b.Record.Fetched) {
		return nil
	}
	return p.withResultLock(ctx, b.LastRun, func() error {
		if hiddenPath := getHiddenResultPath(b.LastRun, b.Record.Name); !b.hasFile(hiddenPath) {
			return b.Root.Rename(b.Record.Fetched, hiddenPath, safedir.Volatile)
		}
		return nil
	})
}

// ClearOutcome removes the flags and the published result of b.LastRun, so that neither is mistaken for the next request's.
func (p *Publisher) ClearOutcome(ctx context.Context, b *Bundle) error {
	if err := errors.Join(b.removeFlags(), p.hideResult(ctx, b)); err != nil || b.Record.Fetched == "" {
		return err
	}
	return b.Root.RemoveAll(b.Record.Fetched)
}

// publishResult moves the result of b.LastRun to b.Record.Fetched, and replaces what is there.
// It clears b.Record.Fetched if the run has no result, or if no copy is left.
func (p *Publisher) publishResult(ctx context.Context, b *Bundle) error {
	if !hasFetchedResult(b.LastRun) || b.Record.Fetched == "" {
		b.Record.Fetched = ""
		return nil
	}
	return p.withResultLock(ctx, b.LastRun, func() error {
		hiddenPath := getHiddenResultPath(b.LastRun, b.Record.Name)
		if !b.hasFile(hiddenPath) {
			if b.hasFile(b.Record.Fetched) {
				return nil
			}
			source, err := p.findUnmodifiedResult(ctx, b, b.LastRun.Number)
			if err != nil {
				return err
			} else if source == "" {
				b.Record.Fetched = ""
				return nil
			}
			if err := copyResult(ctx, b.Root, source, hiddenPath); err != nil {
				return err
			}
		}
		if err := p.saveResultFingerprint(ctx, b, hiddenPath); err != nil {
			return err
		}
		if err := b.Root.RemoveAll(b.Record.Fetched); err != nil {
			return err
		}
		return b.Root.Rename(hiddenPath, b.Record.Fetched, safedir.Volatile)
	})
}

// saveResultFingerprint records the result of b.LastRun, at path, before a sender first sees it. Only a repeated id reads it.
func (p *Publisher) saveResultFingerprint(ctx context.Context, b *Bundle, path string) error {
	if b.LastRun.ID == "" {
		return nil
	}
	run, err := p.Runs.GetRun(ctx, b.LastRun.Number)
	if err != nil || run.FetchedFingerprint != "" {
		return err
	}
	fingerprint, err := computeResultFingerprint(b.Root, path)
	if err != nil {
		return err
	}
	return p.Runs.UpdateRun(ctx, run.Number, func(run *journal.Run) { run.FetchedFingerprint = fingerprint })
}

// IsResultLost reports whether run fetched a result of which no copy is left, in the drop or in HDFS.
// Such a run cannot answer its id.
func (p *Publisher) IsResultLost(ctx context.Context, b *Bundle, run *journal.Run) (bool, error) {
	if !hasFetchedResult(run) {
		return false, nil
	}
	if uri := run.GetAttempt().Report.OutputURI; uri != "" {
		if writer, err := p.Journal.FindLastWriter(ctx, run.Drop, uri); err != nil || writer != nil && writer.Number == run.Number {
			return false, err
		}
	}
	var source string
	err := p.withResultLock(ctx, run, func() (err error) {
		source, err = p.findUnmodifiedResult(ctx, b, run.Number)
		return err
	})
	return source == "", err
}

// findUnmodifiedResult returns the path of a copy of a run's result that no sender has modified, or "".
func (p *Publisher) findUnmodifiedResult(ctx context.Context, b *Bundle, runNumber int64) (string, error) {
	run, err := p.Runs.GetRun(ctx, runNumber) // another name may have saved the fingerprint
	if err != nil || run == nil {
		return "", err
	}
	names, err := p.Journal.ListNamesByRun(ctx, runNumber)
	if err != nil {
		return "", err
	}
	candidates := []string{getHiddenResultPath(run, run.Name), getHiddenResultPath(run, b.Record.Name)}
	for _, name := range names {
		record, err := p.Journal.GetBundle(ctx, run.Drop, name)
		if err != nil {
			return "", err
		}
		candidates = append(candidates, getHiddenResultPath(run, name))
		if record.Run == runNumber && record.Fetched != "" {
			candidates = append(candidates, record.Fetched)
		}
	}
	for _, path := range candidates {
		if isUnmodified, err := b.isUnmodifiedResult(run, path); err != nil || isUnmodified {
			return path, err
		}
	}
	return "", nil
}

func (b *Bundle) isUnmodifiedResult(run *journal.Run, path string) (bool, error) {
	// A result that was never published, or that an older release published, has no fingerprint.
	if exists := b.hasFile(path); !exists || run.FetchedFingerprint == "" {
		return exists, nil
	}
	fingerprint, err := computeResultFingerprint(b.Root, path)
	return fingerprint == run.FetchedFingerprint, err
}

// DeleteModifiedResult deletes the name's hidden copy of the result of run if the sender has modified it.
func (p *Publisher) DeleteModifiedResult(ctx context.Context, b *Bundle, run *journal.Run) error {
	if !hasFetchedResult(run) {
		return nil
	}
	return p.withResultLock(ctx, run, func() error {
		if isUnmodified, err := b.isUnmodifiedResult(run, getHiddenResultPath(run, b.Record.Name)); err != nil || isUnmodified {
			return err
		}
		return b.DeleteHiddenResult(run)
	})
}

// DeleteHiddenResult deletes the name's hidden copy of the result of run, which may be nil.
func (b *Bundle) DeleteHiddenResult(run *journal.Run) error {
	if !hasFetchedResult(run) {
		return nil
	}
	return b.Root.RemoveAll(getHiddenResultPath(run, b.Record.Name))
}

// IsHiddenResultRetained reports whether garbage collection must keep the hidden result at path in drop, which was hidden age ago.
func IsHiddenResultRetained(ctx context.Context, j *journal.Journal, drop *settings.Drop, path string, age time.Duration) (bool, error) {
	if age < hiddenResultRetention && (drop.Keep == 0 || age < drop.Keep) {
		return true, nil
	}
	names, err := j.ListUnpublishedNames(ctx, drop.Dir)
	if err != nil {
		return true, err
	}
	for _, name := range names {
		record, err := j.GetBundle(ctx, drop.Dir, name)
		if err != nil {
			return true, err
		}
		if run, err := j.GetRun(ctx, record.Run); err != nil || run != nil && getHiddenResultPath(run, name) == path {
			return true, err
		}
	}
	return false, nil
}
