package hdfs1

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

const testBlockSize = 1 << 20

var replicated = hadoop.CreateOptions{Perm: 0o644, Replication: 3, BlockSize: testBlockSize}

// fixture is a cluster of three DataNodes, into which the subtests inject faults sequentially.
type fixture struct {
	*sandbox.Cluster
	namenode string
	content  []byte
}

func TestFaults(t *testing.T) {
	cluster := sandboxtest.StartPrivateCluster(t, sandbox.JobTracker, sandbox.Options{
		DataNodes: 3, HDFSOnly: true,
		Site: map[string]string{"dfs.replication.max": "5", "dfs.replication.considerLoad": "false"},
	})
	r := fixture{cluster, strings.TrimPrefix(cluster.FS, "hdfs://"), testfiles.GenerateBytes(4*testBlockSize + 12345)}
	t.Run("replicas", r.testReplicas)
	t.Run("lease", r.testLease)
	t.Run("quota", r.testQuota)
	t.Run("safe mode", r.testSafeMode)
	t.Run("corrupt replicas", r.testCorruptReplicas)
	t.Run("dying DataNodes", r.testDataNodeFailures)
}

// dial connects with an empty site configuration.
func (r fixture) dial(t *testing.T) *FS {
	f, err := Dial(t.Context(), Options{Address: r.namenode, User: r.User, Site: conf.New()})
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func (r fixture) createFile(t *testing.T, f *FS, name string) error {
	_, err := f.Create(t.Context(), name, testfiles.NewSectionReader(r.content), replicated)
	return err
}

func (r fixture) verifyContent(t *testing.T, f *FS, name string) error {
	file, err := f.Open(t.Context(), name)
	require.NoError(t, err)
	defer file.Close()
	actual, err := io.ReadAll(file)
	if !bytes.HasPrefix(r.content, actual) || err == nil && len(actual) != len(r.content) {
		t.Fatalf("%s gave %d wrong bytes", name, len(actual))
	}
	return err
}

// newPausingReader returns r.content, and calls pause when the middle of the second block is first read.
func (r fixture) newPausingReader(pause func()) *io.SectionReader {
	return io.NewSectionReader(pausingReader{bytes.NewReader(r.content), sync.OnceFunc(pause)}, 0, int64(len(r.content)))
}

type pausingReader struct {
	io.ReaderAt
	pause func()
}

func (p pausingReader) ReadAt(b []byte, offset int64) (int, error) {
	if offset >= testBlockSize*3/2 {
		p.pause()
	}
	return p.ReaderAt.ReadAt(b, offset)
}

// findReplicaFiles finds a block's files on the DataNodes' disks.
func (r fixture) findReplicaFiles(t *testing.T, b block) []string {
	files, err := filepath.Glob(fmt.Sprintf("%s/data/datanode*/current/blk_%d", r.Dir, b.id))
	require.NoError(t, err)
	return files
}

func (r fixture) testReplicas(t *testing.T) {
	f := r.dial(t)
	info, err := f.Create(t.Context(), "/replicas", testfiles.NewSectionReader(r.content), hadoop.CreateOptions{Perm: 0o644, Replication: 10, BlockSize: testBlockSize})
	require.NoError(t, err)
	blocks, err := f.getBlocks(t.Context(), info.Path, info.Size)
	if err != nil || len(blocks) != 5 || info.Replication != 5 {
		t.Fatalf("%d blocks with replication %d: %v", len(blocks), info.Replication, err)
	}
	for _, b := range blocks {
		files := r.findReplicaFiles(t, b)
		if len(files) != 3 {
			t.Errorf("the block at %d is on %d disks", b.offset, len(files))
		}
		for _, file := range files {
			if actual, _ := os.ReadFile(file); !bytes.Equal(actual, r.content[b.offset:][:b.size]) {
				t.Errorf("%s has %d wrong bytes", file, len(actual))
			}
		}
	}
}

// observer is called with the bytes that a client sends.
type observer func([]byte)

func (observe observer) Write(p []byte) (int, error) {
	observe(p)
	return len(p), nil
}

// startProxy returns a copy of r that reaches the NameNode through a single-connection proxy.
func (r fixture) startProxy(t *testing.T, observe observer) fixture {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.namenode)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close(); server.Close() })
	go func() {
		if client, err := listener.Accept(); err == nil {
			defer client.Close()
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(io.MultiWriter(server, observe), client)
		}
	}()
	r.namenode = listener.Addr().String()
	return r
}

