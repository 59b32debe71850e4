package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/daemon/doctor"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/systemd"
)

func (c *cli) newDoctorCommand() *cobra.Command {
	var useOwnPrivileges bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, the directories and the clusters",
		Long: "Check the prerequisites of a run, and print a fix for each failure. It writes and\n" +
			"removes a small file in each drop and in each user's HDFS staging area.\n\n" +
			"When root runs it for the installed service, it checks as the service: as its\n" +
			"user and in its sandbox. The exit code is 1 if a check fails.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return c.runDoctor(command.Context(), useOwnPrivileges)
		},
	}
	command.Flags().BoolVar(&useOwnPrivileges, "here", false, "check with this process's own privileges, not the service's")
	return command
}

func (c *cli) runDoctor(ctx context.Context, useOwnPrivileges bool) error {
	settings, err := config.Load(c.configPath)
	if err != nil {
		return err
	}
	var findings []doctor.Finding
	if !useOwnPrivileges {
		if installed := systemd.FindInstalledUnit(ctx); slices.Contains(installed.GetCommand(), settings.Path) {
			if os.Geteuid() == 0 {
				return c.runDoctorAsService(ctx, installed, settings.Path)
			}
			findings = append(findings, doctor.Finding{
				Subject: "service", Check: "rights", Status: doctor.Warning,
				Message: "these checks run with your privileges, not the service's", Hint: "run sudo jobdrop doctor",
			})
		}
	}
	findings = append(findings, doctor.RunChecks(ctx, settings)...)
	healthy := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fault })
	if err := c.printResult(map[string]any{"ok": healthy, "checks": findings}, func(table *tableWriter) { table.printFindings(findings) }); err != nil {
		return err
	}
	if !healthy {
		return exitFailed
	}
	return nil
}

func (c *cli) runDoctorAsService(ctx context.Context, installed systemd.InstalledUnit, configPath string) error {
	sandboxed := installed.NewSandboxedCommand(ctx, "doctor", "--here", "--config", configPath, "--json="+strconv.FormatBool(c.json))
	sandboxed.Stdout, sandboxed.Stderr = c.stdout, c.stderr
	err := sandboxed.Run()
	// Higher exit codes come from systemd, when it cannot set up the sandbox.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() <= int(exitUsage) {
		return exitCode(exit.ExitCode())
	} else if err != nil {
		return fault.New(fault.Internal, "systemd could not start the service's sandbox: %v", err).
			WithHint("journalctl -e has the cause; --here checks without it")
	}
	return nil
}

func (table *tableWriter) printFindings(findings []doctor.Finding) {
	for i, finding := range findings {
		if i == 0 || finding.Subject != findings[i-1].Subject {
			table.printRow(finding.Subject)
		}
		status := map[doctor.Status]string{doctor.OK: "ok", doctor.Warning: "warn", doctor.Fault: "FAIL"}[finding.Status]
		table.printRow("  "+status, finding.Check, finding.Message)
		if finding.Hint != "" {
			table.printRow("", "", "fix: "+finding.Hint)
		}
	}
}
