package contract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// blockSize is the least that Hadoop 3 allows.
const blockSize = 1 << 20

func TestFileSystem(t *testing.T) {
	runOnEachKind(t, func(t *testing.T, e fixture) {
		for name, test := range map[string]func(*testing.T, fixture){
			"authority": testAuthority, "sizes": testSizes, "java": testAgainstJava, "options": testCreateOptions,
			"missing": testMissingPaths, "existing": testExistingPaths, "denied": testPermissions,
			"failed create": testFailedCreate, "listing": testListing, "attributes": testAttributes,
			"rename": testRename, "rename race": testRenameRace, "remove": testRemove, "cancel": testCancel,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, e.createSubdir(t, name))
			})
		}
	})
}

func testAuthority(t *testing.T, e fixture) {
	expectedURI := fake.URI
	if e.sandbox != nil {
		expectedURI = e.sandbox.FS
	}
	if e.FS.URI() != expectedURI {
		t.Errorf("URI is %s, expected %s", e.FS.URI(), expectedURI)
	}
	own := strings.TrimPrefix(expectedURI, "hdfs://")
	for authority, expected := range map[string]bool{own: true, strings.ToUpper(own): true, "localhost:1": false, "other.invalid:8020": false} {
		if e.FS.Owns(authority) != expected {
			t.Errorf("Owns(%q) is not %v", authority, expected)
		}
	}
}

// testSizes tests the boundaries of a chunk, a packet and a block.
func testSizes(t *testing.T, e fixture) {
	for _, size := range []int{0, 1, 512, 513, 64 << 10, 64<<10 + 1, blockSize, blockSize + 1, 3*blockSize + 777} {
		path, content := e.dir+"/"+strconv.Itoa(size), testfiles.GenerateBytes(size)
		info, err := e.FS.Create(t.Context(), path, testfiles.NewSectionReader(content), hadoop.CreateOptions{Perm: 0o644, BlockSize: blockSize})
		require.NoError(t, err)
		// Nodes refuse a cache file whose modification time differs from the one that Create returned.
		if diff := cmp.Diff(e.statPath(t, path), info, cmpopts.IgnoreFields(info, "Accessed")); diff != "" || info.Size != int64(size) {
			t.Errorf("Create of %d bytes returned %d (-Stat +Create):\n%s", size, info.Size, diff)
		}
		if !bytes.Equal(e.readFile(t, path), content) {
			t.Errorf("%d bytes came back changed", size)
		}

		files := []hadoop.FileInfo{info}
		require.NoError(t, e.FS.Locate(t.Context(), files))
		var end int64
		for _, block := range files[0].Blocks {
			if block.Offset != end || block.Length != min(blockSize, info.Size-end) || len(block.Replicas) != 1 {
				t.Fatalf("%d bytes have the block %+v", size, block)
			}
			if r := block.Replicas[0]; r.Host != "localhost" || !strings.HasPrefix(r.Address, "127.0.0.1:") && !strings.HasPrefix(r.Address, "localhost:") || r.Rack != "/default-rack" {
				t.Errorf("a replica is at %+v", r)
			}
			end += block.Length
		}
		if end != info.Size {
			t.Errorf("the blocks of %d bytes end at %d", size, end)
		}
	}
}

// testAgainstJava has Hadoop's client copy a file that jobdrop wrote, and reads the copy.
func testAgainstJava(t *testing.T, e fixture) {
	if e.sandbox == nil {
		t.Skip("the fake has no wire protocol for Hadoop's client")
	}
	content := testfiles.GenerateBytes(2*blockSize + 1000)
	_, err := e.FS.Create(t.Context(), e.dir+"/ours", testfiles.NewSectionReader(content), hadoop.CreateOptions{Perm: 0o644, BlockSize: blockSize})
	require.NoError(t, err)
	sandboxtest.RunHadoop(t, e.sandbox, "fs", "-D", "dfs.block.size="+strconv.Itoa(blockSize), "-cp", e.dir+"/ours", e.dir+"/theirs")
	if !bytes.Equal(e.readFile(t, e.dir+"/theirs"), content) {
		t.Error("the copy differs")
	}
}

