package hdfs2

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

const blockSize = 1 << 20

var smallBlocks = hadoop.CreateOptions{Perm: 0o644, BlockSize: blockSize}

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func getError[T any](_ T, err error) error { return err }

func assertErrorIs(t *testing.T, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Errorf("actual %v, expected %v", err, expected)
	}
}

func assertFault(t *testing.T, err error, code fault.Code, phrase string) {
	t.Helper()
	found := fault.As(err)
	if found == nil || found.Code != code || !strings.Contains(found.Error(), phrase) || found.Hint == "" || errors.Is(err, hadoop.ErrUnavailable) {
		t.Errorf("actual %v, expected a final %s with %q and a fix", err, code, phrase)
	}
}

// newOptions returns the options for user. On a secure cluster they have the keytab of principal.
func newOptions(t testing.TB, cluster *sandbox.Cluster, principal, user string) Options {
	t.Helper()
	site, err := conf.LoadDir(cluster.ConfDir)
	require.NoError(t, err)
	opts := Options{URI: cluster.FS, User: user, Site: site}
	if cluster.Kind == sandbox.SecureYARN {
		opts.Login, err = kerberos.NewLogin(kerberos.Options{Principal: cluster.GetPrincipal(principal), Keytab: cluster.GetKeytabPath(principal), Krb5Conf: cluster.Krb5Conf})
		require.NoError(t, err)
	}
	return opts
}

// client is an FS with a temporary directory.
type client struct {
	*FS
	dir string
}

func connect(t testing.TB, opts Options) client {
	t.Helper()
	f, err := Dial(t.Context(), opts)
	require.NoError(t, err)
	c := client{f, "/tmp/hdfs2-" + rand.Text()}
	require.NoError(t, f.Mkdirs(t.Context(), c.dir, 0o777))
	t.Cleanup(func() {
		require.NoError(t, f.Remove(context.WithoutCancel(t.Context()), c.dir))
		f.Close()
	})
	return c
}

func connectAsSuperuser(t testing.TB, cluster *sandbox.Cluster) client {
	t.Helper()
	return connect(t, newOptions(t, cluster, cluster.User, cluster.User))
}

func (c client) callNameNode(t *testing.T, method string, request pb.Builder) {
	t.Helper()
	require.NoError(t, getError(c.call(t.Context(), method, request)))
}

func (c client) readFile(ctx context.Context, path string) ([]byte, error) {
	file, err := c.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (c client) assertContent(t *testing.T, path string, expected []byte) {
	t.Helper()
	actual, err := c.readFile(t.Context(), path)
	if err != nil || !bytes.Equal(actual, expected) {
		t.Errorf("%s: read %d bytes that are not the %d written: %v", path, len(actual), len(expected), err)
	}
}

func (c client) writeAndVerify(t *testing.T, name string, content []byte, opts hadoop.CreateOptions) hadoop.FileInfo {
	t.Helper()
	info, err := c.Create(t.Context(), c.dir+"/"+name, testfiles.NewSectionReader(content), opts)
	require.NoError(t, err)
	c.assertContent(t, info.Path, content)
	return info
}

// newHookReader returns a reader of content that calls hook once, when half of it has been read.
func newHookReader(content []byte, hook func()) *io.SectionReader {
	return io.NewSectionReader(&hookReader{content, hook}, 0, int64(len(content)))
}

type hookReader struct {
	content []byte
	hook    func()
}

func (h *hookReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if hook := h.hook; hook != nil && offset >= int64(len(h.content)/2) {
		h.hook = nil
		hook()
	}
	return copy(buffer, h.content[offset:]), nil
}

// wrapSockets applies wrap to each new DataNode socket.
func (c client) wrapSockets(wrap func(net.Conn) net.Conn) {
	connect := c.nodes.connect
	c.nodes.connect = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := connect(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}
}

func retryUntilSuccess(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(100 * time.Millisecond)
	}
	require.NoError(t, err)
}
