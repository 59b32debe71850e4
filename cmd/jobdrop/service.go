package main

import (
	"context"
	"errors"
	"os"

	"github.com/kardianos/service"
	"github.com/spf13/cobra"

	"github.com/jobdrop/jobdrop/daemon"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/systemd"
)

func (c *cli) newServiceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "service",
		Short: "Install and control the systemd service",
		Long:  "The deb and rpm packages install the service. `service install` does\nthe same for a binary that you built.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return newUsageError(fault.New(codeUsage, "service needs an action").WithHint("give install, uninstall, start, stop or status"))
		},
	}
	for _, action := range []struct {
		name, short string
		do          func(context.Context, service.Service) error
	}{
		{"install", "Add the service user, and install and enable the unit for this binary", c.installService},
		{"uninstall", "Stop the service and remove the unit; keep the journal and the user", uninstallService},
		{"start", "Start the service, and wait until it is ready", startService},
		{"stop", "Stop the service; its jobs keep running on the cluster", func(_ context.Context, s service.Service) error { return s.Stop() }},
		{"status", "Report whether the service is running; exit with 1 if not", nil},
	} {
		command.AddCommand(&cobra.Command{
			Use: action.name, Short: action.short, Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				return c.runServiceAction(command.Context(), action.do)
			},
		})
	}
	return command
}

// runServiceAction runs action, unless it is nil, and prints the resulting state of the service.
func (c *cli) runServiceAction(ctx context.Context, action func(context.Context, service.Service) error) error {
	if !systemd.IsBooted() {
		return fault.New(fault.Unsupported, "this host does not run systemd").WithHint("have your own supervisor start jobdrop run")
	}
	managed, err := service.New(nil, &service.Config{Name: systemd.Name})
	if err != nil {
		return err
	}
	if action != nil {
		if os.Geteuid() != 0 {
			return fault.New(fault.PermissionDenied, "only root can change the service").WithHint("use sudo")
		}
		if err := action(ctx, managed); err != nil {
			return err
		}
	}
	// kardianos/service calls a unit "running" while it waits to be restarted after a failure.
	state := systemd.GetState(ctx)
	if err := c.printResult(map[string]string{"state": state}, func(table *tableWriter) { table.printRow(systemd.Name + ": " + state) }); err != nil {
		return err
	}
	if action == nil && state != systemd.Running {
		return exitFailed
	}
	return nil
}

func (c *cli) installService(ctx context.Context, _ service.Service) error {
	if systemd.FindInstalledUnit(ctx) != nil {
		return fault.New(fault.Unsupported, "the service is installed already").WithHint("start it with jobdrop service start")
	}
	settings, err := daemon.LoadAndVerifyConfig(c.configPath)
	if err != nil {
		return err
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	unit, err := systemd.RenderUnit(binary, settings.Path)
	if err != nil {
		return err
	}
	if err := systemd.AddUser(ctx); err != nil {
		return err
	}
	managed, err := service.New(nil, &service.Config{Name: systemd.Name, Option: service.KeyValue{"SystemdScript": unit}})
	if err != nil {
		return err
	}
	return managed.Install()
}

func uninstallService(_ context.Context, managed service.Service) error {
	if _, err := os.Stat("/etc/systemd/system/" + systemd.Name + ".service"); errors.Is(err, os.ErrNotExist) {
		return fault.New(fault.Unsupported, "there is no unit from jobdrop service install").WithHint("if a package installed the service, remove that package")
	}
	if err := managed.Stop(); err != nil {
		return err
	}
	return managed.Uninstall()
}

func startService(ctx context.Context, managed service.Service) error {
	if systemd.FindInstalledUnit(ctx) == nil {
		return fault.New(fault.Unsupported, "the service is not installed").WithHint("run jobdrop service install")
	}
	if err := managed.Start(); err != nil {
		return fault.New(fault.Internal, "the service did not start: %v", err).WithHint("see jobdrop doctor and journalctl -u jobdrop")
	}
	return nil
}