// testLease blocks an upload until it has renewed its lease.
func (r fixture) testLease(t *testing.T) {
	stalled, release := context.WithTimeout(t.Context(), 10*time.Second)
	defer release()
	f := r.startProxy(t, func(sent []byte) {
		if bytes.Contains(sent, []byte("renewLease")) {
			release()
		}
	}).dial(t)
	f.leaseRenewal = 200 * time.Millisecond
	_, err := f.Create(t.Context(), "/slow", r.newPausingReader(func() {
		if <-stalled.Done(); errors.Is(stalled.Err(), context.DeadlineExceeded) {
			t.Error("the lease was not renewed")
		}
		if err := r.createFile(t, f, "/slow"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second writer received %v", err)
		}
	}), replicated)
	require.NoError(t, err)
	require.NoError(t, r.verifyContent(t, f, "/slow"))
}

func (r fixture) testQuota(t *testing.T) {
	const unchanged = 1<<63 - 1
	f := r.dial(t)
	require.NoError(t, f.Mkdirs(t.Context(), "/quota", 0o755))
	_, err := ipc4.Call(t.Context(), f.namenode, "setQuota", ipc4.ReadVoid, ipc4.String("/quota"), ipc4.Long(unchanged), ipc4.Long(7*testBlockSize))
	require.NoError(t, err)
	if err := r.createFile(t, f, "/quota/file"); !errors.Is(err, hadoop.ErrQuota) {
		t.Errorf("actual %v", err)
	}
	assertAbsent(t, f, "/quota/file")
}

func assertAbsent(t *testing.T, f *FS, name string) {
	t.Helper()
	if _, err := f.Stat(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left: %v", name, err)
	}
}

func (r fixture) testSafeMode(t *testing.T) {
	f := r.dial(t)
	sandboxtest.RunJava(t, r.Cluster, "", "org.apache.hadoop.hdfs.tools.DFSAdmin", "-safemode", "enter")
	if err := r.createFile(t, f, "/safe"); !errors.Is(err, hadoop.ErrUnavailable) {
		t.Errorf("actual %v", err)
	}
	sandboxtest.RunJava(t, r.Cluster, "", "org.apache.hadoop.hdfs.tools.DFSAdmin", "-safemode", "leave")
	require.NoError(t, r.createFile(t, f, "/safe"))
}

// testCorruptReplicas corrupts all but one replica of three blocks, and then all replicas of one block.
func (r fixture) testCorruptReplicas(t *testing.T) {
	f := r.dial(t)
	require.NoError(t, r.createFile(t, f, "/corrupt"))
	blocks, err := f.getBlocks(t.Context(), "/corrupt", int64(len(r.content)))
	require.NoError(t, err)
	corruptFile := func(name string, at int64) {
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		require.NoError(t, err)
		defer file.Close()
		_, err = file.WriteAt([]byte("damage"), at)
		require.NoError(t, err)
	}
	for i, b := range blocks[:3] {
		for j, file := range r.findReplicaFiles(t, b) {
			if i != j {
				corruptFile(file, testBlockSize/2)
			}
		}
	}
	require.NoError(t, r.verifyContent(t, f, "/corrupt"))

	corruptFile(r.findReplicaFiles(t, blocks[1])[1], testBlockSize/2)
	if err := r.verifyContent(t, f, "/corrupt"); err == nil || errors.Is(err, hadoop.ErrUnavailable) {
		t.Errorf("a block with no valid replica gave %v", err)
	}
}

// testDataNodeFailures kills one node after the other in the middle of a block.
func (r fixture) testDataNodeFailures(t *testing.T) {
	for node := 1; node <= 3; node++ {
		f, name := r.dial(t), fmt.Sprintf("/dying%d", node)
		_, err := f.Create(t.Context(), name, r.newPausingReader(func() {
			if err := r.KillDaemon(t.Context(), sandbox.DataNode(node)); err != nil {
				t.Error(err)
			}
		}), replicated)
		readErr := r.verifyContent(t, r.dial(t), "/replicas")
		if node < 3 {
			require.NoError(t, err, readErr, r.verifyContent(t, r.dial(t), name))
			continue
		}
		if !errors.Is(err, hadoop.ErrUnavailable) || !errors.Is(readErr, hadoop.ErrUnavailable) {
			t.Errorf("with no DataNode, writing gave %v and reading %v", err, readErr)
		}
		assertAbsent(t, f, name)
	}
}
