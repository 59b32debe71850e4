package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/pipeline/intake"
	"github.com/jobdrop/jobdrop/watcher"
)

// WaitUntilReconciled returns when the service has acted on every change made so far to its first
// drop, so that a test can assert that something did not happen. ctx bounds the wait.
func (s *Service) WaitUntilReconciled(ctx context.Context) error {
	d := s.drops[0]
	if err := d.waitForWatcher(ctx); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.config.Dir)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		if !watcher.IsHidden(entry.Name()) {
			names[collect.GuessBundleNames(entry.Name())[0]] = true
		}
	}
	for name := range names {
		if err := d.reconcileUntilStable(ctx, name); err != nil {
			return err
		}
	}
	if d.config.Keep == 0 {
		return nil
	}
	if d.config.Keep < time.Second {
		time.Sleep(d.config.Keep) // makes every bundle that has a flag due for removal
	}
	return d.intake.ExpireBundles(ctx, time.Time{}, time.Now().Add(-d.config.Keep))
}

// waitForWatcher creates a sentinel file and waits until the watcher has indexed it. Events are delivered in order.
func (d *drop) waitForWatcher(ctx context.Context) error {
	target := "barrier-" + rand.Text()
	sentinel := filepath.Join(d.config.Dir, target+".filepart")
	if err := os.WriteFile(sentinel, nil, 0o644); err != nil {
		return err
	}
	for {
		if mount, err := d.dir.GetMount(); err == nil && len(mount.Watcher.ListTempFiles(target)) > 0 {
			return os.Remove(sentinel)
		}
		if err := retry.Sleep(ctx, time.Millisecond, nil); err != nil {
			return errors.Join(errors.New("the watcher did not report the sentinel file"), err)
		}
	}
}

// reconcileUntilStable reconciles name until it has no pending request, or until that request
// has had the same reason before and after the debounce interval, which admission must outlast.
func (d *drop) reconcileUntilStable(ctx context.Context, name string) error {
	for previousReason := ""; ; {
		var reason string
		err := d.intake.ReconcileAndCall(ctx, name, func(record *journal.Bundle) error {
			if pending := record.Pending; pending != nil && !pending.Receipt.State.IsFinal() {
				reason = pending.Receipt.Reason
			}
			return nil
		})
		if err != nil || reason == "" || reason == previousReason {
			return err
		}
		previousReason = reason
		if err := retry.Sleep(ctx, intake.DebounceInterval, nil); err != nil {
			return err
		}
	}
}
