package submitter

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

const (
	connectTimeout  = 2 * time.Second
	responseTimeout = 8 * time.Second

	// maxTailScanBytes limits the bytes read from a server that sends an entire log.
	maxTailScanBytes = 16 << 20
)

// Doer sends a request, as an http.Client does.
type Doer interface {
	Do(*http.Request) (*http.Response, error)
}

// DirectClient is a client for a cluster's web servers. It uses no proxy from the
// environment and follows no redirect, so it dials only the host that it is given.
var DirectClient = &http.Client{
	Transport:     &http.Transport{IdleConnTimeout: 30 * time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// WithShortTimeout returns the context for an optional request. connectTimeout detects a firewalled port early, and a
// busy server has responseTimeout to respond.
func WithShortTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, expire := context.WithTimeout(ctx, responseTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	connecting := time.AfterFunc(connectTimeout, func() { cancel(fmt.Errorf("no connection in %v", connectTimeout)) })
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connecting.Stop() }}
	return httptrace.WithClientTrace(ctx, trace), func() { connecting.Stop(); expire() }
}

// OpenURL sends a GET request and returns the body of a 200 response. ctx also applies to the reads. Errors match
// fs.ErrNotExist or hadoop.ErrUnavailable where these apply.
func OpenURL(ctx context.Context, client Doer, url, accept string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := client.Do(request)
	if err != nil {
		return nil, hadoop.Unavailable(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	switch err := fmt.Errorf("get %s: %s", url, response.Status); {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%w: %w", err, fs.ErrNotExist)
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, hadoop.Unavailable(err)
	default:
		return nil, err
	}
}

// FetchLogTail returns the last hadoop.LogTailBytes at url as valid UTF-8. url should request the end of the log: a
// response longer than maxTailScanBytes is an error.
func FetchLogTail(ctx context.Context, client Doer, url string) (string, error) {
	ctx, cancel := WithShortTimeout(ctx)
	defer cancel()
	body, err := OpenURL(ctx, client, url, "text/plain")
	if err != nil {
		return "", err
	}
	defer body.Close()

	var last tailBuffer
	n, err := io.Copy(&last, io.LimitReader(body, maxTailScanBytes+1))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", url, err)
	}
	if n > maxTailScanBytes {
		return "", fmt.Errorf("read %s: the response exceeds %d bytes", url, maxTailScanBytes)
	}
	return strings.ToValidUTF8(string(last), "?"), nil
}

// tailBuffer keeps the last hadoop.LogTailBytes written to it.
type tailBuffer []byte

func (t *tailBuffer) Write(p []byte) (int, error) {
	all := append(*t, p...)
	*t = all[:copy(all, all[max(0, len(all)-hadoop.LogTailBytes):])]
	return len(p), nil
}
