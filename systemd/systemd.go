// Package systemd embeds the unit file and the sysusers entry, for the packages and for `jobdrop service`, and
// inspects the installed service.
package systemd

import (
	"bytes"
	"context"
	_ "embed" // the unit
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Name is the name of the service and of its user.
const Name = "jobdrop"

// DropRoot is the directory that the unit's ReadWritePaths allows.
const DropRoot = "/srv/jobdrop"

// The paths in the embedded unit file.
const (
	packagedBinary = "/usr/bin/jobdrop"
	packagedConfig = "/etc/jobdrop/config.toml"
)

var (
	//go:embed jobdrop.service
	unit string
	//go:embed jobdrop.sysusers
	sysusers string

	safePathPattern   = regexp.MustCompile(`^/[\w./+@-]+$`)
	hiddenPathPattern = regexp.MustCompile(`^/(home|root|run/user|tmp|var/tmp)/`)
)

// IsHiddenFromService reports whether the unit's sandbox hides path from the daemon.
func IsHiddenFromService(path string) bool { return hiddenPathPattern.MatchString(path) }

// RenderUnit returns jobdrop.service with the paths binary and config.
func RenderUnit(binary, config string) (string, error) {
	for _, file := range [][2]string{{binary, "/usr/local/bin/jobdrop"}, {config, packagedConfig}} {
		path, standardPath := file[0], file[1]
		if IsHiddenFromService(path) {
			return "", fault.New(fault.BadConfig, "the service cannot access %s: its sandbox hides home and temporary directories", path).
				WithHint("copy it to %s, and use that", standardPath)
		}
		if !safePathPattern.MatchString(path) {
			return "", fault.New(fault.BadConfig, "path %q has characters that are special in a systemd unit file", path).WithHint("copy it to %s, and use that", standardPath)
		}
	}
	return strings.NewReplacer(packagedBinary, binary, packagedConfig, config).Replace(unit), nil
}

// IsBooted reports whether systemd is this host's init system.
func IsBooted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// AddUser creates the service user, unless it exists.
func AddUser(ctx context.Context) error {
	add := exec.CommandContext(ctx, "systemd-sysusers", "-")
	add.Stdin = strings.NewReader(sysusers)
	if out, err := add.CombinedOutput(); err != nil {
		return fmt.Errorf("add the user %s: %w: %s", Name, err, bytes.TrimSpace(out))
	}
	return nil
}

// Running is the state of a service that is ready.
const Running = "running"

// GetState returns Running, "starting", "stopped", "failed" or "not installed".
func GetState(ctx context.Context) string {
	out, _ := exec.CommandContext(ctx, "systemctl", "show", "--property=LoadState,ActiveState,SubState", Name+".service").Output()
	hasProperty := func(setting string) bool { return slices.Contains(strings.Fields(string(out)), setting) }
	switch {
	case hasProperty("ActiveState=active"), hasProperty("ActiveState=reloading"):
		return Running
	case hasProperty("ActiveState=failed"), hasProperty("SubState=auto-restart"):
		return "failed"
	case hasProperty("ActiveState=activating"):
		return "starting"
	case hasProperty("LoadState=not-found"):
		return "not installed"
	}
	return "stopped"
}

// InstalledUnit is the settings in the [Service] sections of the installed unit and its drop-ins.
type InstalledUnit []string

// FindInstalledUnit returns nil if the service is not installed.
func FindInstalledUnit(ctx context.Context) InstalledUnit {
	if !IsBooted() {
		return nil
	}
	text, err := exec.CommandContext(ctx, "systemctl", "cat", Name+".service").Output()
	if err != nil {
		return nil
	}
	return parseUnit(string(text))
}

func parseUnit(text string) (settings InstalledUnit) {
	var section string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		key, value, isSetting := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";"):
		case strings.HasPrefix(line, "["):
			section = line
		case isSetting && section == "[Service]":
			settings = append(settings, strings.TrimSpace(key)+"="+strings.TrimSpace(value))
		}
	}
	return settings
}

// GetCommand returns the words of ExecStart: the binary and its arguments.
func (i InstalledUnit) GetCommand() (words []string) {
	for _, setting := range i {
		if command, ok := strings.CutPrefix(setting, "ExecStart="); ok {
			words = strings.Fields(command)
		}
	}
	return words
}

var lifecycleSettingPattern = regexp.MustCompile(`^(Exec[A-Z]\w*|Type|Restart\w*|Watchdog\w*|Notify\w*|Timeout\w*|Standard\w*|RuntimeDirectory\w*)=`)

// NewSandboxedCommand returns a command that runs the service's binary with args, and with the service's user,
// capabilities and mounts. Running it requires root.
func (i InstalledUnit) NewSandboxedCommand(ctx context.Context, args ...string) *exec.Cmd {
	runArgs := []string{"--quiet", "--pipe", "--wait", "--collect"}
	for _, setting := range i {
		if !lifecycleSettingPattern.MatchString(setting) {
			runArgs = append(runArgs, "--property="+setting)
		}
	}
	runArgs = append(runArgs, "--", i.GetCommand()[0])
	return exec.CommandContext(ctx, "systemd-run", append(runArgs, args...)...)
}
