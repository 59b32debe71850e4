package hdfs2

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestActsAsTheUser(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	for principal, user := range map[string]string{
		sandbox.PlainUser: sandbox.PlainUser, sandbox.PlainService: sandbox.PlainService, sandbox.ProxyService: sandbox.ProxiedUser,
	} {
		if info := connect(t, newOptions(t, cluster, principal, user)).writeAndVerify(t, "file", testfiles.GenerateBytes(100), smallBlocks); info.Owner != user {
			t.Errorf("%s wrote as %s, not %s", principal, info.Owner, user)
		}
	}
}

func TestNeverActsAsThePrincipal(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	opts := newOptions(t, cluster, sandbox.PlainUser, sandbox.ProxiedUser)
	opts.Site.Set("hadoop.security.auth_to_local", "RULE:[1:etl]") // which the cluster does not have
	c := connect(t, opts)
	assertFault(t, getError(c.Create(t.Context(), c.dir+"/file", testfiles.NewSectionReader(nil), smallBlocks)), fault.Authentication, "to the user alice, not etl")
	assertErrorIs(t, getError(c.Stat(t.Context(), c.dir+"/file")), fs.ErrNotExist)
}

// copyWithEdit copies a file with a change.
func copyWithEdit(t *testing.T, path string, edit func([]byte) []byte) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), filepath.Base(path))
	require.NoError(t, os.WriteFile(path, edit(data), 0o600))
	return path
}

func TestLoginFaults(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	const alice = sandbox.PlainUser
	newReplacer := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return []byte(strings.ReplaceAll(string(data), old, with)) }
	}
	stale := func(data []byte) []byte {
		keys := keytab.New()
		require.NoError(t, keys.Unmarshal(data))
		for _, entry := range keys.Entries {
			entry.Key.KeyValue[0] ^= 1
		}
		data, err := keys.Marshal()
		require.NoError(t, err)
		return data
	}
	withLogin := func(principal, keytab, krb5Conf string) func(*Options) {
		login, err := kerberos.NewLogin(kerberos.Options{Principal: principal, Keytab: keytab, Krb5Conf: krb5Conf})
		require.NoError(t, err)
		return func(opts *Options) { opts.Login = login }
	}
	for phrase, misconfigure := range map[string]func(*Options){
		"requires Kerberos":               func(opts *Options) { opts.Login = nil },
		"does not use Kerberos":           func(opts *Options) { opts.URI = sandboxtest.GetSharedCluster(t, sandbox.YARN).FS },
		"act as etl":                      func(opts *Options) { opts.User = sandbox.ProxiedUser },
		"act as hdfs":                     func(opts *Options) { *opts = newOptions(t, cluster, sandbox.ProxyService, cluster.User) },
		"calls itself hdfs/localhost":     func(opts *Options) { opts.Site.Set("dfs.namenode.kerberos.principal", "nn/_HOST") },
		"asks for privacy":                func(opts *Options) { opts.Site.Set("hadoop.rpc.protection", "privacy") },
		"does not know the principal":     withLogin("alica", copyWithEdit(t, cluster.GetKeytabPath(alice), newReplacer(alice, "alica")), cluster.Krb5Conf),
		"is not the one that the KDC has": withLogin(alice, copyWithEdit(t, cluster.GetKeytabPath(alice), stale), cluster.Krb5Conf),
		// Tickets have whole seconds, so with no tolerance the clocks never match.
		"clock skew": withLogin(alice, cluster.GetKeytabPath(alice), copyWithEdit(t, cluster.Krb5Conf, newReplacer("[libdefaults]", "[libdefaults]\nclockskew = 1ns"))),
	} {
		opts := newOptions(t, cluster, alice, alice)
		misconfigure(&opts)
		assertFault(t, getError(Dial(t.Context(), opts)), fault.Authentication, phrase)
	}
}

func TestDataNodeBelowRequiredProtection(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	opts := newOptions(t, cluster, sandbox.PlainUser, sandbox.PlainUser)
	opts.Site.Set(transferProtectionKey, "privacy")
	c, wire := connect(t, opts), new(recording)
	c.wrapSockets(wire.wrapConn)
	assertFault(t, getError(c.Create(t.Context(), c.dir+"/file", testfiles.NewSectionReader([]byte("top secret")), smallBlocks)), fault.Authentication, "asks for privacy")
	if wire.countStreamsWith("top secret") > 0 {
		t.Error("the content left in the clear")
	}
}

func TestDelegationToken(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	c := connect(t, newOptions(t, cluster, sandbox.ProxyService, sandbox.ProxiedUser))
	token, err := c.DelegationToken(t.Context(), cluster.GetPrincipal(sandbox.PlainUser))
	require.NoError(t, err)
	expected := "HDFS_DELEGATION_TOKEN for " + strings.Replace(cluster.NameNodes[0], "localhost", "127.0.0.1", 1)
	if actual := fmt.Sprintf("%+v|%#v|%x", token, &token, token); actual != expected+"|"+expected+"|"+expected {
		t.Errorf("the token prints as %s, expected %s", actual, expected)
	}
	if !strings.HasPrefix(string(token.Identifier), "\x00\x03etl") {
		t.Error("the token is not the proxied user's")
	}
	request := pb.New().Message(1, pb.New().Bytes(1, token.Identifier).Bytes(2, token.Password).String(3, token.Kind).String(4, token.Service))
	renewer := connect(t, newOptions(t, cluster, sandbox.PlainUser, sandbox.PlainUser))
	renewer.callNameNode(t, "renewDelegationToken", request)
	renewer.callNameNode(t, "cancelDelegationToken", request)
}

type countingTransport struct{ requests atomic.Int32 }

func (c *countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return new(http.Transport).RoundTrip(request)
}

func TestSPNEGO(t *testing.T) {
	opts := newOptions(t, sandboxtest.GetSharedCluster(t, sandbox.SecureYARN), sandbox.PlainUser, sandbox.PlainUser)
	var wire countingTransport
	web := http.Client{Transport: opts.Login.NewTransport(&wire)}
	for range 3 {
		url := "http://" + opts.Site.Get("dfs.namenode.http-address") + "/webhdfs/v1/?op=GETHOMEDIRECTORY"
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		response, err := web.Do(request)
		require.NoError(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(body), "/user/alice") {
			t.Fatalf("%s: %s", response.Status, body)
		}
	}
	if actual := wire.requests.Load(); actual != 4 {
		t.Errorf("three pages and one login took %d requests", actual)
	}
}
