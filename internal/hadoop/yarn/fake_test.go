package yarn

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

const (
	testJob   = hadoop.JobID("job_1000_0007")
	testToken = "0123456789abcdef0123456789abcdef"
	testDir   = "/tmp/hadoop-yarn/staging/etl/.staging/job_1000_0007"
	testDone  = "/tmp/hadoop-yarn/staging/history/done_intermediate/etl/job_1000_0007"
)

var (
	testRef              = hadoop.JobRef{ID: testJob, Token: testToken, Dir: testDir}
	errNoSuchApplication = &hadoop.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"}
)

// fakeRM maps each method to its reply or error.
type fakeRM map[string]any

func (rm fakeRM) Call(_ context.Context, method string, _ pb.Builder) (pb.Reader, error) {
	switch response := rm[method].(type) {
	case pb.Builder:
		return pb.Read(response), nil
	case error:
		return pb.Reader{}, response
	}
	return pb.Reader{}, fmt.Errorf("unexpected call of %s", method)
}

func (rm fakeRM) CallOnce(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	return rm.Call(ctx, method, request)
}
func (fakeRM) GetActiveAddress() string { return "localhost:1" }
func (fakeRM) Close() error             { return nil }

// newReport returns the ResourceManager's report on testJob.
func newReport(token string, state appState, final, attempt int64, more ...byte) pb.Builder {
	report := pb.New().Message(1, appID{1000, 7}.encode()).String(2, "etl").Int(8, int64(state)).Int(13, final).
		Message(16, pb.New().Int(2, attempt)).String(20, formatTag(hadoop.JobRef{Token: token}))
	return pb.New().Message(1, append(report, more...))
}

// fakeFS implements List and Open over files, which maps paths to contents.
type fakeFS struct {
	FileSystem
	files map[string]string
}

func (fakeFS) URI() string                { return "hdfs://lake" }
func (fakeFS) Owns(authority string) bool { return authority == "lake" }

func (f fakeFS) List(_ context.Context, dir string, _ hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	var page []hadoop.FileInfo
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		if path.Dir(name) == dir {
			page = append(page, hadoop.FileInfo{Path: name})
		}
	}
	if page == nil {
		return fs.ErrNotExist
	}
	return visit(page)
}

func (f fakeFS) Open(_ context.Context, name string) (io.ReadCloser, error) {
	content, ok := f.files[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(strings.NewReader(content)), nil
}

func newFakeScheduler(t *testing.T, rm fakeRM, site, files map[string]string) *Scheduler {
	return require.Value(newScheduler(Options{User: "etl", Site: newConf(site), FS: fakeFS{files: files}}, rm))(t)
}

func formatTokenConf(token string) string {
	return "<configuration><property><name>" + hadoop.TokenKey + "</name><value>" + token + "</value></property></configuration>"
}

// formatHistory returns a history file. events alternates between an event's type and its fields.
func formatHistory(events ...string) string {
	file := "Avro-Json\n" + `{"type":"record","name":"Event"}` + "\n"
	for pair := range slices.Chunk(events, 2) {
		file += fmt.Sprintf(` {"type":%q,"event":{"some.Class":{%s}}}`+"\n", pair[0], pair[1])
	}
	return file
}