func testCreateOptions(t *testing.T, e fixture) {
	path := e.dir + "/a b,é%20+#词😀"
	info, err := e.FS.Create(t.Context(), path, testfiles.NewSectionReader([]byte("x")), hadoop.CreateOptions{Perm: 0o666, Replication: 10, BlockSize: 2 * blockSize})
	require.NoError(t, err)
	if info.Path != path || info.IsDir || info.Perm != 0o666 || info.Owner != user || info.Replication != 10 || info.BlockSize != 2*blockSize ||
		time.Since(info.Modified).Abs() > time.Minute {
		t.Errorf("created %+v", info)
	}
	if listed := e.listDir(t, hadoop.StatusOnly); len(listed) != 1 || listed[0].Path != path {
		t.Errorf("listed %+v", listed)
	}

	if info := e.writeFile(t, e.dir+"/default", nil); info.Replication != 1 || info.BlockSize < 64<<20 {
		t.Errorf("the defaults gave %+v", info)
	}
	info, err = e.FS.Create(t.Context(), e.dir+"/many", testfiles.NewSectionReader(nil), hadoop.CreateOptions{Perm: 0o644, Replication: 1000})
	if err != nil || info.Replication != 512 {
		t.Errorf("1000 replicas became %d: %v", info.Replication, err)
	}
}

func testMissingPaths(t *testing.T, e fixture) {
	ctx, missing := t.Context(), e.dir+"/missing"
	file := e.writeFile(t, e.dir+"/file", nil).Path
	for what, err := range map[string]error{
		"Stat":        getError(e.FS.Stat(ctx, missing)),
		"List":        e.FS.List(ctx, missing, hadoop.StatusOnly, func([]hadoop.FileInfo) error { return nil }),
		"Locate":      e.FS.Locate(ctx, []hadoop.FileInfo{{Path: missing, Size: 1}}),
		"Open":        getError(e.FS.Open(ctx, missing)),
		"Create":      getError(e.FS.Create(ctx, missing+"/file", testfiles.NewSectionReader(nil), defaultOptions)),
		"Chmod":       e.FS.Chmod(ctx, missing, 0o600),
		"Touch":       e.FS.Touch(ctx, missing),
		"Rename from": e.FS.Rename(ctx, missing, e.dir+"/new"),
		"Rename into": e.FS.Rename(ctx, file, missing+"/file"),
	} {
		assertPermanentError(t, what, err, fs.ErrNotExist)
	}
}

func testExistingPaths(t *testing.T, e fixture) {
	file := e.writeFile(t, e.dir+"/file", []byte("first")).Path
	assertPermanentError(t, "Create over a file", getError(e.FS.Create(t.Context(), file, testfiles.NewSectionReader([]byte("second")), defaultOptions)), fs.ErrExist)
	assertPermanentError(t, "Create over a directory", getError(e.FS.Create(t.Context(), e.dir, testfiles.NewSectionReader(nil), defaultOptions)), fs.ErrExist)
	assertPermanentError(t, "Mkdirs over a file", e.FS.Mkdirs(t.Context(), file, 0o755), fs.ErrExist)
	require.NoError(t, e.FS.Mkdirs(t.Context(), e.dir, 0o755))
	if actual := e.readFile(t, file); string(actual) != "first" {
		t.Errorf("the file now holds %q", actual)
	}
}

func testPermissions(t *testing.T, e fixture) {
	ctx, otherUserFS := t.Context(), e.connectAs(t, "stranger").FS
	file := e.writeFile(t, e.dir+"/file", []byte("secret")).Path
	require.NoError(t, e.FS.Chmod(ctx, file, 0o600))
	for what, err := range map[string]error{
		"Open":   getError(otherUserFS.Open(ctx, file)),
		"Create": getError(otherUserFS.Create(ctx, e.dir+"/new", testfiles.NewSectionReader(nil), defaultOptions)),
		"Mkdirs": otherUserFS.Mkdirs(ctx, e.dir+"/new", 0o755),
		"Chmod":  otherUserFS.Chmod(ctx, file, 0o666),
		"Rename": otherUserFS.Rename(ctx, file, e.dir+"/new"),
		"Remove": otherUserFS.Remove(ctx, file),
	} {
		assertPermanentError(t, what, err, fs.ErrPermission)
	}
}

