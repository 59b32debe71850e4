package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

type submitOptions struct {
	name string
	wait waitOptions
}

func (c *cli) newSubmitCommand() *cobra.Command {
	var options submitOptions
	command := &cobra.Command{
		Use:   "submit {BUNDLE | -- JAR [CLASS] [ARG...]}",
		Short: "Put a bundle, or a `hadoop jar` command line, in a drop",
		Long: "Pack a descriptor with its files, a directory or an archive as NAME.job.zip, and put\n" +
			"it in the drop atomically. After --, give what follows `hadoop jar`, with\n" +
			"-libjars, -files, -archives, -conf and -D unchanged.\n\n" +
			"With --drop, no configuration is read. With --wait, the exit code is the run's:\n" +
			"0 succeeded, 1 failed, 3 rejected, 4 killed, 5 not known.",
		Example: "  jobdrop submit --wait wordcount.job.toml\n" +
			"  jobdrop submit --wait --drop /srv/jobdrop/etl -- app.jar org.example.Main -D k=v /in /out",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && strings.EqualFold(filepath.Ext(args[0]), ".jar") {
				return nil
			}
			return cobra.ExactArgs(1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			return c.submitBundle(command.Context(), args, options)
		},
	}
	c.addDropFlag(command, "the drop `directory`")
	command.Flags().StringVar(&options.name, "name", "", "the bundle's `name` in the drop")
	options.wait.addFlags(command, "follow the run, and exit with its outcome")
	return command
}

// resolveTargetDrop returns the drop to write to. With --drop it reads no configuration, since senders seldom have
// one, and sets only drop.Dir.
func (c *cli) resolveTargetDrop() (drop settings.Drop, err error) {
	if c.dropDir != "" {
		drop.Dir, err = filepath.Abs(c.dropDir)
	} else if settings, loadErr := config.Load(c.configPath); loadErr != nil {
		err = fault.As(loadErr).WithHint("name the drop directory with --drop, or a configuration with -c")
	} else {
		drop, err = c.selectDrop(settings, "")
	}
	if err != nil {
		return drop, err
	}
	// With "/.", Stat fails if drop.Dir is a file or if this user may not search it.
	if _, err := os.Stat(drop.Dir + "/."); err != nil {
		return drop, newUsageError(fault.New(codeUsage, "the drop %s cannot be opened: %v", drop.Dir, errors.Unwrap(err)).
			WithHint("give --drop a directory that jobdrop watches, and run this as its owner"))
	}
	return drop, nil
}

func validateBundleName(name string) error {
	if name == "" || strings.HasPrefix(name, ".") || strings.Contains(name, "/") || escapeControls(name) != name || len(name) > settings.MaxNameBytes {
		return newUsageError(fault.New(codeUsage, "%q is not a valid bundle name", name).
			WithHint("give a name of at most %d bytes, with no slash and no leading dot", settings.MaxNameBytes))
	}
	return nil
}

func (c *cli) submitBundle(ctx context.Context, args []string, options submitOptions) error {
	drop, err := c.resolveTargetDrop()
	if err != nil {
		return err
	}
	var localBundle *send.LocalBundle
	if strings.EqualFold(filepath.Ext(args[0]), ".jar") {
		localBundle, err = send.ParseCommandLine(args, options.name)
	} else {
		localBundle, err = send.LoadBundle(args[0], options.name, drop)
	}
	if err != nil {
		return classifyBundleError(err)
	}
	if err := validateBundleName(localBundle.Name); err != nil {
		return err
	}

	progress := newProgressPrinter(c.stderr, localBundle.Name)
	upload, err := localBundle.WriteArchive(ctx, drop.Dir, func(bytes int) { progress.addUploadedBytes(bytes, localBundle.Size) })
	if err != nil {
		progress.close()
		return classifyBundleError(err)
	}
	if !options.wait.isEnabled() {
		progress.close()
		return c.printResult(upload, func(table *tableWriter) {
			table.printField("Dropped", upload.Archive)
			table.printField("Receipt", upload.Receipt)
		})
	}
	receipt, err := options.wait.waitForReceipt(ctx, upload.Name, upload.ReadOwnReceipt, newFlagCheck(drop.Dir, upload.Name), progress)
	if err != nil {
		return err
	}
	if err := c.printResult(receipt, func(table *tableWriter) { table.printReceipt(receipt) }); err != nil {
		return err
	}
	return getExitError(receipt.State)
}

func getExitError(state bundle.State) error {
	switch state {
	case bundle.Succeeded:
		return nil
	case bundle.Failed:
		return exitFailed
	case bundle.Rejected:
		return exitRejected
	case bundle.Killed:
		return exitKilled
	}
	return exitUnknown
}
