package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon/config"
)

// newManCommand returns the command that generates the man page from the --help texts, so that the two cannot differ.
func (c *cli) newManCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man", Hidden: true, Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			root := command.Root()
			fmt.Fprintf(c.stdout, ".TH JOBDROP 1 \"\" \"jobdrop %s\"\n.SH NAME\njobdrop \\- %s\n", escapeRoff(getVersion()), escapeRoff(root.Short))
			fmt.Fprint(c.stdout, ".SH SYNOPSIS\n.B jobdrop\n.I command\n.RI [ flags ]\n.SH DESCRIPTION\n")
			prose, _ := strings.CutSuffix(root.Long, exitCodeHelp)
			writeManText(c.stdout, prose, root.PersistentFlags().FlagUsagesWrapped(72))
			fmt.Fprint(c.stdout, ".SH COMMANDS\n")
			writeManCommands(c.stdout, root)
			fmt.Fprint(c.stdout, ".SH EXIT STATUS\n")
			_, codes, _ := strings.Cut(exitCodeHelp, "\n")
			writeManText(c.stdout, "", codes)
			fmt.Fprint(c.stdout, ".SH FILES\n")
			writeManText(c.stdout, "", config.DefaultPath+"\n"+config.DefaultStateDir+"\n/usr/share/doc/jobdrop")
		},
	}
}

func writeManCommands(out io.Writer, parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.IsAvailableCommand() || parent.Name() == "completion" {
			continue
		}
		command.DisableFlagsInUseLine = true
		fmt.Fprintf(out, ".SS %s\n", escapeRoff(command.UseLine()))
		writeManText(out, command.Short+".\n\n"+command.Long, command.LocalNonPersistentFlags().FlagUsagesWrapped(72), command.Example)
		writeManCommands(out, command)
	}
}

// writeManText writes prose as paragraphs, and then blocks as preformatted text.
func writeManText(out io.Writer, prose string, blocks ...string) {
	if prose = strings.TrimSpace(prose); prose != "" {
		fmt.Fprintln(out, strings.ReplaceAll(escapeRoff(prose), "\n\n", "\n.PP\n"))
	}
	for _, block := range blocks {
		if block != "" {
			fmt.Fprintf(out, ".PP\n.EX\n%s\n.EE\n", escapeRoff(strings.TrimRight(block, "\n")))
		}
	}
}

var escapeRoff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "`", `\(ga`, "'", `\(aq`, "\n.", "\n\\&.").Replace
