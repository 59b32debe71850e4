package hdfs2

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

const ticketLifetime = 10 * time.Second

// TestProduction injects faults sequentially into one cluster with HA, Kerberos and wire encryption.
func TestProduction(t *testing.T) {
	cluster := sandboxtest.StartPrivateCluster(t, sandbox.SecureYARN, sandbox.Options{
		HDFSOnly: true, HA: true, DataNodes: 3, TicketLifetime: ticketLifetime,
		RPCProtection: "privacy", DataTransferProtection: "privacy",
		// A node killed during a write would keep a high load, and so never be chosen again.
		Site: map[string]string{"dfs.namenode.redundancy.considerLoad": "false"},
	})
	opts := newOptions(t, cluster, sandbox.ProxyService, sandbox.ProxiedUser)
	opts.failoverTimeout = 2 * time.Minute // the failover starts a JVM, which is slow on a loaded machine
	c := connect(t, opts)
	idle := newOptions(t, cluster, sandbox.PlainUser, sandbox.PlainUser)
	connect(t, idle)
	loggedIn := time.Now()

	t.Run("privacy", func(t *testing.T) { testProtection(t, cluster, encrypted, encrypted) })
	t.Run("refused proxy", func(t *testing.T) {
		assertFault(t, getError(Dial(t.Context(), newOptions(t, cluster, sandbox.PlainService, sandbox.ProxiedUser))), fault.Authentication, "act as etl")
	})
	t.Run("open file", func(t *testing.T) { testOpenFile(t, c) })
	t.Run("nameservice", func(t *testing.T) { testNameservice(t, cluster, opts) })
	t.Run("erasure coding", func(t *testing.T) { testErasureCoding(t, cluster) })
	t.Run("safe mode", func(t *testing.T) { testSafeMode(t, connectAsSuperuser(t, cluster)) })
	t.Run("dying datanode", func(t *testing.T) { testDataNodeFailure(t, cluster, c) })
	t.Run("failover with expired tickets", func(t *testing.T) {
		time.Sleep(time.Until(loggedIn.Add(ticketLifetime + time.Second)))
		testFailover(t, cluster, c)
	})
	// A server tolerates five minutes of clock skew, so only a stopped KDC shows that the client discards an expired
	// ticket.
	t.Run("renewal waits for the kdc", func(t *testing.T) {
		require.NoError(t, cluster.KillDaemon(t.Context(), sandbox.KDC))
		idle.URI, idle.Site = "hdfs://"+c.namenode.GetActiveAddress(), nil // no HA group, so no failover wait
		assertErrorIs(t, getError(Dial(t.Context(), idle)), hadoop.ErrNotSent)
		c.writeAndVerify(t, "kept connection", testfiles.GenerateBytes(1), smallBlocks)
		require.NoError(t, cluster.RestartDaemon(t.Context(), sandbox.KDC))
		require.NoError(t, connect(t, idle).Touch(t.Context(), c.dir))
	})
}

func TestIntegrity(t *testing.T) {
	cluster := sandboxtest.StartPrivateCluster(t, sandbox.SecureYARN, sandbox.Options{HDFSOnly: true, RPCProtection: "integrity", DataTransferProtection: "integrity"})
	testProtection(t, cluster, plaintext, plaintext)
}

// The client's files need not mention this encryption: the NameNode announces it.
func TestEncryptedTransferWithAES(t *testing.T) {
	cluster := sandboxtest.StartPrivateCluster(t, sandbox.YARN, sandbox.Options{HDFSOnly: true, Site: map[string]string{
		"dfs.encrypt.data.transfer": "true", "dfs.block.access.token.enable": "true",
		"dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
	}})
	testProtection(t, cluster, plaintext, encrypted)
}

const encrypted, plaintext = false, true

