package kerberos

import (
	"fmt"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/krberror"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// classifyKDCError converts the error of a KDC exchange into a retryable error or a *fault.Error. It matches on
// text, because gokrb5 does not wrap causes.
func (l *Login) classifyKDCError(err error, service string) error {
	text := err.Error()
	switch {
	case containsAny(text, "no KDCs defined", "any defined KDCs"):
		return fault.New(fault.Authentication, "krb5.conf names no KDC by which %s could reach %s", l, service).
			WithHint("check the realm's spelling and letter case, and its entry under [realms]")
	case containsAny(text, krberror.NetworkingError, "KDC_ERR_SVC_UNAVAILABLE"):
		return hadoop.NotSent(fmt.Errorf("no response from the KDC of %s: %w", l.realm, err))
	case containsAny(text, "KRB_AP_ERR_SKEW", "clock skew", "KDC_ERR_NEVER_VALID"):
		return newClockSkewError("the KDC of " + l.realm)
	case containsAny(text, "KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fault.New(fault.Authentication, "the KDC does not know the principal %s", l).
			WithHint("correct principal, or have it created")
	case containsAny(text, "KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fault.New(fault.Authentication, "the KDC does not know the service %s", service).
			WithHint("name the server by the host name in its principal, and check [domain_realm] in krb5.conf")
	case containsAny(text, "KDC_ERR_PREAUTH_FAILED", "KRB_AP_ERR_BAD_INTEGRITY", krberror.DecryptingError, "matching key not found"):
		return fault.New(fault.Authentication, "the key of %s in %s is not the one that the KDC has", l, l.keytab).
			WithHint("get a current keytab: each ktadd changes the key")
	case containsAny(text, "KDC_ERR_ETYPE_NOSUPP"):
		return fault.New(fault.Authentication, "the KDC has no cipher in common with %s and %s", l.keytab, service).
			WithHint("give both principals AES keys")
	}
	return fault.New(fault.Authentication, "the KDC issued %s no ticket for %s: %v", l, service, err).
		WithHint("try kinit -kt %s %s, and see the KDC's log", l.keytab, l)
}

// ClassifyRejection returns the error for a server that rejected the ticket for service with the given reason. Only the
// rejection of a new ticket is permanent: the service's key may have changed since an old ticket was issued.
func (l *Login) ClassifyRejection(service, server, reason string) error {
	if cached, ok := l.tickets.LoadAndDelete(service); ok && time.Since(cached.(ticket).issuedAt) > time.Minute {
		return hadoop.NotSent(fmt.Errorf("a cached ticket of %s was rejected: %s", l, reason))
	}
	if containsAny(reason, "Clock skew", "not yet valid", "Ticket expired") {
		return newClockSkewError(server)
	}
	return fault.New(fault.Authentication, "%s did not accept the Kerberos login of %s: %s", server, l, reason).
		WithHint("check that this host's clock agrees with the server's and that the server's keytab is current; its log has the cause")
}

func newClockSkewError(other string) error {
	return fault.New(fault.Authentication, "clock skew: this host's time is too far from that of %s", other).
		WithHint("synchronise the clocks, for instance with NTP")
}

func containsAny(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
