package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const (
	// maxPageBytes limits the size of a job's configuration and of a JobTracker web page.
	maxPageBytes = 16 << 20
	webTimeout   = 20 * time.Second
)

// store reads the files that the JobTracker writes to HDFS or to its log directory. Only hadoop.ErrUnavailable is
// retryable.
type store interface {
	listDir(ctx context.Context, dir string) (names []string, err error)
	openFile(ctx context.Context, name string) (io.ReadCloser, error)
}

// errUndecodable marks a file that was read and cannot be parsed.
var errUndecodable = errors.New("cannot decode")

// readConf returns nil if name is missing or permanently unreadable. It fails with errUndecodable for invalid XML.
func readConf(ctx context.Context, from store, name string) (*conf.Conf, error) {
	data, err := readAll(ctx, from, name)
	if err != nil {
		return nil, filterInconclusive(ctx, err)
	}
	job, err := conf.ParseXML(data)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %s", errUndecodable, name, err.Error())
	}
	return job, nil
}

func readAll(ctx context.Context, from store, name string) ([]byte, error) {
	file, err := from.openFile(ctx, name)
	if err != nil {
		return nil, err
	}
	return hadoop.ReadAll(file, maxPageBytes)
}

type hdfsStore struct{ fs hadoop.FileSystem }

func (h hdfsStore) listDir(ctx context.Context, dir string) (names []string, err error) {
	err = h.fs.List(ctx, dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, file := range page {
			names = append(names, path.Base(file.Path))
		}
		return nil
	})
	return names, err
}

func (h hdfsStore) openFile(ctx context.Context, name string) (io.ReadCloser, error) {
	return h.fs.Open(ctx, name)
}

// webStore is the JobTracker's web server, which serves the log directory under /logs.
type webStore struct{ address string }

func (s *Scheduler) getWebStore() webStore {
	if port := s.webPort.Load(); port != nil {
		return webStore{net.JoinHostPort(s.host, *port)}
	}
	return webStore{}
}

var linkPattern = regexp.MustCompile(`(?i)<a href="([^"]+)"`)

func (w webStore) listDir(ctx context.Context, dir string) (names []string, err error) {
	page, err := readAll(ctx, w, dir+"/")
	for _, match := range linkPattern.FindAllSubmatch(page, -1) {
		target, unescapeErr := url.PathUnescape(html.UnescapeString(string(match[1])))
		if unescapeErr != nil {
			err = fmt.Errorf("%w a link in %s: %w", errUndecodable, dir, unescapeErr)
		} else if target = path.Clean(target); path.Dir(target) == dir {
			names = append(names, path.Base(target))
		}
	}
	return names, err
}

func (w webStore) openFile(ctx context.Context, name string) (io.ReadCloser, error) {
	return w.fetchPage(ctx, (&url.URL{Path: name}).EscapedPath())
}

// fetchPage never fails with hadoop.ErrUnavailable. It is called just after a successful RPC, so an unresponsive port
// is firewalled and a retry would not help.
func (w webStore) fetchPage(ctx context.Context, page string) (io.ReadCloser, error) {
	if w.address == "" {
		return nil, errors.New("mapred.job.tracker.http.address is not set")
	}
	ctx, cancel := context.WithTimeout(ctx, webTimeout)
	body, err := submitter.OpenURL(ctx, submitter.DirectClient, "http://"+w.address+page, "*/*")
	if err != nil {
		cancel()
		return nil, errors.New(err.Error())
	}
	return timedBody{body, cancel}, nil
}

type timedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b timedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// fetchUptime returns how long the JobTracker's JVM has run.
func (s *Scheduler) fetchUptime(ctx context.Context) (time.Duration, error) {
	body, err := s.getWebStore().fetchPage(ctx, "/jmx?qry=java.lang:type=Runtime")
	if err != nil {
		return 0, err
	}
	defer body.Close()
	var beans []struct{ Uptime int64 }
	if err := submitter.DecodeJSON(io.LimitReader(body, maxPageBytes), "beans", &beans); err != nil {
		return 0, fmt.Errorf("read /jmx: %w", err)
	}
	if len(beans) != 1 {
		return 0, errors.New("/jmx does not show the runtime")
	}
	return time.Duration(beans[0].Uptime) * time.Millisecond, nil
}

// getDoneDir returns the store and the directory to which the JobTracker moves the history of finished jobs.
func (s *Scheduler) getDoneDir() (store, string) {
	const layout = "version-1"
	location := s.opts.Site.Get("mapred.job.tracker.history.completed.location")
	if _, dir, qualified := splitHDFS(location); qualified {
		location = dir
	}
	if strings.HasPrefix(location, "/") {
		return hdfsStore{s.opts.FS}, path.Join(location, layout)
	}
	return s.getWebStore(), "/logs/history/done/" + layout
}