// testProtection records all traffic with the NameNode and the DataNodes.
func testProtection(t *testing.T, cluster *sandbox.Cluster, areNamesPlaintext, isContentPlaintext bool) {
	var calls, data recording
	var tamper atomic.Bool
	flip := editOnTrigger(&tamper, func(received []byte) ([]byte, error) {
		received[len(received)*3/4] ^= 1
		return received, nil
	})
	opts := newOptions(t, cluster, sandbox.ProxyService, sandbox.ProxiedUser)
	opts.URI = "hdfs://" + startProxy(t, connectAsSuperuser(t, cluster).namenode.GetActiveAddress(), func(conn net.Conn) net.Conn { return flip(calls.wrapConn(conn)) })
	opts.Site.Unset("dfs.encrypt.data.transfer")
	c := connect(t, opts)
	c.wrapSockets(data.wrapConn)

	const name, line = "secret name", "secret content\n"
	info := c.writeAndVerify(t, name, []byte(strings.Repeat(line, 100_000)), smallBlocks)
	var many errgroup.Group // of every length modulo a cipher block, and longer than one wrapped message
	for length := range 40 {
		many.Go(func() error {
			return getError(c.call(t.Context(), "getServerDefaults", pb.New().Bytes(99, make([]byte, length*5001))))
		})
		many.Go(func() error { return c.Mkdirs(t.Context(), c.dir+"/"+strings.Repeat("x", length+1), 0o755) })
	}
	require.NoError(t, many.Wait())
	require.NoError(t, c.List(t.Context(), c.dir, hadoop.WithBlocks, func([]hadoop.FileInfo) error { return nil }))

	for _, text := range []string{name, c.dir, "getListing", protocol} {
		if (calls.countStreamsWith(text) > 0) != areNamesPlaintext {
			t.Errorf("%q shows in %d streams of calls", text, calls.countStreamsWith(text))
		}
	}
	const blocksBothWays = 4
	if count := data.countStreamsWith(line); isContentPlaintext && count != blocksBothWays || !isContentPlaintext && count+data.countStreamsWith("go-hdfs") > 0 {
		t.Errorf("the content shows in %d of %d streams", count, len(data.streams))
	}
	if opts.Login == nil {
		return
	}
	before := calls.countStreamsWith("hrpc")
	tamper.Store(true)
	if again, err := c.Stat(t.Context(), info.Path); err != nil || again.Size != info.Size || calls.countStreamsWith("hrpc") != before+1 {
		t.Errorf("a damaged reply did not lead to a new connection and a valid reply: %+v, %v", again, err)
	}
}

func testNameservice(t *testing.T, cluster *sandbox.Cluster, opts Options) {
	for _, member := range cluster.NameNodes { // one is the standby
		opts.URI = "hdfs://" + member
		c := connect(t, opts)
		token, err := c.DelegationToken(t.Context(), "yarn")
		require.NoError(t, err)
		if c.URI() != cluster.FS || token.Service != "ha-hdfs:sandbox" || !c.Owns(cluster.NameNodes[0]) || !c.Owns(cluster.NameNodes[1]) {
			t.Errorf("%s gave %s and a %v", opts.URI, c.URI(), token)
		}
	}
}

func testErasureCoding(t *testing.T, cluster *sandbox.Cluster) {
	const policy = "XOR-2-1-1024k"
	c := connectAsSuperuser(t, cluster)
	c.callNameNode(t, "enableErasureCodingPolicy", pb.New().String(1, policy))
	c.callNameNode(t, "setErasureCodingPolicy", pb.New().String(1, c.dir).String(2, policy))
	staged := c.writeAndVerify(t, "a", testfiles.GenerateBytes(5*blockSize), smallBlocks)
	if staged.ErasureCoded {
		t.Error("a new file is erasure-coded")
	}

	striped := c.dir + "/b"
	java := sandboxtest.RunJava(t, cluster, sandboxtest.CompileJava(t, cluster, "testdata/Stripe.java"), "Stripe", staged.Path, striped)
	var files []hadoop.FileInfo
	require.NoError(t, c.List(t.Context(), c.dir, hadoop.WithBlocks, func(page []hadoop.FileInfo) error {
		files = append(files, page[1])
		return nil
	}))
	info, err := c.Stat(t.Context(), striped)
	require.NoError(t, err)
	files = append(files, info)
	require.NoError(t, c.Locate(t.Context(), files[1:]))
	for _, file := range files {
		actual := fmt.Sprintln(file.ErasureCoded, file.Size, file.BlockSize, file.Replication)
		for _, block := range file.Blocks {
			var locations []string
			for _, replica := range block.Replicas {
				locations = append(locations, replica.Host+replica.Rack+"/"+replica.Address)
			}
			slices.Sort(locations)
			actual += fmt.Sprintln(block.Offset, block.Length, strings.Join(locations, " "))
		}
		if actual != java || len(file.Blocks) != 3 {
			t.Errorf("actual\n%sbut Java sees\n%s", actual, java)
		}
	}
	assertFault(t, getError(c.Open(t.Context(), striped)), fault.Unsupported, "erasure-coded")
}

