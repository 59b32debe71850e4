package hpath

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

// The tests of package split also compare pattern matching with Hadoop's.

type memoryFS struct {
	hadoop.FileSystem
	files fstest.MapFS
	calls atomic.Int32
}

func newMemoryFS(paths ...string) *memoryFS {
	m := &memoryFS{files: fstest.MapFS{}}
	for _, name := range paths {
		m.files[name[1:]] = &fstest.MapFile{}
	}
	return m
}

func (m *memoryFS) Stat(_ context.Context, name string) (hadoop.FileInfo, error) {
	m.calls.Add(1)
	info, err := m.files.Stat(path.Join(".", name))
	return hadoop.FileInfo{Path: name, IsDir: err == nil && info.IsDir()}, err
}

func (m *memoryFS) List(_ context.Context, dir string, _ hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	m.calls.Add(1)
	entries, err := m.files.ReadDir(path.Join(".", dir))
	if err != nil {
		return err
	}
	var page []hadoop.FileInfo
	for _, entry := range entries {
		page = append(page, hadoop.FileInfo{Path: path.Join(dir, entry.Name()), IsDir: entry.IsDir()})
	}
	return visit(page)
}

func globPaths(fsys hadoop.FileSystem, gen hadoop.Generation, pattern string) (paths []string, err error) {
	matches, err := Glob(context.Background(), fsys, gen, pattern)
	for _, match := range matches {
		paths = append(paths, match.Path)
	}
	return paths, err
}

func TestGlob(t *testing.T) {
	fsys := newMemoryFS("/logs/01/a", "/logs/01/_b", "/logs/02/a", "/logs/notes", "/odd/a b", "/odd/a!", "/odd/😀", "/odd/～")
	for _, c := range []struct {
		gen               hadoop.Generation
		pattern, expected string
	}{
		{3, "/", "/"},
		{3, "/logs//01/../02/", "/logs/02"},
		{3, "/logs/0?/a", "/logs/01/a /logs/02/a"},
		{3, "/logs/01/*", "/logs/01/_b /logs/01/a"},
		{3, "/logs/[!0]*", "/logs/notes"},
		{3, "/logs/{0{2,3},n*}", "/logs/02 /logs/notes"},
		{3, "/absent/*", ""},
		{3, "/odd/*", "/odd/a! /odd/a b /odd/😀 /odd/～"},
		{3, "/logs/{02/a,01/a}", "/logs/01/a /logs/02/a"},
		{1, "/logs/{02/a,01/a}", "/logs/02/a /logs/01/a"},
		{3, "/logs/notes/*", ""},
		{1, "/logs/notes/*", "/logs/notes"},
		{3, "/logs/*/[an]*", "/logs/01/a /logs/02/a"},
		{1, "/logs/*/[an]*", "/logs/01/a /logs/02/a /logs/notes"},
	} {
		if actual, err := globPaths(fsys, c.gen, c.pattern); err != nil || strings.Join(actual, " ") != c.expected {
			t.Errorf("Hadoop %d, %s: actual %q, %v; expected %q", c.gen, c.pattern, actual, err, c.expected)
		}
	}
}

func TestLiteralComponentsNeedNoExtraCall(t *testing.T) {
	for _, pattern := range []string{"/a/b/c/d", "/a/b/c/*"} {
		fsys := newMemoryFS("/a/b/c/d", "/a/b/c/e")
		if actual, err := globPaths(fsys, hadoop.Hadoop3, pattern); err != nil || len(actual) == 0 || fsys.calls.Load() != 1 {
			t.Errorf("%s: %q, %v after %d calls", pattern, actual, err, fsys.calls.Load())
		}
	}
}

// infiniteFS lists every directory as an infinite sequence of pages, or returns err if it is set.
type infiniteFS struct {
	hadoop.FileSystem
	err error
}

func (e infiniteFS) List(_ context.Context, _ string, _ hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	page := slices.Repeat([]hadoop.FileInfo{{Path: "/a"}}, 1000)
	for e.err == nil {
		e.err = visit(page)
	}
	return e.err
}

func TestInvalidPatternsAreRejected(t *testing.T) {
	for pattern, expected := range map[string]fault.Code{
		"/[a": fault.BadInput, "/{a": fault.BadInput, `/a\`: fault.BadInput, "/[z-a]": fault.BadInput, `/w\x`: fault.BadInput,
		"/" + strings.Repeat("{a/,b/}", 40):        fault.LimitExceeded,
		"/" + strings.Repeat("a", MaxPatternBytes): fault.LimitExceeded,
		"/" + strings.Repeat("{/}", 20_000):        fault.LimitExceeded,
		strings.Repeat("/*", MaxWildcards+1):       fault.LimitExceeded,
		"/*":                                       fault.LimitExceeded,
	} {
		if _, err := globPaths(infiniteFS{}, hadoop.Hadoop3, pattern); fault.As(err) == nil || fault.As(err).Code != expected {
			t.Errorf("%.40s: actual %v, expected %s", pattern, err, expected)
		}
	}
}

func TestListErrorIsReturned(t *testing.T) {
	for _, cause := range []error{fs.ErrPermission, hadoop.ErrUnavailable} {
		if _, err := globPaths(infiniteFS{err: cause}, hadoop.Hadoop3, "/*"); !errors.Is(err, cause) {
			t.Errorf("actual %v, expected %v", err, cause)
		}
	}
}

func TestQuotedPathMatchesOnlyItself(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune(`ad\*?[]{},^!$(|+- é😀`)), 1, 6, -1)
	proptest.Check(t, func(t *rapid.T) {
		original := fmt.Sprintf("/%s/%s", name.Draw(t, "dir"), name.Draw(t, "file"))
		actual, err := globPaths(newMemoryFS(original, "/a/a", path.Dir(original)+"/"+name.Draw(t, "other")), hadoop.Hadoop3, QuotePattern(original))
		if err != nil || !slices.Equal(actual, []string{original}) {
			t.Fatalf("%s: actual %q, %v", QuotePattern(original), actual, err)
		}
	})
}

func TestJoinList(t *testing.T) {
	if actual, expected := JoinList([]string{"/{a,b}", `/c\*`}), `/{a\,b},/c\\*`; actual != expected {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
}

func FuzzGlob(f *testing.F) {
	for _, seed := range []string{"a/*", "{a/b,{c,d/e}}", `[!a-c]\*?`, "{,/}{,/}"} {
		f.Add(seed)
	}
	fsys := newMemoryFS("/a/b", "/c", "/d/e")
	f.Fuzz(func(t *testing.T, pattern string) {
		actual, _ := globPaths(fsys, hadoop.Hadoop1, "/"+pattern)
		for _, name := range actual {
			if _, err := fsys.Stat(t.Context(), name); err != nil {
				t.Errorf("matched %s: %v", name, err)
			}
		}
	})
}
