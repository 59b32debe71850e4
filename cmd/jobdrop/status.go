package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/daemon/monitor"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/systemd"
)

func (c *cli) newStatusCommand() *cobra.Command {
	var filter journal.Filter
	var states []string
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List the latest runs, or show one",
		Long: "List the bundles that have not been accepted, and then the latest runs. With a NAME,\n" +
			"also show its newest run in full. This reads the journal, whether or not the\n" +
			"daemon is running, so it is for root and the service user.",
		Example: "  jobdrop status --state failed,rejected\n  jobdrop status wordcount",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			filter.Name = strings.Join(args, "")
			for _, argument := range states {
				state := bundle.State(strings.ToLower(strings.TrimSpace(argument)))
				if !slices.Contains(bundle.States, state) {
					return newUsageError(fault.New(codeUsage, "%q is not a state", argument).WithHint("give one of %v", bundle.States))
				}
				filter.States = append(filter.States, state)
			}
			return c.printStatus(command.Context(), filter)
		},
	}
	c.addDropFlag(command, "show only this drop `directory`")
	command.Flags().StringSliceVar(&states, "state", nil, "show only these `states`, as in queued,running")
	command.Flags().IntVarP(&filter.Limit, "limit", "n", 20, "show at most this many runs; 0 for all")
	return command
}

func (c *cli) printStatus(ctx context.Context, filter journal.Filter) error {
	settings, err := config.Load(c.configPath)
	if err != nil {
		return err
	}
	if c.dropDir != "" {
		drop, err := c.selectDrop(settings, "")
		if err != nil {
			return err
		}
		filter.Drop = drop.Dir
	}
	entries, err := listRuns(ctx, settings, filter)
	if err != nil {
		return err
	}
	if filter.Name != "" && len(entries) == 0 {
		return fault.New(codeNoRun, "the journal has no run of %s", filter.Name).
			WithHint("give the bundle's name with no suffix; if it was just submitted, check that the daemon is running")
	}
	return c.printResult(map[string]any{"runs": entries}, func(table *tableWriter) {
		table.printRuns(entries)
		if filter.Name != "" {
			table.printReceipt(&entries[0].Receipt)
			table.printTimeline(entries[0].Timeline)
		}
	})
}

func listRuns(ctx context.Context, settings *config.Config, filter journal.Filter) ([]monitor.Entry, error) {
	j, err := journal.OpenReadOnly(ctx, settings.StateDir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return []monitor.Entry{}, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, fault.New(fault.PermissionDenied, "the journal cannot be read: %v", err).
			WithHint("run this as root or the service user, or read NAME%s in the drop", bundle.ReceiptSuffix)
	case err != nil:
		return nil, err
	}
	defer j.Close()
	entries, err := monitor.ListEntries(ctx, j, filter)
	if err != nil || filter.Name == "" || len(filter.States) > 0 {
		return entries, err
	}
	for _, drop := range settings.Drops {
		if filter.Drop == "" || filter.Drop == drop.Dir {
			if entries, err = prependFollowedRun(ctx, j, drop.Dir, filter.Name, entries); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// prependFollowedRun puts the run of another name first in entries, if name's last request was deduplicated to it by
// its id.
func prependFollowedRun(ctx context.Context, j *journal.Journal, dropDir, name string, entries []monitor.Entry) ([]monitor.Entry, error) {
	record, err := j.GetBundle(ctx, dropDir, name)
	if err != nil || record.Pending != nil {
		return entries, err
	}
	run, err := j.GetRun(ctx, record.Run)
	if err != nil || run == nil || run.Name == name {
		return entries, err
	}
	entry := monitor.NewEntry(run)
	entry.Notice = fmt.Sprintf("this run is also the result of %s, which has the same id", name)
	return slices.Insert(entries, 0, entry), nil
}

func (table *tableWriter) printRuns(entries []monitor.Entry) {
	if len(entries) == 0 {
		table.printRow("No runs.")
		return
	}
	table.printRow("RUN", "DROP", "NAME", "STATE", "TAKEN", "TIME", "JOB", "DETAIL")
	for _, entry := range entries {
		run, taken, detail := "-", "-", entry.Reason
		if entry.Run != 0 {
			run, taken = strconv.FormatInt(entry.Run, 10), entry.Times.Taken.Local().Format(time.DateTime)
		}
		if entry.Error != nil {
			detail = string(entry.Error.Code)
		} else if entry.State == bundle.Running {
			detail = formatProgress(&entry.Receipt)
		}
		table.printRow(run, strings.TrimPrefix(entry.Drop, systemd.DropRoot+"/"), entry.Name, string(entry.State), taken,
			cmp.Or(formatElapsed(&entry.Receipt), "-"), cmp.Or(string(entry.JobID), "-"), detail)
	}
}

func (table *tableWriter) printTimeline(events []journal.Event) {
	if len(events) > 0 {
		table.printHeading("Timeline")
	}
	for _, event := range events {
		table.printRow("  "+event.At.Local().Format(time.TimeOnly), fmt.Sprintf("+%.3fs", event.At.Sub(events[0].At).Seconds()), event.Description)
	}
}
