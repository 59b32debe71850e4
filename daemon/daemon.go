// Package daemon implements the service's lifecycle: start, reload, watchdog and stop.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/kardianos/service"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/daemon/monitor"
	"github.com/jobdrop/jobdrop/systemd"
)

// Options are the parameters of Run.
type Options struct {
	ConfigPath string
	Version    string
	Log        *slog.Logger
}

// Run serves the drops until ctx ends. SIGHUP reloads the configuration.
func Run(ctx context.Context, options Options) error {
	// Register the handler first: by default, a SIGHUP during startup would terminate the process.
	reloadSignals := make(chan os.Signal, 1)
	signal.Notify(reloadSignals, syscall.SIGHUP)
	defer signal.Stop(reloadSignals)

	p := &program{Options: options, ctx: ctx, metrics: monitor.NewMetrics(options.Version)}
	managed, err := service.New(p, &service.Config{
		Name:   systemd.Name,
		Option: service.KeyValue{"RunWait": func() { p.runErr = p.runEventLoop(reloadSignals) }},
	})
	if err != nil {
		return err
	}
	return managed.Run()
}

// program implements service.Interface. All its methods run on one goroutine.
type program struct {
	Options
	ctx     context.Context
	metrics *monitor.Metrics
	current *instance // nil if a reload could start neither the new configuration nor the old one
	runErr  error
}

func (p *program) Start(service.Service) error {
	c, err := LoadAndVerifyConfig(p.ConfigPath)
	if err != nil {
		return err
	}
	if p.current, err = p.startInstance(c); err != nil {
		return err
	}
	p.Log.Info("ready", p.current.getLogAttributes("version", p.Version)...)
	p.notifyReady(nil)
	return nil
}

func (p *program) Stop(service.Service) error {
	p.notifySystemd(sd.SdNotifyStopping)
	if p.current != nil {
		p.current.stop()
	}
	p.Log.Info("stopped")
	return p.runErr
}

// LoadAndVerifyConfig loads the configuration at path and runs the checks of a start or a reload.
func LoadAndVerifyConfig(path string) (*config.Config, error) {
	c, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	return c, c.Verify()
}

func (p *program) runEventLoop(reloadSignals <-chan os.Signal) error {
	// Probe three times in each watchdog period, so that one slow probe causes no restart.
	period, err := sd.SdWatchdogEnabled(false)
	if err != nil {
		return err
	}
	probes := time.Tick(period / 3) // nil without a watchdog
	for {
		select {
		case <-p.ctx.Done():
			return nil
		case <-probes:
			p.notifyWatchdogIfAlive(period / 3)
		case <-reloadSignals:
			if err := p.reloadConfig(); err != nil {
				return err
			}
		}
	}
}

func (p *program) notifyWatchdogIfAlive(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	if err := p.current.pipeline.Alive(ctx); err == nil {
		p.notifySystemd(sd.SdNotifyWatchdog)
	} else if p.ctx.Err() == nil {
		p.Log.Error("liveness check failed: no progress", "error", err)
	}
}

// reloadConfig restarts with the configuration at ConfigPath, or else with the old one. It returns an error only if
// neither starts.
func (p *program) reloadConfig() error {
	p.notifySystemd(sd.SdNotifyReloading)
	next, reloadErr := LoadAndVerifyConfig(p.ConfigPath)
	if reloadErr == nil {
		old := p.current.config
		p.current.stop()
		if p.current, reloadErr = p.startInstance(next); reloadErr != nil {
			var err error
			if p.current, err = p.startInstance(old); err != nil {
				return fmt.Errorf("reload: %w; restart with the old configuration: %w", reloadErr, err)
			}
		}
	}
	p.metrics.ObserveReload(reloadErr == nil)
	if reloadErr == nil {
		p.Log.Info("reloaded", p.current.getLogAttributes()...)
	} else {
		p.Log.Error("reload failed; the old configuration remains active", "error", reloadErr)
	}
	p.notifyReady(reloadErr)
	return nil
}

func (p *program) notifyReady(reloadErr error) {
	status := fmt.Sprintf("Drops watched: %d", len(p.current.config.Drops))
	if reloadErr != nil {
		status += "; the latest reload failed, see the log"
	}
	p.notifySystemd(sd.SdNotifyReady + "\nSTATUS=" + status)
}

func (p *program) notifySystemd(state string) {
	if _, err := sd.SdNotify(false, state); err != nil {
		p.Log.Warn("cannot notify systemd", "error", err)
	}
}