// hookReader is an io.ReaderAt that calls itself once a block of it has been read.
type hookReader func() error

func (hook hookReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > blockSize {
		if err := hook(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func testFailedCreate(t *testing.T, e fixture) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	errDisk := errors.New("bad local disk")
	options := hadoop.CreateOptions{Perm: 0o644, BlockSize: blockSize}

	_, err := e.FS.Create(ctx, e.dir+"/unreadable", io.NewSectionReader(hookReader(func() error { return errDisk }), 0, 8*blockSize), options)
	assertPermanentError(t, "Create from a bad disk", err, errDisk)
	_, err = e.FS.Create(ctx, e.dir+"/cancelled", io.NewSectionReader(hookReader(func() error { cancel(); return nil }), 0, 8*blockSize), options)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Create gave %v", err)
	}
	if left := e.listDir(t, hadoop.StatusOnly); len(left) > 0 {
		t.Errorf("left behind: %+v", left)
	}
}

func (e fixture) listDir(t *testing.T, detail hadoop.Detail) (files []hadoop.FileInfo) {
	t.Helper()
	require.NoError(t, e.FS.List(t.Context(), e.dir, detail, func(page []hadoop.FileInfo) error {
		files = append(files, page...)
		return nil
	}))
	return files
}

// testListing has more entries than the NameNode puts in a page.
func testListing(t *testing.T, e fixture) {
	const entries, everyFile = 1100, 25
	var paths []string
	var writers errgroup.Group
	writers.SetLimit(50)
	for i := range entries {
		path := fmt.Sprintf("%s/é%04d", e.dir, i)
		paths = append(paths, path)
		writers.Go(func() error {
			if i%everyFile == 0 {
				return getError(e.FS.Create(t.Context(), path, testfiles.NewSectionReader(testfiles.GenerateBytes(i+1)), defaultOptions))
			}
			return e.FS.Mkdirs(t.Context(), path, 0o755)
		})
	}
	require.NoError(t, writers.Wait())

	located, listed := e.listDir(t, hadoop.StatusOnly), e.listDir(t, hadoop.WithBlocks)
	if !slices.EqualFunc(listed, paths, func(file hadoop.FileInfo, path string) bool { return file.Path == path }) {
		t.Fatalf("listed %d of %d entries, or in another order", len(listed), entries)
	}
	require.NoError(t, e.FS.Locate(t.Context(), located))
	if diff := cmp.Diff(located, listed, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(hadoop.FileInfo{}, "Accessed")); diff != "" {
		t.Errorf("-Locate +List:\n%s", diff)
	}
	for i, file := range listed {
		if isFile := i%everyFile == 0; file.IsDir == isFile || isFile && (len(file.Blocks) != 1 || file.Blocks[0].Length != int64(i+1)) {
			t.Fatalf("entry %d is %+v", i, file)
		}
	}

	errStop, pages := errors.New("enough"), 0
	err := e.FS.List(t.Context(), e.dir, hadoop.StatusOnly, func([]hadoop.FileInfo) error { pages++; return errStop })
	if !errors.Is(err, errStop) || pages != 1 {
		t.Errorf("a listing that was stopped gave %v after %d pages", err, pages)
	}
}

func testAttributes(t *testing.T, e fixture) {
	deep := e.dir + "/a/b/c"
	require.NoError(t, e.FS.Mkdirs(t.Context(), deep, 0o777))
	if info := e.statPath(t, deep); !info.IsDir || info.Perm != 0o777 || info.Path != deep {
		t.Errorf("made %+v", info)
	}
	require.NoError(t, e.FS.Chmod(t.Context(), deep, 0o700))
	if perm := e.statPath(t, deep).Perm; perm != 0o700 {
		t.Errorf("the mode became %o", perm)
	}

	before := e.writeFile(t, deep+"/file", []byte("x"))
	time.Sleep(5 * time.Millisecond)
	require.NoError(t, e.FS.Touch(t.Context(), before.Path))
	if after := e.statPath(t, before.Path); !after.Modified.Equal(before.Modified) || !after.Accessed.After(before.Accessed) {
		t.Errorf("Touch turned %+v into %+v", before, after)
	}
}

func testRename(t *testing.T, e fixture) {
	ctx := t.Context()
	file, other := e.writeFile(t, e.dir+"/file", []byte("file")), e.writeFile(t, e.dir+"/other", []byte("other")).Path
	tree, empty := e.createSubdir(t, "tree").dir, e.createSubdir(t, "empty").dir
	e.createSubdir(t, "tree/tree")
	for _, from := range []string{file.Path, tree} {
		for _, to := range []string{other, empty} {
			assertPermanentError(t, "Rename of "+from+" to "+to, e.FS.Rename(ctx, from, to), fs.ErrExist)
		}
	}
	if actual := e.readFile(t, other); string(actual) != "other" {
		t.Errorf("a target now holds %q", actual)
	}

	require.NoError(t, e.FS.Rename(ctx, file.Path, tree+"/moved"))
	require.NoError(t, e.FS.Rename(ctx, tree, e.dir+"/renamed"))
	if moved := e.statPath(t, e.dir+"/renamed/moved"); !moved.Modified.Equal(file.Modified) {
		t.Errorf("Rename changed the time from %v to %v", file.Modified, moved.Modified)
	}
	e.statPath(t, e.dir+"/renamed/tree")
	assertPermanentError(t, "Stat of the source", getError(e.FS.Stat(ctx, tree)), fs.ErrNotExist)
}

// testRenameRace renames several files, or directories, to one target concurrently.
func testRenameRace(t *testing.T, e fixture) {
	for round := range 6 {
		target, errs := fmt.Sprintf("%s/target%d", e.dir, round), make([]error, 4)
		source := func(i int) string { return fmt.Sprintf("%s-from%d", target, i) }
		content := "" // the path of the data, below a source
		for i := range errs {
			if round%2 == 1 {
				require.NoError(t, e.FS.Mkdirs(t.Context(), source(i), 0o755))
				content = "/file"
			}
			e.writeFile(t, source(i)+content, []byte{byte(i)})
		}
		var renames sync.WaitGroup
		for i := range errs {
			renames.Go(func() { errs[i] = e.FS.Rename(t.Context(), source(i), target) })
		}
		renames.Wait()

		winner := int(e.readFile(t, target+content)[0])
		require.NoError(t, errs[winner])
		for i, err := range errs {
			if i != winner {
				assertPermanentError(t, "a loser's Rename", err, fs.ErrExist)
				e.statPath(t, source(i)+content)
			}
		}
	}
}

func testRemove(t *testing.T, e fixture) {
	tree := e.createSubdir(t, "tree/deep")
	file := tree.writeFile(t, tree.dir+"/file", []byte("x")).Path
	for _, path := range []string{file, e.dir + "/tree", e.dir + "/never/there"} {
		require.NoError(t, e.FS.Remove(t.Context(), path))
		assertPermanentError(t, "Stat after Remove", getError(e.FS.Stat(t.Context(), path)), fs.ErrNotExist)
	}
}

func testCancel(t *testing.T, e fixture) {
	path := e.writeFile(t, e.dir+"/file", testfiles.GenerateBytes(8*blockSize)).Path
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	file, err := e.FS.Open(ctx, path)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, getError(io.ReadFull(file, make([]byte, 10))))

	cancel()
	for what, err := range map[string]error{"Read": getError(io.ReadAll(file)), "Stat": getError(e.FS.Stat(ctx, path))} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled %s gave %v", what, err)
		}
	}
	e.statPath(t, path)
}
