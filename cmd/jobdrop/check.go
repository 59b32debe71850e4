package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/pipeline/preview"
)

// maxPrintedSplits is the number of splits in the text output. The JSON output has all of them.
const maxPrintedSplits = 10

func (c *cli) newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check BUNDLE",
		Short: "Show what a bundle would do, and change nothing",
		Long: "Read a descriptor, a directory or an archive as the daemon would, and print its\n" +
			"libraries, its splits and what was inferred from its class files. With --json,\n" +
			"also print every split and the job's whole configuration.",
		Example: "  jobdrop check wordcount.job.toml\n  jobdrop check --json --drop /srv/jobdrop/etl report/",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			settings, err := config.Load(c.configPath)
			if err != nil {
				return err
			}
			drop, err := c.selectDrop(settings, args[0])
			if err != nil {
				return err
			}
			if _, err := os.Stat(args[0]); err != nil {
				return classifyBundleError(fault.New(fault.MissingFile, "%v", err).WithHint("correct the path"))
			}
			result, err := preview.Check(command.Context(), drop, settings.StateDir, args[0])
			if err != nil {
				return classifyBundleError(err)
			}
			return c.printResult(result, func(table *tableWriter) { table.printPreview(result) })
		},
	}
	c.addDropFlag(command, "the drop `directory` whose settings apply")
	return command
}

func (table *tableWriter) printPreview(p *preview.Preview) {
	table.printField("Bundle", fmt.Sprintf("%s (%s)", p.Name, p.Kind))
	table.printField("Runs", fmt.Sprintf("as %s on the cluster %s", p.User, p.Cluster))
	if p.Jar != nil {
		table.printField("Jar", p.Jar.Name)
	}
	table.printField("Libraries", listFileNames(p.Tmpjars)...)
	table.printField("Files", listFileNames(p.Tmpfiles)...)
	table.printField("Archives", listFileNames(p.Tmparchives)...)
	table.printField("Input", p.Inputs...)
	table.printField("Output", p.Output)
	table.printField("Note", p.Notes...)

	if len(p.Inferred) > 0 {
		table.printHeading("Inferred from the class files")
		for _, key := range slices.Sorted(maps.Keys(p.Inferred)) {
			table.printRow("  "+key, p.Inferred[key])
		}
	}
	if len(p.Splits) > 0 {
		table.printSplits(p.Splits)
	}
}

func (table *tableWriter) printSplits(splits []split.Split) {
	var total int64
	for _, inputSplit := range splits {
		total += inputSplit.Length
	}
	table.printHeading(fmt.Sprintf("Splits: %s, with %s in all", humanize.Comma(int64(len(splits))), humanize.IBytes(uint64(total))))
	for _, inputSplit := range splits[:min(len(splits), maxPrintedSplits)] {
		table.printRow("  "+inputSplit.Path, "from "+humanize.Comma(inputSplit.Start), humanize.IBytes(uint64(inputSplit.Length)), strings.Join(inputSplit.Hosts, ", "))
	}
	if len(splits) > maxPrintedSplits {
		table.printRow(fmt.Sprintf("  and %d more; --json lists them all", len(splits)-maxPrintedSplits))
	}
}

func listFileNames(files []bundle.File) (names []string) {
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names
}
