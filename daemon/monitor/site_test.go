package monitor_test

import (
	"context"
	"errors"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/daemon/health"
	"github.com/jobdrop/jobdrop/daemon/monitor"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/testenv"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const htmlInjection = `<img src=x onerror=alert(1)><script>alert(2)</script>`

func newSite(t *testing.T) (*monitor.Site, string) {
	j := require.Value(journal.Open(t.Context(), t.TempDir()))(t)
	t.Cleanup(func() { j.Close() })
	now := time.Now()
	for _, receipt := range []bundle.Receipt{
		{Name: "done", State: bundle.Succeeded, Driver: &bundle.Driver{Output: "private words"}},
		{Name: "busy", State: bundle.Running, Progress: &bundle.Progress{Map: 0.75}, JobID: "job_1_2", TrackingURL: "javascript:alert(3)"},
		{Name: "next", State: bundle.Queued, Reason: htmlInjection},
		{Name: htmlInjection, State: bundle.Failed, Error: fault.New(fault.JobFailed, htmlInjection).WithHint(htmlInjection), Failure: &bundle.Failure{Stderr: "private words"}},
	} {
		receipt.Times.Taken = now
		run := journaltest.NewRun("/etl", receipt)
		run.Timeline = []journal.Event{{At: now, Description: "event of " + receipt.Name}}
		require.NoError(t, j.CreateRun(t.Context(), run, &journal.Bundle{Drop: "/etl", Name: receipt.Name}))
	}
	pending := &journal.PendingRequest{Receipt: bundle.Receipt{Name: "half", State: bundle.Waiting, Reason: "for half.jar"}}
	require.NoError(t, j.SaveBundle(t.Context(), &journal.Bundle{Drop: "/web", Name: "half", Pending: pending}))
	site := &monitor.Site{
		Metrics: monitor.NewMetrics("1.2.3"), Journal: j, Alive: func(context.Context) error { return nil },
		CheckStorage: func(context.Context) []health.Result { return []health.Result{{Check: "drop", Path: "/etl"}} },
		Drops:        []settings.Drop{{Dir: "/etl", Cluster: settings.Cluster{Name: "main"}}, {Dir: "/web", Cluster: settings.Cluster{Name: "old"}}},
	}
	site.Metrics.ObserveCluster("main", nil)
	site.Metrics.ObserveCluster("old", errors.New("connection refused"))
	server := httptest.NewServer(site.NewHandler())
	t.Cleanup(server.Close)
	return site, server.URL
}

func sendRequest(t *testing.T, method, url, host string) (int, string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func assertContains(t *testing.T, text string, isExpected bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != isExpected {
			t.Errorf("contains %s: expected %v, in\n%s", part, isExpected, text)
		}
	}
}

func TestMetrics(t *testing.T) {
	site, url := newSite(t)
	site.Metrics.ObserveStep("/etl", settings.StepStage, 250*time.Millisecond)
	site.Metrics.ObserveLibrary("/etl", true)
	site.Metrics.ObserveRunEnd("/etl", bundle.Failed)
	_, body := sendRequest(t, "GET", url+"/metrics", "")
	assertContains(t, body, true,
		`jobdrop_runs{drop="/etl",state="running"} 1`, `jobdrop_runs{drop="/web",state="waiting"} 1`, `jobdrop_runs{drop="/web",state="failed"} 0`,
		`jobdrop_backlog{drop="/etl"} 1`, `jobdrop_step_seconds_sum{drop="/etl",step="stage"} 0.25`,
		`jobdrop_libraries_staged_total{cached="true",drop="/etl"} 1`, `jobdrop_libraries_staged_total{cached="false",drop="/etl"} 0`,
		`jobdrop_runs_ended_total{drop="/etl",state="failed"} 1`, `jobdrop_cluster_up{cluster="main"} 1`, `jobdrop_cluster_up{cluster="old"} 0`,
		`jobdrop_storage_healthy{check="drop",path="/etl"} 1`, `jobdrop_build_info{version="1.2.3"} 1`)
}

func TestHealthIgnoresClusterFailures(t *testing.T) {
	site, url := newSite(t)
	if status, _ := sendRequest(t, "GET", url+"/healthz", ""); status != http.StatusOK {
		t.Errorf("status %d", status)
	}
	site.Alive = func(context.Context) error { return errors.New("stuck") }
	if status, body := sendRequest(t, "GET", url+"/healthz", ""); status != http.StatusServiceUnavailable || body != "stuck\n" {
		t.Errorf("status %d: %s", status, body)
	}
}

func TestOverview(t *testing.T) {
	_, url := newSite(t)
	_, body := sendRequest(t, "GET", url+"/overview.json", "localhost:9470")
	assertContains(t, body, true, `"name":"done"`, `"name":"busy"`, `"name":"half"`, `"job_failed"`, "event of next")
	assertContains(t, body, false, "private words")
	_, body = sendRequest(t, "GET", url+"/overview.json?drop=/web", "")
	assertContains(t, body, true, `"name":"half"`)
	assertContains(t, body, false, `"name":"busy"`)

	if status, _ := sendRequest(t, "GET", url+"/overview.json", "rebound.example"); status != http.StatusMisdirectedRequest {
		t.Errorf("a foreign Host header returned status %d", status)
	}
	if status, _ := sendRequest(t, "POST", url+"/", ""); status != http.StatusMethodNotAllowed {
		t.Errorf("POST returned status %d", status)
	}
}

func TestPageShowsNoListBeforeItHasData(t *testing.T) {
	_, url := newSite(t)
	_, body := sendRequest(t, "GET", url+"/", "")
	assertContains(t, body, true, `id="active" hidden`, `id="failures" hidden`, `id="successes" hidden`)
}

func TestPageInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("runs chromium")
	}
	browser := testenv.RequireProgram(t, "chromium")
	_, url := newSite(t)
	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=5000", "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	out := require.Value(exec.CommandContext(ctx, browser, args...).Output())(t)
	assertContains(t, string(out), true, `<bdi class="name">`+html.EscapeString(htmlInjection)+"</bdi>", `value="0.75"`, "75%",
		"for half.jar", "event of done", "main: up", "old: down", "connection refused")
	assertContains(t, string(out), false, "<img src=\"x\"", "<script>alert", "javascript:", "out of date", `id="failures" hidden`)
}
