package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon"
)

func (c *cli) newRunCommand() *cobra.Command {
	var validate bool
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon in the foreground",
		Long: "Watch the drops and run their bundles. The log goes to standard error, as JSON\n" +
			"with --json. SIGHUP reloads the configuration; if it is invalid, the old one stays active.\n" +
			"SIGTERM stops the daemon. Jobs keep running, and the next start resumes tracking them.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if validate {
				_, err := daemon.LoadAndVerifyConfig(c.configPath)
				return err
			}
			slog.SetDefault(c.newLogger()) // the Hadoop clients log through it
			return daemon.Run(command.Context(), daemon.Options{ConfigPath: c.configPath, Version: getVersion(), Log: slog.Default()})
		},
	}
	command.Flags().BoolVar(&validate, "validate", false, "check the configuration and exit")
	return command
}

func (c *cli) newLogger() *slog.Logger {
	if c.json {
		return slog.New(slog.NewJSONHandler(c.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(c.stderr, nil))
}
