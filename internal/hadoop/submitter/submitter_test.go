package submitter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

// fakeStagingFS is a file system that holds a staging area, or nothing.
type fakeStagingFS struct {
	hadoop.FileSystem
	info     *hadoop.FileInfo
	readOnly bool
}

func (d *fakeStagingFS) Stat(context.Context, string) (hadoop.FileInfo, error) {
	if d.info == nil {
		return hadoop.FileInfo{}, fs.ErrNotExist
	}
	return *d.info, nil
}

func (d *fakeStagingFS) Mkdirs(_ context.Context, _ string, perm fs.FileMode) error {
	if d.readOnly {
		return fs.ErrPermission
	}
	d.info = &hadoop.FileInfo{IsDir: true, Owner: "etl", Perm: perm}
	return nil
}

func (d *fakeStagingFS) Chmod(_ context.Context, _ string, perm fs.FileMode) error {
	d.info.Perm = perm
	return nil
}

func TestPrepareArea(t *testing.T) {
	for name, c := range map[string]struct {
		hdfs    fakeStagingFS
		refused bool
	}{
		"missing":        {},
		"open to all":    {hdfs: fakeStagingFS{info: &hadoop.FileInfo{IsDir: true, Owner: "etl", Perm: 0o777}}},
		"another's":      {fakeStagingFS{info: &hadoop.FileInfo{IsDir: true, Owner: "eve", Perm: 0o700}}, true},
		"a file":         {fakeStagingFS{info: &hadoop.FileInfo{Owner: "etl", Perm: 0o700}}, true},
		"cannot be made": {fakeStagingFS{readOnly: true}, true},
	} {
		err := PrepareStagingArea(t.Context(), &c.hdfs, "/user/etl/.staging", "etl")
		if refusal := fault.As(err); c.refused != (refusal != nil && refusal.Hint != "") || !c.refused && (err != nil || c.hdfs.info.Perm != 0o700) {
			t.Errorf("%s: %v, %+v", name, err, c.hdfs.info)
		}
	}
}

func TestRecordSubmitterReplacesStaleProperties(t *testing.T) {
	file := func(name string, size int64) hadoop.CacheFile {
		return hadoop.CacheFile{FileInfo: hadoop.FileInfo{Path: "/c/" + name, Size: size, Modified: time.UnixMilli(size * 10)}, Link: name, Public: size == 3}
	}
	job := &hadoop.Job{
		JobRef: hadoop.JobRef{Token: "new", Dir: "/s/job_1_0001"}, Conf: conf.New(), Maps: 4,
		Libraries: []hadoop.CacheFile{file("b.jar", 1), file("a b.jar", 2)}, Files: []hadoop.CacheFile{file("f", 3)},
	}
	stale := []string{"mapred.jar", "mapred.cache.archives", "mapred.cache.archives.timestamps", "mapred.job.classpath.archives", hadoop.ParentKey}
	for _, name := range stale {
		job.Conf.Set(name, "old")
	}
	RecordSubmitter(job, Identity{User: "etl", FS: "hdfs://nn:1", Generation: hadoop.Hadoop1})
	for _, name := range stale {
		if job.Conf.Has(name) {
			t.Errorf("%s is still set", name)
		}
	}
	for name, expected := range map[string]string{
		hadoop.TokenKey: "new", "user.name": "etl", "mapred.map.tasks": "4", "mapreduce.job.dir": "hdfs://nn:1/s/job_1_0001",
		"mapred.cache.files":                     "hdfs://nn:1/c/b.jar#b.jar,hdfs://nn:1/c/a%20b.jar#a%20b.jar,hdfs://nn:1/c/f#f",
		"mapred.cache.files.timestamps":          "10,20,30",
		"mapred.cache.files.filesizes":           "1,2,3",
		"mapreduce.job.cache.files.visibilities": "false,false,true",
		"mapred.job.classpath.files":             "/c/b.jar:/c/a b.jar",
		LibrariesKey:                             "hdfs://nn:1/c/b.jar,hdfs://nn:1/c/a%20b.jar",
	} {
		if actual := job.Conf.Get(name); actual != expected {
			t.Errorf("%s is %q, expected %q", name, actual, expected)
		}
	}
}

func TestCacheListRoundTrip(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a ,+%2F#?${}库"))))
	proptest.Check(t, func(t *rapid.T) {
		file := hadoop.CacheFile{FileInfo: hadoop.FileInfo{Path: "/" + name.Draw(t, "path")}, Link: name.Draw(t, "link")}
		job := &hadoop.Job{Conf: conf.New(), Archives: []hadoop.CacheFile{file}}
		job.Conf.Set("a", "expanded")
		RecordSubmitter(job, Identity{FS: "hdfs://nn"})
		items := job.Conf.List("mapreduce.job.cache.archives")
		if uri, err := url.Parse(items[0]); len(items) != 1 || err != nil || uri.Path != file.Path || uri.Fragment != file.Link {
			t.Fatalf("%q, %v", items, err)
		}
	})
}

func TestConnectTimeout(t *testing.T) {
	t.Parallel()
	dropping := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	}}
	_, err := FetchLogTail(t.Context(), &http.Client{Transport: dropping}, "http://127.0.0.1/log")
	if !errors.Is(err, hadoop.ErrUnavailable) || !strings.Contains(err.Error(), "no connection in 2s") {
		t.Errorf("actual %v", err)
	}
}

func TestLogTail(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/log":
			time.Sleep(connectTimeout + time.Second/2) // as a node does on its first request
			fmt.Fprint(w, strings.Repeat("库", 100_000), "the end.")
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		case "/moved":
			http.Redirect(w, r, "/log", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	actual, err := FetchLogTail(t.Context(), DirectClient, server.URL+"/log")
	if expected := "?" + strings.Repeat("库", (hadoop.LogTailBytes-8)/3) + "the end."; actual != expected || err != nil {
		t.Errorf("%d bytes, from %.12q: %v", len(actual), actual, err)
	}
	for _, page := range []string{"/endless", "/moved", "/missing"} {
		if _, err := FetchLogTail(t.Context(), DirectClient, server.URL+page); err == nil || errors.Is(err, fs.ErrNotExist) != (page == "/missing") {
			t.Errorf("%s: %v", page, err)
		}
	}
}
