// Command sandbox runs a real single-node Hadoop cluster on loopback until it receives a signal or, if a command
// is given, until that command exits.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

func main() {
	var options sandbox.Options
	flag.IntVar(&options.DataNodes, "datanodes", 1, "the number of DataNodes")
	flag.BoolVar(&options.NoWorkers, "no-workers", false, "accept jobs but never run them")
	flag.BoolVar(&options.HDFSOnly, "hdfs-only", false, "start no scheduler")
	flag.BoolVar(&options.HA, "ha", false, "run two NameNodes and two ResourceManagers")
	flag.StringVar(&options.Version, "version", "", "the Hadoop release (yarn, yarn-secure; default 3.5.0)")
	flag.StringVar(&options.JavaHome, "java-home", "", "the JDK that runs Hadoop (default $JAVA_HOME, else the one on PATH)")
	flag.DurationVar(&options.TicketLifetime, "ticket-lifetime", 0, "the lifetime of users' tickets (yarn-secure; default a day)")
	flag.StringVar(&options.RPCProtection, "rpc-protection", "", "authentication, integrity or privacy (yarn-secure)")
	flag.StringVar(&options.DataTransferProtection, "data-protection", "", "authentication, integrity or privacy (yarn-secure)")
	options.Site = map[string]string{}
	flag.Func("D", "a `name=value` for the site files; may be repeated", func(property string) error {
		name, value, _ := strings.Cut(property, "=")
		options.Site[name] = value
		return nil
	})
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: sandbox [flags] jobtracker|yarn|yarn-secure DIR [COMMAND...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() < 2 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(sandbox.Kind(flag.Arg(0)), flag.Arg(1), flag.Args()[2:], options); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(kind sandbox.Kind, dir string, command []string, options sandbox.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c, err := sandbox.Start(ctx, kind, dir, options)
	if err != nil {
		return err
	}
	slog.Info("ready", "hadoop", c.Version, "fs", c.FS, "scheduler", c.Scheduler, "dir", c.Dir)
	if len(command) == 0 {
		<-ctx.Done()
		return c.Close()
	}
	return errors.Join(runCommand(ctx, command), c.Close())
}

func runCommand(ctx context.Context, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}
