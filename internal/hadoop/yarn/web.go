package yarn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const (
	webTimeout       = 10 * time.Second
	maxResponseBytes = 64 << 20
)

// webClient sends requests to the cluster's web servers as the user.
type webClient struct {
	client        *http.Client
	user          string
	userParameter string // "user.name" or "doAs"; empty if the Kerberos ticket identifies the user
}

func newWebClient(options Options) (*webClient, error) {
	if options.Login == nil {
		return &webClient{client: submitter.DirectClient, user: options.User, userParameter: "user.name"}, nil
	}
	negotiating := *submitter.DirectClient
	negotiating.Transport = options.Login.NewTransport(negotiating.Transport)
	web := &webClient{client: &negotiating, user: options.User}
	proxy, err := options.Login.NeedsProxy(options.Site, options.User)
	if proxy {
		web.userParameter = "doAs"
	}
	return web, err
}

// Do implements submitter.Doer.
func (w *webClient) Do(request *http.Request) (*http.Response, error) {
	if w.userParameter != "" {
		query := request.URL.Query()
		query.Set(w.userParameter, w.user)
		request.URL.RawQuery = query.Encode()
	}
	return w.client.Do(request)
}

func (w *webClient) fetchPage(ctx context.Context, url, accept string, parse func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, webTimeout)
	defer cancel()
	body, err := submitter.OpenURL(ctx, w, url, accept)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := parse(io.LimitReader(retryableReader{body}, maxResponseBytes)); err != nil {
		return fmt.Errorf("read %s: %w", url, err)
	}
	return nil
}

// retryableReader marks read errors as retryable, to distinguish a truncated response from a malformed one.
type retryableReader struct{ body io.Reader }

func (b retryableReader) Read(buffer []byte) (int, error) {
	n, err := b.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = hadoop.Unavailable(err)
	}
	return n, err
}

// getJSON decodes the member rootName of the JSON object at url. Many callers
// have a fallback and drop the error, so a decoding error is logged here, once for each url.
func (w *webClient) getJSON(ctx context.Context, url, rootName string, into any) error {
	return w.fetchPage(ctx, url, "application/json", func(body io.Reader) error {
		err := submitter.DecodeJSON(body, rootName, into)
		logDecodingError(url, err)
		return err
	})
}

var loggedSources, _ = lru.New[string, struct{}](1024) // fails only for a size below 1

// logDecodingError logs err once for each source, unless it is nil or retryable.
func logDecodingError(source string, err error) {
	if err == nil || filterRetryable(err) != nil {
		return
	}
	if isLogged, _ := loggedSources.ContainsOrAdd(source, struct{}{}); !isLogged {
		slog.Warn("cannot decode data from the cluster", "source", source, "error", err)
	}
}
