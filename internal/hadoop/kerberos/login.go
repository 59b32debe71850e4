// Package kerberos logs in from a keytab and authenticates to Hadoop's daemons, with GSSAPI over RPC and SPNEGO over HTTP.
package kerberos

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/sync/singleflight"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Options identify a principal and its keytab.
type Options struct {
	Principal string // _HOST stands for this host; the realm defaults to krb5.conf's
	Keytab    string
	Krb5Conf  string // default: $KRB5_CONFIG, else /etc/krb5.conf
}

// Login holds a principal's service tickets. It fetches them on demand and replaces them before they expire, and
// rereads the keytab each time, so it outlives any ticket and picks up a changed key. It needs no closing, and is
// safe for concurrent use.
type Login struct {
	name   types.PrincipalName
	realm  string
	keytab string
	config *config.Config

	fetchGroup singleflight.Group
	kdcMu      sync.Mutex // gokrb5 shuffles the config's list of KDCs in place
	tickets    sync.Map   // service principal -> ticket
}

type ticket struct {
	messages.Ticket
	key               types.EncryptionKey
	issuedAt, renewAt time.Time
}

// NewLogin validates opts and the files that it names. It does not contact the KDC.
func NewLogin(opts Options) (*Login, error) {
	cfg, err := loadConfig(opts.Krb5Conf)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	l := &Login{keytab: opts.Keytab, config: cfg}
	l.name, l.realm = types.ParseSPNString(ExpandPrincipal(opts.Principal, host))
	if l.realm == "" {
		l.realm = cfg.LibDefaults.DefaultRealm
	}
	if l.realm == "" {
		return nil, fault.New(fault.Authentication, "the principal %q has no realm", opts.Principal).
			WithHint("write it as NAME@REALM, or set default_realm in krb5.conf")
	}
	if _, err := l.loadKeys(); err != nil {
		return nil, err
	}
	return l, nil
}

// String returns the principal's full name.
func (l *Login) String() string { return l.name.PrincipalNameString() + "@" + l.realm }

// loadKeys reads the keytab, which must hold the principal.
func (l *Login) loadKeys() (*keytab.Keytab, error) {
	data, err := os.ReadFile(l.keytab)
	if err != nil {
		return nil, fault.New(fault.Authentication, "cannot read the keytab of %s: %v", l, err).
			WithHint("set keytab to a file that the daemon's Unix user can read")
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil { // the parser's message quotes the file, keys and all
		return nil, fault.New(fault.Authentication, "%s is not a keytab, or is damaged", l.keytab).
			WithHint("export it again with kadmin's ktadd, and copy it in binary mode")
	}
	var principals []string
	for _, entry := range keys.Entries {
		principals = append(principals, entry.Principal.String())
	}
	if !slices.Contains(principals, l.String()) {
		slices.Sort(principals)
		return nil, fault.New(fault.Authentication, "the keytab %s has no key for %s; it holds [%s]",
			l.keytab, l, strings.Join(slices.Compact(principals), ", ")).
			WithHint("set principal to one of those, or use that principal's keytab")
	}
	return keys, nil
}

// getTicket returns the cached ticket for service, or fetches a new one after its renewAt time.
func (l *Login) getTicket(ctx context.Context, service string) (ticket, error) {
	if cached, ok := l.tickets.Load(service); ok && time.Now().Before(cached.(ticket).renewAt) {
		return cached.(ticket), nil
	}
	// gokrb5 takes no context, but has a timeout of five seconds per KDC.
	select {
	case result := <-l.fetchGroup.DoChan(service, func() (any, error) { return l.fetchTicket(service) }):
		return result.Val.(ticket), result.Err
	case <-ctx.Done():
		return ticket{}, context.Cause(ctx)
	}
}

// fetchTicket logs in and requests a ticket for service. That happens only a few times a day, so the
// ticket-granting ticket is not cached.
func (l *Login) fetchTicket(service string) (ticket, error) {
	keys, err := l.loadKeys()
	if err != nil {
		return ticket{}, err
	}
	l.kdcMu.Lock()
	defer l.kdcMu.Unlock()
	cfg := *l.config
	cfg.LibDefaults.DefaultTktEnctypeIDs = l.listKeyTypes(keys)
	// Active Directory does not answer the FAST probe.
	kdc := client.NewWithKeytab(l.name.PrincipalNameString(), l.realm, keys, &cfg, client.DisablePAFXFAST(true))
	defer kdc.Destroy()

	request, err := messages.NewASReqForTGT(l.realm, &cfg, l.name)
	if err != nil {
		return ticket{}, l.classifyKDCError(err, service)
	}
	granted, err := kdc.ASExchange(l.realm, request, 0)
	if err != nil {
		return ticket{}, l.classifyKDCError(err, service)
	}
	current, realm := granted.KDCRepFields, l.realm
	name, serviceRealm := l.parseService(service)
	principals := []types.PrincipalName{name}
	if serviceRealm != l.realm {
		principals = slices.Insert(principals, 0, types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+serviceRealm))
	}
	for _, principal := range principals {
		_, reply, err := kdc.TGSREQGenerateAndExchange(principal, realm, current.Ticket, current.DecryptedEncPart.Key, false)
		if err != nil {
			return ticket{}, l.classifyKDCError(err, service)
		}
		current, realm = reply.KDCRepFields, serviceRealm
	}
	// Both times come from the KDC, so local clock skew does not affect the lifetime.
	lifetime := current.DecryptedEncPart.EndTime.Sub(granted.DecryptedEncPart.AuthTime)
	now := time.Now().Round(0) // strips the monotonic clock, which stops while the host is suspended
	newTicket := ticket{current.Ticket, current.DecryptedEncPart.Key, now, now.Add(lifetime * 3 / 4)}
	l.tickets.Store(service, newTicket)
	return newTicket, nil
}

// listKeyTypes returns the permitted ciphers for which keys has a key. Otherwise the KDC could reply with a cipher
// for which it has none.
func (l *Login) listKeyTypes(keys *keytab.Keytab) []int32 {
	return slices.DeleteFunc(slices.Clone(l.config.LibDefaults.DefaultTktEnctypeIDs), func(cipher int32) bool {
		_, _, err := keys.GetEncryptionKey(l.name, l.realm, 0, cipher)
		return err != nil
	})
}

func (l *Login) parseService(service string) (types.PrincipalName, string) {
	name, realm := types.ParseSPNString(service)
	if realm == "" {
		realm = l.config.ResolveRealm(name.NameString[len(name.NameString)-1])
	}
	if realm == "" {
		realm = l.realm
	}
	return name, realm
}
