package hdfs2

import (
	"context"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestWrongEndpoint(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	opts := newOptions(t, cluster, "", "someone")
	for phrase, uri := range map[string]string{
		"a web server":          "hdfs://" + opts.Site.Get("dfs.namenode.http-address"),
		"another Hadoop daemon": "hdfs://" + cluster.Scheduler,
		"a Hadoop 1 daemon":     sandboxtest.GetSharedCluster(t, sandbox.JobTracker).FS,
	} {
		opts.URI = uri
		assertFault(t, getError(Dial(t.Context(), opts)), fault.WrongEndpoint, phrase)
	}
}

// The NameNode has run each call when its reply is lost, so only its retry cache can serve the retry.
func TestLostReplies(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	var lose atomic.Bool
	opts := newOptions(t, cluster, "", "someone")
	opts.URI = "hdfs://" + startProxy(t, cluster.NameNodes[0], editOnTrigger(&lose, func([]byte) ([]byte, error) { return nil, io.EOF }))
	c, content := connect(t, opts), testfiles.GenerateBytes(2*blockSize)

	lose.Store(true)                                                                                                                  // create
	require.NoError(t, getError(c.Create(t.Context(), c.dir+"/a", newHookReader(content, func() { lose.Store(true) }), smallBlocks))) // addBlock
	lose.Store(true)
	require.NoError(t, c.Rename(t.Context(), c.dir+"/a", c.dir+"/b"))
	if lose.Load() {
		t.Error("no reply was lost")
	}
	c.assertContent(t, c.dir+"/b", content)
}

func TestPathThroughAFile(t *testing.T) {
	c := connect(t, newOptions(t, sandboxtest.GetSharedCluster(t, sandbox.YARN), "", "someone"))
	below := c.writeAndVerify(t, "file", nil, smallBlocks).Path + "/below"
	assertErrorIs(t, getError(c.Stat(t.Context(), below)), fs.ErrNotExist)
	assertErrorIs(t, c.Mkdirs(t.Context(), below, 0o755), fs.ErrExist)
	require.NoError(t, c.Remove(t.Context(), below))
}

func TestQuota(t *testing.T) {
	c := connectAsSuperuser(t, sandboxtest.GetSharedCluster(t, sandbox.YARN))
	const names = 2 // the directory and one more
	c.callNameNode(t, "setQuota", pb.New().String(1, c.dir).Int(2, names).Int(3, 2*blockSize))
	assertErrorIs(t, getError(c.Create(t.Context(), c.dir+"/large", testfiles.NewSectionReader(testfiles.GenerateBytes(3*blockSize)), smallBlocks)), hadoop.ErrQuota)
	c.writeAndVerify(t, "small", testfiles.GenerateBytes(1), smallBlocks) // fits only if the large one is gone
	assertErrorIs(t, c.Mkdirs(t.Context(), c.dir+"/more", 0o755), hadoop.ErrQuota)
}

// editAfterBytes applies edit once, on the first DataNode socket that has received more than limit bytes.
// index is that of the byte at the stream offset limit.
func editAfterBytes(limit int, edit func(received []byte, index int) ([]byte, error)) func(net.Conn) net.Conn {
	var used atomic.Bool
	return func(conn net.Conn) net.Conn {
		seen := 0
		return editingConn{conn, func(received []byte) ([]byte, error) {
			if seen += len(received); seen > limit && used.CompareAndSwap(false, true) {
				return edit(received, len(received)-(seen-limit))
			}
			return received, nil
		}}
	}
}

func TestCorruptDataIsNeverReturned(t *testing.T) {
	cluster, content := sandboxtest.GetSharedCluster(t, sandbox.YARN), testfiles.GenerateBytes(blockSize)
	path := connectAsSuperuser(t, cluster).writeAndVerify(t, "file", content, smallBlocks).Path
	// Stream offset 100,000 is in the data of the second packet. A packet's header has no checksum.
	corrupt := func(received []byte, index int) []byte {
		received[index] ^= 1
		return received
	}

	c := connectAsSuperuser(t, cluster)
	c.wrapSockets(editAfterBytes(100_000, func(received []byte, index int) ([]byte, error) {
		return corrupt(received, index)[:index+1], io.EOF
	}))
	c.assertContent(t, path, content)

	c = connectAsSuperuser(t, cluster) // there is no other replica
	c.wrapSockets(editAfterBytes(100_000, func(received []byte, index int) ([]byte, error) { return corrupt(received, index), nil }))
	actual, err := c.readFile(t.Context(), path)
	if assertErrorIs(t, err, hadoop.ErrUnavailable); !strings.HasPrefix(string(content), string(actual)) {
		t.Error("damaged bytes came before the error")
	}
}

// discardingConn discards writes, so the DataNode never responds.
type discardingConn struct{ net.Conn }

func (discardingConn) Write(data []byte) (int, error) { return len(data), nil }

func TestUnresponsiveDataNode(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	path := connectAsSuperuser(t, cluster).writeAndVerify(t, "file", testfiles.GenerateBytes(1), smallBlocks).Path
	opts := newOptions(t, cluster, "", "someone")
	defaultClient := connect(t, opts)
	opts.Site = opts.Site.Clone()
	opts.Site.Set("dfs.client.socket-timeout", "50")
	shortTimeoutClient := connect(t, opts)
	for _, c := range []client{defaultClient, shortTimeoutClient} {
		c.wrapSockets(func(conn net.Conn) net.Conn { return discardingConn{conn} })
	}

	assertErrorIs(t, getError(shortTimeoutClient.readFile(t.Context(), path)), hadoop.ErrUnavailable)
	assertErrorIs(t, getError(shortTimeoutClient.Create(t.Context(), shortTimeoutClient.dir+"/new", testfiles.NewSectionReader(testfiles.GenerateBytes(1)), smallBlocks)), hadoop.ErrUnavailable)
	assertErrorIs(t, getError(shortTimeoutClient.Stat(t.Context(), shortTimeoutClient.dir+"/new")), fs.ErrNotExist)

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	assertErrorIs(t, getError(defaultClient.Create(ctx, defaultClient.dir+"/new", testfiles.NewSectionReader(testfiles.GenerateBytes(1)), smallBlocks)), context.DeadlineExceeded)
}

// testOpenFile reads a block under construction, whose length the NameNode does not have yet.
func testOpenFile(t *testing.T, c client) {
	path, content := c.dir+"/open", testfiles.GenerateBytes(1000)
	writer, err := c.startTransfer(t.Context(), c.forwardCall)
	require.NoError(t, err)
	defer writer.closeTransfer()
	file, err := writer.CreateFile(path, 1, blockSize, 0o644)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, getError(file.Write(content)))
	require.NoError(t, file.Sync())
	c.assertContent(t, path, content)
}

func TestFileBeingWritten(t *testing.T) {
	testOpenFile(t, connectAsSuperuser(t, sandboxtest.GetSharedCluster(t, sandbox.YARN)))
}