func testSafeMode(t *testing.T, c client) {
	const leave, enter = 1, 2
	c.callNameNode(t, "setSafeMode", pb.New().Int(1, enter))
	assertErrorIs(t, getError(c.Create(t.Context(), c.dir+"/file", testfiles.NewSectionReader(testfiles.GenerateBytes(1)), smallBlocks)), hadoop.ErrUnavailable)
	c.callNameNode(t, "setSafeMode", pb.New().Int(1, leave))
	c.writeAndVerify(t, "file", testfiles.GenerateBytes(1), smallBlocks)
}

func testDataNodeFailure(t *testing.T, cluster *sandbox.Cluster, c client) {
	threeReplicas := hadoop.CreateOptions{Perm: 0o644, BlockSize: blockSize, Replication: 3}
	content := testfiles.GenerateBytes(3 * blockSize)
	earlier := c.writeAndVerify(t, "earlier", content, threeReplicas)
	info, err := c.Create(t.Context(), c.dir+"/during", newHookReader(content, func() { require.NoError(t, cluster.KillDaemon(t.Context(), sandbox.DataNode(2))) }), threeReplicas)
	require.NoError(t, err)
	c.assertContent(t, info.Path, content)
	c.assertContent(t, earlier.Path, content)

	// The NameNode still allocates the dead node, at any position in a pipeline.
	for i := range 6 {
		c.nodes.excluded.Clear()
		files := []hadoop.FileInfo{c.writeAndVerify(t, fmt.Sprint("after", i), testfiles.GenerateBytes(10), threeReplicas)}
		retryUntilSuccess(t, func() error {
			if err := c.Locate(t.Context(), files); err != nil || len(files[0].Blocks[0].Replicas) == 2 {
				return err
			}
			return errors.New("the file is not on both live nodes")
		})
		if len(c.nodes.excluded.List()) != 1 {
			t.Errorf("%d nodes are excluded, expected 1", len(c.nodes.excluded.List()))
		}
	}
}

func testFailover(t *testing.T, cluster *sandbox.Cluster, c client) {
	const writers = 4
	content, before := testfiles.GenerateBytes(3*blockSize), c.namenode.GetActiveAddress()
	halfway, killed := make(chan struct{}, writers), make(chan struct{})
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			pause := sync.OnceFunc(func() {
				halfway <- struct{}{}
				<-killed
			})
			defer pause() // a writer that fails early must not leave the test waiting
			return getError(c.Create(context.WithoutCancel(t.Context()), fmt.Sprint(c.dir, "/across", i), newHookReader(content, pause), smallBlocks))
		})
	}
	for range writers {
		<-halfway
	}
	// The writers continue while neither NameNode is active.
	require.NoError(t, cluster.KillDaemon(t.Context(), sandbox.NameNode))
	close(killed)
	_, err := cluster.FailOverNameNode(t.Context())
	require.NoError(t, err, group.Wait())
	for i := range writers {
		c.assertContent(t, fmt.Sprint(c.dir, "/across", i), content)
	}
	if c.namenode.GetActiveAddress() == before {
		t.Error("calls still go to the dead NameNode")
	}
}
