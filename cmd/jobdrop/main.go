// Command jobdrop runs the Hadoop jobs that are dropped into a directory.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal terminates the process immediately
	os.Exit(int(executeCommand(ctx, os.Args[1:], os.Stdout, os.Stderr)))
}

// cli holds the output streams and flag values that all commands share.
type cli struct {
	stdout, stderr io.Writer
	configPath     string
	json           bool
	dropDir        string
}

func executeCommand(ctx context.Context, args []string, stdout, stderr io.Writer) exitCode {
	c := &cli{stdout: stdout, stderr: stderr}
	root := c.newRootCommand()
	root.SetArgs(args)
	isParsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { isParsed = true }
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !isParsed {
		err = newUsageError(fault.New(codeUsage, "%s", strings.Join(strings.Fields(err.Error()), " ")).WithHint("see %s --help", command.CommandPath()))
	}
	return c.reportError(err)
}

func (c *cli) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "jobdrop",
		Short: "Run the Hadoop jobs that are dropped into a directory",
		Long: "jobdrop watches drop directories. It runs each bundle, a jar and a descriptor, as a\n" +
			"MapReduce job, and writes a receipt beside it.\n\n" + exitCodeHelp,
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&c.configPath, "config", "c", cmp.Or(os.Getenv("JOBDROP_CONFIG"), config.DefaultPath), "configuration `file`, also from $JOBDROP_CONFIG")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	root.AddCommand(c.newRunCommand(), c.newCheckCommand(), c.newSubmitCommand(), c.newStatusCommand(), c.newCancelCommand(),
		c.newDoctorCommand(), c.newServiceCommand(), c.newVersionCommand(), c.newManCommand())
	return root
}

func (c *cli) addDropFlag(command *cobra.Command, usage string) {
	command.Flags().StringVar(&c.dropDir, "drop", "", usage)
	_ = command.MarkFlagDirname("drop")
}

// selectDrop returns the drop that contains --drop or else bundlePath. Without --drop, it falls back to the only
// configured drop.
func (c *cli) selectDrop(configuration *config.Config, bundlePath string) (settings.Drop, error) {
	if path := cmp.Or(c.dropDir, bundlePath); path != "" {
		if drop, found := configuration.FindDropContaining(path); found {
			return drop, nil
		}
	}
	if c.dropDir == "" && len(configuration.Drops) == 1 {
		return configuration.Drops[0], nil
	}
	var dirs []string
	for _, drop := range configuration.Drops {
		dirs = append(dirs, drop.Dir)
	}
	problem := "has several drops"
	if c.dropDir != "" {
		problem = fmt.Sprintf("has no drop %s", c.dropDir)
	}
	return settings.Drop{}, newUsageError(fault.New(codeUsage, "%s %s", configuration.Path, problem).WithHint("give --drop with one of %s", strings.Join(dirs, ", ")))
}
