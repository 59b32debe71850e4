package kerberos

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
)

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// writeLoginFiles writes a keytab for etl@EXAMPLE.TEST and a krb5.conf, and returns their Options and the key.
func writeLoginFiles(t *testing.T, kdc string) (Options, []byte) {
	t.Helper()
	keys := keytab.New()
	require.NoError(t, keys.AddEntry("etl", "EXAMPLE.TEST", "password", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
	data := require.Value(keys.Marshal())(t)
	dir := t.TempDir()
	return Options{Principal: "etl", Keytab: writeFile(t, dir, "etl.keytab", string(data)), Krb5Conf: writeFile(t, dir, "krb5.conf",
		"[libdefaults]\ndefault_realm = EXAMPLE.TEST\ndns_lookup_kdc = false\nudp_preference_limit = 1\n"+
			"[realms]\nEXAMPLE.TEST = {\nkdc = "+kdc+"\n}\n")}, keys.Entries[0].Key.KeyValue
}

func assertFault(t *testing.T, err error, phrase string) {
	t.Helper()
	if found := fault.As(err); found == nil || found.Code != fault.Authentication || !strings.Contains(found.Message, phrase) || found.Hint == "" {
		t.Errorf("actual %v, expected a fault with %q and a hint", err, phrase)
	}
}

func TestBadFiles(t *testing.T) {
	valid, key := writeLoginFiles(t, "127.0.0.1:88")
	content := require.Value(os.ReadFile(valid.Keytab))(t)
	dir := t.TempDir()
	for phrase, corrupt := range map[string]func(*Options){
		"cannot read the keytab":      func(o *Options) { o.Keytab = dir + "/missing" },
		"is damaged":                  func(o *Options) { o.Keytab = writeFile(t, dir, "cut", string(content[:len(content)-2])) },
		"it holds [etl@EXAMPLE.TEST]": func(o *Options) { o.Principal = "etl@example.test" },
		"has no realm":                func(o *Options) { o.Krb5Conf = writeFile(t, dir, "empty", "") },
		"no such file":                func(o *Options) { o.Krb5Conf = dir + "/missing" },
		"form a loop":                 func(o *Options) { o.Krb5Conf = writeFile(t, dir, "loop", "include "+dir+"/loop") },
	} {
		opts := valid
		corrupt(&opts)
		_, err := NewLogin(opts)
		if assertFault(t, err, phrase); err != nil && strings.Contains(err.Error(), string(key)) {
			t.Errorf("the error with %q quotes the key", phrase)
		}
	}
}

func TestConfigWithIncludes(t *testing.T) {
	parts := t.TempDir()
	writeFile(t, parts, "crypto-policies", "[libdefaults]\npermitted_enctypes = camellia256-cts-cmac\n")
	writeFile(t, parts, "corp.conf", "[libdefaults]\ndefault_realm = CORP\n[realms]\nCORP = {\n kdc = kdc.corp.test\n}\n")
	writeFile(t, parts, "a.conf.bak", "[libdefaults]\ndefault_realm = OLD\n")
	cfg, err := loadConfig(writeFile(t, t.TempDir(), "krb5.conf", "\ufeffincludedir "+parts+"\r\n"+
		"[libdefaults]\r\n dns_canonicalize_hostname = fallback\r\n default_realm = LATER\r\n"+
		"[realms]\r\n# EXAMPLE.COM = {\r\n LATER = {\r\n  kdc = kdc.later.test\r\n }\r\n"))
	require.NoError(t, err)
	if cfg.LibDefaults.DefaultRealm != "CORP" || len(cfg.Realms) != 2 || !slices.Equal(cfg.Realms[0].KDC, []string{"kdc.corp.test:88"}) {
		t.Errorf("read the realm %s and %+v", cfg.LibDefaults.DefaultRealm, cfg.Realms)
	}
}

// loginWithResponse logs in at a fake KDC that sends response to every request, and then closes the connection.
func loginWithResponse(t *testing.T, response []byte) error {
	t.Helper()
	kdc, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer kdc.Close()
	go func() {
		for conn, err := kdc.Accept(); err == nil; conn, err = kdc.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = conn.Write(append([]byte{0, 0, 0, byte(len(response))}, response...))
			conn.Close()
		}
	}()
	opts, _ := writeLoginFiles(t, kdc.Addr().String())
	login, err := NewLogin(opts)
	require.NoError(t, err)
	_, _, err = login.InitiateSession(t.Context(), "hdfs/localhost")
	return err
}

func TestKDCErrors(t *testing.T) {
	encodeKDCError := func(code int32) []byte {
		message := messages.NewKRBError(types.NewPrincipalName(1, "krbtgt/EXAMPLE.TEST"), "EXAMPLE.TEST", code, "")
		data := require.Value(message.Marshal())(t)
		return data
	}
	assertFault(t, loginWithResponse(t, encodeKDCError(errorcode.KRB_AP_ERR_SKEW)), "clock skew")
	assertFault(t, loginWithResponse(t, encodeKDCError(errorcode.KDC_ERR_CLIENT_REVOKED)), "KDC_ERR_CLIENT_REVOKED")
	for _, response := range [][]byte{nil, encodeKDCError(errorcode.KDC_ERR_SVC_UNAVAILABLE)} {
		if err := loginWithResponse(t, response); !errors.Is(err, hadoop.ErrNotSent) || fault.As(err) != nil {
			t.Errorf("a KDC that is down returned %v", err)
		}
	}
}

func TestOnlyNewTicketRejectionIsPermanent(t *testing.T) {
	login := new(Login)
	login.tickets.Store("nn/host", ticket{issuedAt: time.Now().Add(-time.Hour)})
	if err := login.ClassifyRejection("nn/host", "the NameNode", "GSS initiate failed"); !errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("an old ticket returned %v", err)
	}
	assertFault(t, login.ClassifyRejection("nn/host", "the NameNode", "GSS initiate failed"), "did not accept")
	assertFault(t, login.ClassifyRejection("nn/host", "the NameNode", "Clock skew too great (37)"), "clock skew")
}
