package split

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func newConf(pairs ...string) *conf.Conf {
	c := conf.New()
	for pair := range slices.Chunk(pairs, 2) {
		c.Set(pair[0], pair[1])
	}
	return c
}

// tree is a read-only file system in memory.
type tree struct {
	hadoop.FileSystem
	entries  map[string]hadoop.FileInfo
	children map[string][]string
	content  map[string][]byte
}

func newTree(files ...hadoop.FileInfo) *tree {
	t := &tree{
		entries:  map[string]hadoop.FileInfo{"/": {Path: "/", IsDir: true}},
		children: map[string][]string{},
		content:  map[string][]byte{},
	}
	for _, file := range files {
		t.add(file)
	}
	return t
}

func (t *tree) add(info hadoop.FileInfo) {
	dir := path.Dir(info.Path)
	if !t.entries[dir].IsDir {
		t.add(hadoop.FileInfo{Path: dir, IsDir: true})
	}
	t.entries[info.Path] = info
	index, _ := slices.BinarySearch(t.children[dir], info.Path)
	t.children[dir] = slices.Insert(t.children[dir], index, info.Path)
}

// walk returns root and all below it, parents first.
func (t *tree) walk(root string) []hadoop.FileInfo {
	all := []hadoop.FileInfo{t.entries[root]}
	for _, child := range t.children[root] {
		all = append(all, t.walk(child)...)
	}
	return all
}

func (t *tree) URI() string                { return "hdfs://tree" }
func (t *tree) Owns(authority string) bool { return authority == "tree" }

func (t *tree) Stat(_ context.Context, name string) (hadoop.FileInfo, error) {
	info, ok := t.entries[name]
	if !ok {
		return info, fs.ErrNotExist
	}
	info.Blocks = nil
	return info, nil
}

func (t *tree) List(ctx context.Context, dir string, detail hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	if _, err := t.Stat(ctx, dir); err != nil {
		return err
	}
	for names := range slices.Chunk(t.children[dir], 4) {
		page := make([]hadoop.FileInfo, len(names))
		for i, name := range names {
			if page[i] = t.entries[name]; detail == hadoop.StatusOnly {
				page[i].Blocks = nil
			}
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) Locate(_ context.Context, files []hadoop.FileInfo) error {
	for i := range files {
		files[i].Blocks = t.entries[files[i].Path].Blocks
	}
	return nil
}

func (t *tree) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return io.NopCloser(iotest.OneByteReader(bytes.NewReader(t.content[name]))), nil
}

// generator makes file trees and jobs from a seed.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// names differ in how they sort as bytes, as UTF-16 and as URIs.
var names = []string{
	"a", "b", "ab", "a b", "a-b", "a.b", "a,b", "a^", "a!", "A", "data", "part-00000", "part-00001", "50%", "q[1]", "{c}", "s*", `w\x`,
	"é", "日本", "😀", "～", "no\u00a0break", "_logs", ".hidden",
	"x.gz", "X.GZ", "y.bz2", "z.snappy", "l.lz4", "d.deflate", "t.zst", "gz",
}

// generateTree fills dir, and calls newFile for each file.
func (g generator) generateTree(t *tree, dir string, depth int, newFile func(name string)) {
	t.add(hadoop.FileInfo{Path: dir, IsDir: true})
	mapFiles := depth == 1 && g.oneIn(3)
	for _, i := range g.Perm(len(names))[:2+g.IntN(5)] {
		switch name := dir + "/" + names[i]; {
		case mapFiles:
			newFile(name + "/data")
			newFile(name + "/index")
		case depth > 0 && g.IntN(4) <= depth:
			g.generateTree(t, name, depth-1, newFile)
		default:
			newFile(name)
		}
	}
}

// generateSize returns a file size, often near the threshold for one more split.
func (g generator) generateSize(blockSize int64) int64 {
	whole := blockSize * g.Int64N(4)
	return pick(g, 0, 1+g.Int64N(100), g.Int64N(5*blockSize), whole, whole+blockSize/10+g.Int64N(3)-1)
}

func (g generator) generateLines(size int64) []byte {
	var text []byte
	for int64(len(text)) < size {
		text = append(text, strings.Repeat("x", g.IntN(2+int(size/20)))+pick(g, "\n", "\n", "\r\n", "\r")...)
	}
	return text[:size]
}

// generateFile returns a file whose blocks are on twenty nodes in three racks.
func (g generator) generateFile(name string, size, blockSize int64) hadoop.FileInfo {
	info := hadoop.FileInfo{Path: name, Size: size, BlockSize: blockSize}
	replicas := pick(g, 1, 2, 3, 3, 3, 17)
	for offset := int64(0); offset < size; offset += blockSize {
		b := hadoop.Block{Offset: offset, Length: min(blockSize, size-offset)}
		for _, n := range g.Perm(max(replicas+3, 7))[:replicas] {
			b.Replicas = append(b.Replicas, hadoop.Replica{
				Host: fmt.Sprintf("node%d.example", n), Address: fmt.Sprintf("192.0.2.%d:50010", n), Rack: fmt.Sprintf("/rack%d", n%3),
			})
		}
		info.Blocks = append(info.Blocks, b)
	}
	return info
}
