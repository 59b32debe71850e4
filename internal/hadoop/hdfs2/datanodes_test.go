package hdfs2

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

// startFrozenNode returns a listener that never calls Accept. The kernel still accepts connections, as for a frozen
// process.
func startFrozenNode(t *testing.T) (net.Listener, pb.Builder) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, pb.New().Message(1, pb.New().String(1, "127.0.0.1").Int(4, int64(listener.Addr().(*net.TCPAddr).Port)))
}

func startLiveNode(t *testing.T) pb.Builder {
	t.Helper()
	listener, node := startFrozenNode(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	return node
}

func TestFindFailedDataNodes(t *testing.T) {
	a, b, c := startLiveNode(t), startLiveNode(t), startLiveNode(t)
	_, frozen := startFrozenNode(t)
	type nodes = []pb.Builder
	for text, test := range map[string]struct{ pipeline, expected nodes }{
		"i/o timeout": {nodes{a, frozen, c}, nodes{frozen}},
		"Ack error from datanode 2 (seqno 4): ERROR": {nodes{a, b, c}, nodes{c}},
		"write failed: ERROR ()":                     {nodes{a, b, c}, nodes{b, c}},
		errConnectionClosed.Error():                  {nodes{a, b, c}, nodes{a}},
	} {
		u := upload{fs: &FS{nodes: new(datanodes)}, pipeline: test.pipeline}
		if diff := cmp.Diff(test.expected, u.findFailedDataNodes(t.Context(), errors.New(text))); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}
