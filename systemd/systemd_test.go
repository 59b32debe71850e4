package systemd

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/testenv"
)

func TestRenderUnitReplacesOnlyPaths(t *testing.T) {
	if same, err := RenderUnit(packagedBinary, packagedConfig); err != nil || same != unit {
		t.Errorf("the packaged paths changed the unit: %v", err)
	}
	moved, err := RenderUnit("/opt/jobdrop", "/opt/j.toml")
	if actual := parseUnit(moved).GetCommand(); err != nil || strings.Contains(moved, packagedBinary) || !slices.Equal(actual, []string{"/opt/jobdrop", "run", "-c", "/opt/j.toml"}) {
		t.Errorf("command %q, error %v", actual, err)
	}
	for _, binary := range []string{"/root/go/bin/jobdrop", "/tmp/jobdrop", "/opt/my tools/jobdrop", "/opt/100%/jobdrop"} {
		if _, err := RenderUnit(binary, packagedConfig); err == nil {
			t.Errorf("%s, which the service could not run, was accepted", binary)
		}
	}
}

func TestSandboxedCommandIncludesDropInsButNoLifecycleSettings(t *testing.T) {
	args := parseUnit(unit+"# override.conf\n[Service]\nReadWritePaths = /data/a \\\n /data/b\n#User=root\n").NewSandboxedCommand(t.Context(), "doctor").Args
	line := strings.Join(strings.Fields(strings.Join(args, " ")), " ")
	for part, expected := range map[string]bool{
		"=User=jobdrop": true, "=ReadWritePaths=/data/a /data/b": true, "-- /usr/bin/jobdrop doctor": true,
		"ExecStart": false, "ExecReload": false, "=Type=": false, "Watchdog": false, "WantedBy": false, "root": false,
	} {
		if strings.Contains(line, part) != expected {
			t.Errorf("contains %s: expected %v, in %s", part, expected, line)
		}
	}
}

func TestUnitPassesSystemdAnalyze(t *testing.T) {
	if testing.Short() {
		t.Skip("runs systemd-analyze")
	}
	analyze := testenv.RequireProgram(t, "systemd-analyze")
	text, _ := RenderUnit("/bin/sh", packagedConfig)
	file := filepath.Join(t.TempDir(), "jobdrop.service")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
	if out, err := exec.CommandContext(t.Context(), analyze, "verify", "--man=no", file).CombinedOutput(); err != nil || strings.Contains(string(out), "jobdrop") {
		t.Errorf("verify: %v\n%s", err, out)
	}
	// The threshold is in tenths.
	if out, err := exec.CommandContext(t.Context(), analyze, "security", "--offline=true", "--threshold=29", file).CombinedOutput(); err != nil {
		t.Errorf("the exposure is 3 or more: %v\n%s", err, out)
	}
}
