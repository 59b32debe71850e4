package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// waitOptions are --wait, and --timeout, which implies it.
type waitOptions struct {
	wait    bool
	timeout time.Duration
}

func (o *waitOptions) addFlags(command *cobra.Command, usage string) {
	command.Flags().BoolVarP(&o.wait, "wait", "w", false, usage)
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "like --wait, with a time limit such as 90m; the run is not affected")
}

func (o waitOptions) isEnabled() bool { return o.wait || o.timeout != 0 }

// waitForReceipt polls until isDone accepts a receipt that readReceipt returns, or until o.timeout expires.
func (o waitOptions) waitForReceipt(
	ctx context.Context, name string, readReceipt func() (*bundle.Receipt, error), isDone func(*bundle.Receipt) (bool, error), progress *progressPrinter,
) (*bundle.Receipt, error) {
	defer progress.close()
	if o.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("timed out after %s", o.timeout))
		defer cancel()
	}
	receipt, err := pollReceipt(ctx, readReceipt, isDone, progress)
	if err != nil {
		cause := fault.New(codeNoOutcome, "stopped waiting for %s: %v", name, err).WithHint("its receipt will have the outcome")
		if errors.Is(err, send.ErrReplaced) {
			cause = cause.WithHint("jobdrop status shows whether it ran; give runs that overlap different names with --name")
		}
		return nil, exitError{cause, exitUnknown}
	}
	return receipt, nil
}

// pollReceipt polls, because a network file system sends no events.
func pollReceipt(
	ctx context.Context, readReceipt func() (*bundle.Receipt, error), isDone func(*bundle.Receipt) (bool, error), progress *progressPrinter,
) (*bundle.Receipt, error) {
	delays := retry.NewBackOff(2*time.Millisecond, 80*time.Millisecond) // at most 96 ms with jitter
	var final *bundle.Receipt
	for {
		receipt, err := readReceipt()
		if final != nil && errors.Is(err, send.ErrReplaced) {
			return final, nil // the name's next request removed the flag between two polls
		} else if err != nil {
			return nil, err
		}
		progress.update(receipt)
		if receipt != nil && receipt.State.IsFinal() {
			if done, err := isDone(receipt); done || err != nil {
				return receipt, err
			}
			if final == nil {
				delays.Reset() // the flag follows within one sync
			}
			final = receipt
		}
		if retry.Sleep(ctx, delays.NextBackOff(), nil) != nil {
			return nil, context.Cause(ctx)
		}
	}
}

// flagTimeout bounds the wait for a flag after its final receipt: another program may have deleted the flag.
const flagTimeout = time.Minute

// newFlagCheck returns a function that reports whether the flag of a final receipt exists in dropDir.
func newFlagCheck(dropDir, name string) func(*bundle.Receipt) (bool, error) {
	getDeadline := sync.OnceValue(func() time.Time { return time.Now().Add(flagTimeout) })
	return func(receipt *bundle.Receipt) (bool, error) {
		flag, _ := (&bundle.Receipt{Name: name, State: receipt.State}).FormatFlag()
		_, err := os.Lstat(filepath.Join(dropDir, flag))
		if err != nil && time.Now().After(getDeadline()) {
			return false, fmt.Errorf("the receipt says %s, but %s did not appear within %s", receipt.State, flag, flagTimeout)
		}
		return err == nil, nil
	}
}
