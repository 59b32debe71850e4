package kerberos

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// sessionCookie is the name of the cookie that a Hadoop web server sets after authentication.
const sessionCookie = "hadoop.auth"

// NewTransport returns a RoundTripper that responds to SPNEGO challenges with l, and caches the session cookie so
// that later requests skip the exchange. It supports only requests without a body.
func (l *Login) NewTransport(base http.RoundTripper) http.RoundTripper {
	return &transport{login: l, base: base}
}

type transport struct {
	login *Login
	base  http.RoundTripper
	// Daemons on one host sign their cookies differently. A cookie jar ignores ports, so their cookies would overwrite
	// each other.
	cookies sync.Map // host and port -> *http.Cookie
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	first := request.Clone(request.Context())
	if cookie, ok := t.cookies.Load(request.URL.Host); ok {
		first.AddCookie(cookie.(*http.Cookie))
	}
	response, err := t.base.RoundTrip(first)
	if err != nil || !isNegotiateChallenge(response) {
		return response, err
	}
	response.Body.Close()
	return t.negotiate(request.Clone(request.Context()))
}

func isNegotiateChallenge(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized &&
		slices.ContainsFunc(response.Header.Values("WWW-Authenticate"), func(scheme string) bool {
			return strings.HasPrefix(scheme, "Negotiate")
		})
}

func (t *transport) negotiate(request *http.Request) (*http.Response, error) {
	service := ExpandPrincipal("HTTP/_HOST", request.URL.Hostname())
	_, token, err := t.login.InitiateSession(request.Context(), service)
	if err != nil {
		return nil, err
	}
	offer := spnego.SPNEGOToken{Init: true, NegTokenInit: spnego.NegTokenInit{MechTokenBytes: token}}
	offer.NegTokenInit.MechTypes = append(offer.NegTokenInit.MechTypes, gssapi.OIDKRB5.OID())
	encoded, err := offer.Marshal()
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Negotiate "+base64.StdEncoding.EncodeToString(encoded))
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	for _, cookie := range response.Cookies() {
		if cookie.Name == sessionCookie && cookie.Value != "" {
			t.cookies.Store(request.URL.Host, cookie)
			return response, nil
		}
	}
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		t.login.tickets.Delete(service) // the service key may have changed
	}
	return response, nil
}
