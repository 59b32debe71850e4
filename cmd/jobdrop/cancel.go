package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

func (c *cli) newCancelCommand() *cobra.Command {
	var wait waitOptions
	command := &cobra.Command{
		Use:   "cancel NAME",
		Short: "Kill all of a bundle's unfinished runs",
		Long: "Write NAME.cancel in the drop. With --drop, no configuration is read.\n" +
			"The exit code is 1 if NAME has no unfinished run or, with --wait, if the run\n" +
			"ended before the cancel took effect.",
		Example: "  jobdrop cancel --wait wordcount",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return c.cancelRuns(command.Context(), args[0], wait)
		},
	}
	c.addDropFlag(command, "the drop `directory`")
	wait.addFlags(command, "wait until the runs have ended")
	return command
}

func (c *cli) cancelRuns(ctx context.Context, name string, wait waitOptions) error {
	drop, err := c.resolveTargetDrop()
	if err = errors.Join(err, validateBundleName(name)); err != nil {
		return err
	}
	basePath := filepath.Join(drop.Dir, name)
	if _, err := os.Stat(basePath + bundle.ReceiptSuffix); errors.Is(err, os.ErrPermission) {
		return err
	}
	pending := send.HasPendingArchive(drop.Dir, name) // before the receipt, which the daemon writes first
	before := send.ReadReceipt(basePath + bundle.ReceiptSuffix)
	// If false, the receipt's outcome is final, and only older runs can be cancelled.
	cancelsLatest := pending || before != nil && !before.State.IsFinal()
	switch {
	case cancelsLatest:
	case before == nil:
		return fault.New(codeNoRun, "%s has no receipt in %s", name, drop.Dir).WithHint("give the bundle's name as jobdrop status shows it, with no suffix")
	case len(before.ActiveRuns) == 0:
		return fault.New(codeNoRun, "%s has no unfinished run: its state is %s", name, before.State)
	}
	runs := listUnfinishedRuns(before)
	if err := renameio.WriteFile(basePath+bundle.CancelSuffix, nil, 0o644, renameio.WithTempDir(drop.Dir)); err != nil {
		return err
	}
	cancelledAt := time.Now()
	if !wait.isEnabled() {
		var latest int64
		if len(runs) > 0 {
			latest = slices.Max(runs)
		}
		return c.printResult(map[string]any{"name": name, "run": latest, "runs": runs, "cancel": basePath + bundle.CancelSuffix}, func(table *tableWriter) {
			table.printRow("Requested cancellation of " + name + ".")
			table.printField("  Runs", strings.Trim(fmt.Sprint(runs), "[]"))
		})
	}

	readReceipt := func() (*bundle.Receipt, error) {
		receipt := send.ReadReceipt(basePath + bundle.ReceiptSuffix)
		switch {
		case pending && (receipt == nil || receipt.State.IsFinal() && send.HasPendingArchive(drop.Dir, name)):
			return nil, nil // the daemon has not processed the archive yet
		case pending:
			return send.ReadReceipt(basePath + bundle.ReceiptSuffix), nil // the receipt may have been written since the first read
		// A waiting bundle may have been accepted just before the cancel.
		case receipt == nil || before.Run != 0 && receipt.Run != before.Run && receipt.Times.Taken.After(cancelledAt):
			return nil, send.ErrReplaced
		}
		return receipt, nil
	}
	hasFlag := newFlagCheck(drop.Dir, name)
	isDone := func(receipt *bundle.Receipt) (bool, error) {
		if len(receipt.ActiveRuns) > 0 || !cancelsLatest {
			return len(receipt.ActiveRuns) == 0, nil
		}
		return hasFlag(receipt)
	}
	receipt, err := wait.waitForReceipt(ctx, name, readReceipt, isDone, newProgressPrinter(c.stderr, name))
	if err != nil {
		return err
	}
	err = c.printResult(receipt, func(table *tableWriter) {
		if table.printReceipt(receipt); !cancelsLatest {
			table.printRow("The older runs of " + name + " have ended.")
		}
	})
	if err == nil && cancelsLatest && (receipt.Error == nil || receipt.Error.Code != fault.Cancelled) {
		return exitFailed
	}
	return err
}

// listUnfinishedRuns returns the numbers of the unfinished runs in receipt. receipt may be nil.
func listUnfinishedRuns(receipt *bundle.Receipt) []int64 {
	runs := []int64{}
	if receipt == nil {
		return runs
	}
	for _, active := range receipt.ActiveRuns {
		runs = append(runs, active.Run)
	}
	if receipt.Run != 0 && !receipt.State.IsFinal() {
		runs = append(runs, receipt.Run)
	}
	return runs
}
