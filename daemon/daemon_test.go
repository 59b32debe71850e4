package daemon_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/daemon"
	"github.com/jobdrop/jobdrop/daemon/daemontest"
	"github.com/jobdrop/jobdrop/internal/require"
)

func openListener(t *testing.T) net.Listener {
	listener := require.Value(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// fakeSystemd receives the daemon's sd_notify messages.
type fakeSystemd struct {
	*testing.T
	socket *net.UnixConn
}

func (m fakeSystemd) waitForState(state string) string {
	m.Helper()
	buffer := make([]byte, 1024)
	_ = m.socket.SetReadDeadline(time.Now().Add(30 * time.Second))
	for {
		n, err := m.socket.Read(buffer)
		if err != nil {
			m.Fatalf("no notification %s: %v", state, err)
		}
		if message := string(buffer[:n]); strings.HasPrefix(message, state) {
			return message
		}
	}
}

func TestLifecycleWithUnreachableCluster(t *testing.T) {
	dir, listenAddress, clusterAddress := t.TempDir(), daemontest.ReserveAddress(t), daemontest.ReserveAddress(t)
	socket := require.Value(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")}))(t)
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "300000")
	systemd := fakeSystemd{t, socket}

	options := daemon.Options{ConfigPath: filepath.Join(dir, "config.toml"), Version: "test", Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	writeConfig := func(listen, extra string, drops ...string) {
		text := fmt.Sprintf("state_dir = 'state'\nlisten = %q\n[cluster.main]\nfs = 'hdfs://%s'\njobtracker = %[2]q\n", listen, clusterAddress)
		for _, drop := range drops {
			_ = os.Mkdir(filepath.Join(dir, drop), 0o700)
			text += fmt.Sprintf("[[drop]]\ndir = %q\nuser = 'etl'\n", drop)
		}
		require.NoError(t, os.WriteFile(options.ConfigPath, []byte(text+extra), 0o600))
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	assertServed := func(path string, expectedParts ...string) {
		t.Helper()
		response, err := client.Do(require.Value(http.NewRequestWithContext(t.Context(), "GET", "http://"+listenAddress+path, nil))(t))
		require.NoError(t, err)
		defer response.Body.Close()
		body := string(require.Value(io.ReadAll(response.Body))(t))
		for _, expected := range expectedParts {
			if !strings.Contains(body, expected) {
				t.Errorf("%s lacks %s:\n%s", path, expected, body)
			}
		}
	}
	reload := func() string {
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
		systemd.waitForState("RELOADING=1")
		return systemd.waitForState("READY=1")
	}

	writeConfig(listenAddress, "", "first")
	ctx, stop := context.WithCancel(t.Context())
	runResult := make(chan error, 1)
	go func() { runResult <- daemon.Run(ctx, options) }()
	systemd.waitForState("READY=1")
	systemd.waitForState("WATCHDOG=1")
	assertServed("/healthz", "ok")

	if err := daemon.Run(ctx, options); err == nil || !strings.Contains(err.Error(), "another jobdrop") {
		t.Errorf("a second daemon returned %v", err)
	}

	writeConfig(listenAddress, "", "first", "second")
	if status := reload(); !strings.HasSuffix(status, "Drops watched: 2") {
		t.Errorf("after a reload: %s", status)
	}
	assertServed("/metrics", "jobdrop_config_in_force 1", `second"} 0`)

	for name, writeInvalidConfig := range map[string]func(){
		"a misspelt key": func() { writeConfig(listenAddress, "setle = 1", "third") },
		"a port in use":  func() { writeConfig(openListener(t).Addr().String(), "", "third") },
	} {
		writeInvalidConfig()
		if status := reload(); !strings.Contains(status, "Drops watched: 2; the latest reload failed") {
			t.Errorf("after %s: %s", name, status)
		}
		assertServed("/metrics", "jobdrop_config_in_force 0", `second"} 0`)
		assertServed("/healthz", "ok")
	}

	stop()
	systemd.waitForState("STOPPING=1")
	if err := <-runResult; err != nil {
		t.Error(err)
	}
}
