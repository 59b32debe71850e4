package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/testenv"
)

// Two Unix users that exist only in the servers' own passwd file.
const (
	uploaderID = 61002
	daemonID   = 61001
)

// uploadHost is a production-like testService: the drop belongs to uploaderID and is served by
// OpenSSH and vsftpd, and the daemon runs as daemonID with capabilities of its unit.
type uploadHost struct {
	*testService
	configDir        string
	sshPort, ftpPort int
}

func newUploadHost(t *testing.T, c *sandbox.Cluster, dropKeys ...string) *uploadHost {
	t.Helper()
	testenv.RequireRoot(t) // to act as two other Unix users
	h := &uploadHost{testService: newTestService(t, c, dropKeys...), sshPort: reservePort(t), ftpPort: reservePort(t)}
	h.prepareCommand = func(cmd *exec.Cmd) {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: daemonID, Gid: daemonID}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_DAC_OVERRIDE, unix.CAP_LEASE}
	}
	require.NoError(t, os.Chown(h.dropDir, uploaderID, uploaderID))
	require.NoError(t, os.Chmod(h.dropDir, 0o700))
	h.configDir = filepath.Join(h.dir, "etc")
	require.NoError(t, os.Mkdir(h.configDir, 0o755))
	for _, key := range []string{"host-key", "key"} {
		require.Value(sandbox.RunCommand(exec.CommandContext(t.Context(), "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(h.configDir, key))))(t)
	}
	expand := strings.NewReplacer("$CONFIG", h.configDir, "$ROOT", h.dir, "$DROP", h.dropDir, "$ID", fmt.Sprint(uploaderID), "$SSH", fmt.Sprint(h.sshPort), "$FTP", fmt.Sprint(h.ftpPort))
	for name, text := range serverFiles {
		writeFile(t, filepath.Join(h.configDir, name), expand.Replace(text), 0o644)
	}
	h.startServer(h.sshPort, "/usr/sbin/sshd -D -e -f "+h.configDir+"/sshd_config")
	h.startServer(h.ftpPort, "/usr/sbin/vsftpd "+h.configDir+"/vsftpd.conf")
	// A multiplexed connection saves a key exchange for most uploads.
	h.startProcess(exec.CommandContext(t.Context(), "ssh", "-F", h.configDir+"/ssh_config", "-MN", "edge"))
	waitUntil(t, func() string {
		if _, err := os.Stat(h.configDir + "/mux"); err != nil {
			return "ssh has not logged in"
		}
		return ""
	})
	return h
}

var serverFiles = files{
	"passwd": "root:*:0:0::/:/bin/false\nsshd:*:100:65534::/:/bin/false\nnobody:*:65534:65534::/:/bin/false\nweb:*:$ID:$ID::$DROP:/bin/sh\n",
	"sshd_config": `ListenAddress 127.0.0.1:$SSH
HostKey $CONFIG/host-key
AuthorizedKeysFile $CONFIG/key.pub
AuthenticationMethods publickey
AllowUsers web
StrictModes no
PidFile none
LogLevel ERROR
MaxSessions 100
MaxStartups 100
Subsystem sftp internal-sftp
`,
	"ssh_config": `Host edge
ControlPath $CONFIG/mux
Host *
HostName 127.0.0.1
Port $SSH
User web
IdentityFile $CONFIG/key
BatchMode yes
KexAlgorithms curve25519-sha256
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
`,
	"vsftpd.conf": `listen=YES
listen_address=127.0.0.1
listen_port=$FTP
secure_chroot_dir=/run/sshd
ftp_username=web
anon_root=$ROOT
anon_world_readable_only=NO
write_enable=YES
anon_upload_enable=YES
anon_mkdir_write_enable=YES
anon_other_write_enable=YES
max_per_ip=0
`,
}

// reservePort binds a port without listening. The kernel then assigns it to no other
// socket, but a server that also sets SO_REUSEADDR can bind it.
func reservePort(t testing.TB) int {
	t.Helper()
	socket := require.Value(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))(t)
	t.Cleanup(func() { _ = unix.Close(socket) })
	require.NoError(t, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	require.NoError(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return require.Value(unix.Getsockname(socket))(t).(*unix.SockaddrInet4).Port
}

// startServer starts a server with its own passwd and /run. Its children end with its PID
// namespace. The shell is not replaced by exec, because vsftpd cannot be PID 1.
func (h *uploadHost) startServer(port int, command string) {
	h.t.Helper()
	script := fmt.Sprintf("mount --bind %s/passwd /etc/passwd; mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; %s; exit", h.configDir, command)
	server := h.startProcess(exec.CommandContext(h.t.Context(), "unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script))
	waitUntil(h.t, func() string {
		if len(server.exitError) > 0 {
			h.t.Fatalf("%s: %v", command, server.wait())
		}
		conn, err := net.DialTCP("tcp", nil, getLoopbackAddress(port))
		if err != nil {
			return command + " does not listen"
		}
		_ = conn.Close()
		return ""
	})
}

// process is a command and its children.
type process struct {
	cmd       *exec.Cmd
	exitError chan error
}

func (s *testService) startProcess(cmd *exec.Cmd) *process {
	s.t.Helper()
	var output strings.Builder
	p := &process{cmd: cmd, exitError: make(chan error, 1)}
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = p.kill
	require.NoError(s.t, cmd.Start())
	go func() {
		err := cmd.Wait()
		if err != nil || output.Len() > 0 {
			err = fmt.Errorf("%v: %w\n%s", cmd.Args, err, &output)
		}
		p.exitError <- err
	}()
	s.t.Cleanup(func() { _ = p.wait() }) // the test's context has killed it
	return p
}

func (p *process) kill() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }

// wait returns an error if the command failed or printed anything.
func (p *process) wait() error {
	err := <-p.exitError
	p.exitError <- err
	return err
}

// stallingProxy forwards the first byteCount bytes of each connection, and the rest after
// resume is called. It connects to sshd or, as an HTTP tunnel, to the ports of vsftpd.
type stallingProxy struct {
	port          int
	stalled       chan struct{} // receives a value for each stalled connection
	resume, abort func()
}

func (h *uploadHost) newStallingProxy(byteCount int64) *stallingProxy {
	released := make(chan struct{})
	var shouldForward bool
	var releaseOnce sync.Once
	newReleaseFunc := func(forward bool) func() {
		return func() { releaseOnce.Do(func() { shouldForward = forward; close(released) }) }
	}
	b := &stallingProxy{stalled: make(chan struct{}, 8), resume: newReleaseFunc(true), abort: newReleaseFunc(false)}
	h.t.Cleanup(b.abort)
	b.port = serveTCP(h.t, func(client net.Conn) {
		reader, port := bufio.NewReader(client), h.sshPort
		if start, _ := reader.Peek(4); string(start) == "CONN" {
			_, _ = fmt.Fscanf(reader, "CONNECT 127.0.0.1:%d", &port) // or the upload fails
			for line := "x"; len(line) != 0 && line != "\r\n"; {
				line, _ = reader.ReadString('\n')
			}
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		}
		server, err := net.DialTCP("tcp", nil, getLoopbackAddress(port))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		if _, err := io.CopyN(server, reader, byteCount); err == nil {
			b.stalled <- struct{}{}
			if <-released; shouldForward {
				_, _ = io.Copy(server, reader)
			}
		}
	})
	return b
}

// sender is a client machine that uploads to an uploadHost.
type sender struct {
	*uploadHost
	homeDir string
}

// newSender returns a sender whose copy of h reports failures to t.
func (h *uploadHost) newSender(t *testing.T) *sender {
	serviceCopy, hostCopy := *h.testService, *h
	serviceCopy.t, hostCopy.testService = t, &serviceCopy
	return &sender{uploadHost: &hostCopy, homeDir: t.TempDir()}
}

// writeLocalFiles writes files on the sender's machine.
func (s *sender) writeLocalFiles(content files) {
	s.t.Helper()
	for name, text := range content {
		writeFile(s.t, filepath.Join(s.homeDir, name), text, 0o600)
	}
}

// startScript starts a shell command on the sender's machine, through proxy unless that is nil.
// $SSH is the options of OpenSSH's programs, $CURL is curl, and $FTP is the drop's URL.
func (s *sender) startScript(proxy *stallingProxy, script string, args ...string) *process {
	s.t.Helper()
	ssh, curl := "-F "+s.configDir+"/ssh_config", "curl -q -sS --ftp-create-dirs"
	if proxy != nil {
		ssh += fmt.Sprintf(" -o ControlPath=none -o Port=%d", proxy.port)
		curl += fmt.Sprintf(" --proxytunnel --proxy http://127.0.0.1:%d", proxy.port)
	}
	cmd := exec.CommandContext(s.t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = s.homeDir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.homeDir, "SSH=" + ssh, "CURL=" + curl, fmt.Sprintf("FTP=ftp://127.0.0.1:%d/drop", s.ftpPort)}
	return s.startProcess(cmd)
}

// runScript fails the test if script fails or prints anything.
func (s *sender) runScript(script string, args ...string) {
	s.t.Helper()
	require.NoError(s.t, s.startScript(nil, script, args...).wait())
}
