package safedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

// openDirWithLinks opens a directory with links to files outside it. The test fails if those files change.
func openDirWithLinks(t *testing.T) (d *Dir, getPath func(name string) string) {
	dir, outside := t.TempDir(), t.TempDir()
	getPath = func(name string) string { return filepath.Join(dir, name) }
	secret := filepath.Join(outside, "secret")
	require.NoError(t, os.WriteFile(secret, []byte("secret"), 0o600), os.Mkdir(getPath("sub"), 0o755), os.WriteFile(getPath("sub/plain"), []byte("plain"), 0o644),
		os.Symlink(secret, getPath("link")), os.Symlink(outside, getPath("dir-link")), os.Symlink("sub", getPath("inner-link")),
		os.Symlink(outside+"/new", getPath("dangling")), os.Link(secret, getPath("hard")), unix.Mkfifo(getPath("fifo"), 0o644))
	d, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() {
		content, err := os.ReadFile(secret)
		entries, listErr := os.ReadDir(outside)
		if require.NoError(t, err, listErr, d.Close()); string(content) != "secret" || len(entries) != 1 {
			t.Errorf("the outside directory has entries %v and content %q", entries, content)
		}
	})
	return d, getPath
}

func TestOpenFileOpensOnlyRegularFiles(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	for _, name := range []string{"link", "dir-link/secret", "inner-link/plain", "dangling", "hard", "fifo", "sub"} {
		if _, err := d.OpenFile(name); fault.As(err) == nil || fault.As(err).Code != fault.Forbidden {
			t.Errorf("%s: actual %v", name, err)
		}
	}
	for name, expected := range map[string]error{
		"../002/secret": fs.ErrInvalid, "sub/../sub/plain": fs.ErrInvalid, getPath("sub/plain"): fs.ErrInvalid, "": fs.ErrInvalid,
		"absent": fs.ErrNotExist, "sub/plain/x": fs.ErrNotExist, "fifo/x": fs.ErrNotExist, strings.Repeat("x", 300): fs.ErrNotExist,
	} {
		if _, err := d.OpenFile(name); !errors.Is(err, expected) {
			t.Errorf("%s: actual %v, expected %v", name, err, expected)
		}
	}
	file, err := d.OpenFile("sub/plain")
	require.NoError(t, err, file.Close())
}

func TestWritesFollowNoLink(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	if _, err := d.Create("dir-link/new"); err == nil || d.Mkdir("dir-link/new") == nil || d.Remove("dir-link/secret") == nil {
		t.Error("a symbolic link to a directory was followed")
	}
	for _, name := range []string{"link", "dir-link", "dangling", "hard", "fifo"} {
		if _, err := d.Create(name); !errors.Is(err, fs.ErrExist) {
			t.Errorf("create %s: actual %v", name, err)
		}
		require.NoError(t, d.ReplaceFile(name, []byte("new"), Durable))
		if content, err := os.ReadFile(getPath(name)); err != nil || string(content) != "new" {
			t.Errorf("%s holds %q, %v", name, content, err)
		}
	}
	if d.ReplaceFile("sub", nil, Volatile) == nil {
		t.Error("a directory was replaced")
	}
	if tempFiles, _ := filepath.Glob(getPath(TempPrefix + "*")); len(tempFiles) > 0 {
		t.Errorf("temporary files remain: %v", tempFiles)
	}
}

func TestWalkAndRemoveAllFollowNoLink(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	require.NoError(t, os.Rename(getPath("dir-link"), getPath("sub/dir-link")))
	var visited []string
	require.NoError(t, d.Walk("sub", func(entry Entry) error {
		visited = append(visited, entry.Path)
		return nil
	}))
	if slices.Sort(visited); !slices.Equal(visited, []string{"sub", "sub/dir-link", "sub/plain"}) {
		t.Errorf("walked %v", visited)
	}
	require.NoError(t, d.RemoveAll("sub"), d.RemoveAll("sub"))
	if _, err := d.Stat("sub"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after RemoveAll: %v", err)
	}
}

func TestDepthIsBounded(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	require.NoError(t, os.MkdirAll(getPath(strings.Repeat("a/", maxRemoveDepth+2)), 0o755))
	if err := d.Walk("a", func(Entry) error { return nil }); fault.As(err) == nil || fault.As(err).Code != fault.LimitExceeded {
		t.Errorf("walk: actual %v", err)
	}
	if err := d.RemoveAll("a"); !errors.Is(err, unix.ENOTEMPTY) {
		t.Errorf("remove: actual %v", err)
	}
}

func TestGetWriterState(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	assertState := func(expected WriterState, situation string) {
		t.Helper()
		if actual := d.GetWriterState("sub/plain"); actual != expected {
			t.Errorf("%s: actual %d, expected %d", situation, actual, expected)
		}
	}
	reader, err := os.Open(getPath("sub/plain"))
	require.NoError(t, err)
	defer reader.Close()
	assertState(NoWriter, "with a reader")
	// This open would fail if GetWriterState had not released its lease.
	writer, err := os.OpenFile(getPath("sub/plain"), os.O_RDWR|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	assertState(HasWriter, "with a writer")
	mapped, err := unix.Mmap(int(writer.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err, writer.Close())
	assertState(HasWriter, "with a mapping")
	require.NoError(t, unix.Munmap(mapped))
	assertState(NoWriter, "afterwards")
	if d.GetWriterState("fifo") != NoWriter {
		t.Error("a FIFO has a writer")
	}
	d.isRemote = true
	assertState(WriterUnknown, "on a network file system")
}

func TestLockAndIsReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "drop")
	require.NoError(t, os.Mkdir(dir, 0o755))
	first, err := Open(dir)
	second, secondErr := Open(dir)
	require.NoError(t, err, secondErr)
	defer second.Close()
	if require.NoError(t, first.Lock()); !errors.Is(second.Lock(), ErrLocked) || first.IsReplaced() {
		t.Error("the first Dir does not hold the lock, or is reported as replaced")
	}
	require.NoError(t, first.Close(), second.Lock(), os.Rename(dir, dir+"-old"), os.Mkdir(dir, 0o755))
	if !second.IsReplaced() {
		t.Error("IsReplaced is false for a recreated directory")
	}
}

func TestMkdirGrantsAccessOnlyToAGroupWithWritePermission(t *testing.T) {
	d, getPath := openDirWithLinks(t)
	for name, perm := range map[string]fs.FileMode{"private": 0o700, "shared": 0o770} {
		require.NoError(t, os.Chmod(getPath("."), perm|0o055), d.Mkdir(name))
		if stat, err := d.Stat(name); err != nil || fs.FileMode(stat.Mode).Perm() != perm {
			t.Errorf("%s has the mode %o, %v", name, stat.Mode, err)
		}
	}
}

func TestIsRewrittenSince(t *testing.T) {
	old := FileStat{Inode: 1, Mtime: 1, Ctime: 1, Mode: 0o644}
	for current, expected := range map[FileStat]bool{
		old: false,
		{Inode: 1, Mtime: 1, Ctime: 2, Mode: 0o600}:           false,
		{Inode: 1, Mtime: 1, Ctime: 2, Mode: 0o644, Owner: 1}: false,
		{Inode: 1, Mtime: 1, Ctime: 2, Mode: 0o644}:           true,
		{Inode: 1, Mtime: 2, Ctime: 2, Mode: 0o600}:           true,
		{Inode: 2, Mtime: 1, Ctime: 2, Mode: 0o600}:           true,
	} {
		if current.IsRewrittenSince(old) != expected {
			t.Errorf("%+v: expected %t", current, expected)
		}
	}
}
