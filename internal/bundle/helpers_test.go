package bundle_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

func buildConf(pairs ...string) *conf.Conf {
	c := conf.New()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		name, final := strings.CutPrefix(name, "final ")
		c.Add(conf.Property{Name: name, Value: value, Final: final})
	}
	return c
}

func newOptions() bundle.ResolveOptions {
	return bundle.ResolveOptions{
		Name: "words", User: "etl", Queue: "nightly",
		LogicalTime: time.Date(2027, 1, 2, 13, 5, 0, 0, time.FixedZone("east", 14*3600)),
		Site: buildConf("fs.default.name=hdfs://nn:8020", "mapred.job.tracker=jt.example.org:8021", "hadoop.tmp.dir=/tmp/hadoop-${user.name}",
			"fs.s3a.secret.key=hunter2", "site.url=db://${fs.s3a.secret.key}", "site.base=/data", "final io.sort.mb=50"),
		OwnsFS: func(authority string) bool { return authority == "nn:8020" },
	}
}

func resolveText(s bundle.ResolveOptions, file, text string) (*bundle.Job, error) {
	d, err := bundle.ParseDescriptor(file, []byte(text))
	if err != nil {
		return nil, err
	}
	return d.Resolve(s)
}

func resolveValidJob(t *testing.T, s bundle.ResolveOptions, file, text string) *bundle.Job {
	t.Helper()
	job, err := resolveText(s, file, text)
	if err != nil {
		t.Fatalf("%v\n%.2000s", err, text)
	}
	return job
}

// diffJobs compares two jobs, ignoring differences in descriptor syntax.
func diffJobs(expected, actual *bundle.Job) string {
	return cmp.Diff(expected, actual, cmpopts.IgnoreFields(bundle.Job{}, "File"), cmpopts.IgnoreFields(bundle.Ref{}, "Key"),
		cmp.Transformer("All", func(c *conf.Conf) map[string]string { return maps.Collect(c.All()) }))
}

func assertFault(t *testing.T, err error, code fault.Code, expectedText ...string) {
	t.Helper()
	f := fault.As(err)
	if f == nil || f.Code != code || f.Hint == "" {
		t.Fatalf("the error is %#v, expected a %s fault with a hint", err, code)
	}
	for _, words := range expectedText {
		if !strings.Contains(f.Error(), words) {
			t.Errorf("%q does not say %q", f, words)
		}
	}
}

func buildXML(pairs ...string) string {
	text := "<configuration>\n"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		text += "<property><name>" + name + "</name><value>" + value + "</value></property>\n"
	}
	return text + "</configuration>\n"
}
