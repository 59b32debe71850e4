package fake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// The defaults of a NameNode.
const (
	defaultBlockSize = 128 << 20
	maxReplication   = 512
	listPageSize     = 1000
)

// FileSystem implements hadoop.FileSystem.
type FileSystem struct{ *client }

// URI implements hadoop.FileSystem.
func (*FileSystem) URI() string { return URI }

// Owns implements hadoop.FileSystem.
func (*FileSystem) Owns(authority string) bool { return strings.EqualFold(authority, Authority) }

// Stat implements hadoop.FileSystem.
func (f *FileSystem) Stat(ctx context.Context, name string) (hadoop.FileInfo, error) {
	return query(ctx, f.client, Call{Method: "Stat", Path: name}, func() (hadoop.FileInfo, error) {
		node, err := f.lookUp(name, 0)
		if err != nil {
			return hadoop.FileInfo{}, err
		}
		return node.getInfo(name, hadoop.StatusOnly), nil
	})
}

// List implements hadoop.FileSystem. Like a NameNode, it lists a file as itself.
func (f *FileSystem) List(ctx context.Context, dir string, detail hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	entries, err := query(ctx, f.client, Call{Method: "List", Path: dir}, func() (entries []hadoop.FileInfo, err error) {
		node, err := f.lookUp(dir, 0)
		if err != nil {
			return nil, err
		} else if !node.info.IsDir {
			return []hadoop.FileInfo{node.getInfo(dir, detail)}, nil
		}
		for _, name := range slices.Sorted(maps.Keys(node.children)) {
			entries = append(entries, node.children[name].getInfo(path.Join(dir, name), detail))
		}
		return entries, f.checkAccess(node, dir, readAccess|executeAccess)
	})
	for page := range slices.Chunk(entries, listPageSize) {
		if err := visit(page); err != nil {
			return err
		}
	}
	return err
}

// Locate implements hadoop.FileSystem.
func (f *FileSystem) Locate(ctx context.Context, files []hadoop.FileInfo) error {
	return f.invoke(ctx, Call{Method: "Locate"}, func() error {
		for i, file := range files {
			node, err := f.lookUp(file.Path, readAccess)
			if err != nil {
				return err
			}
			files[i].Blocks = node.getInfo(file.Path, hadoop.WithBlocks).Blocks
		}
		return nil
	})
}

// Open implements hadoop.FileSystem.
func (f *FileSystem) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return query(ctx, f.client, Call{Method: "Open", Path: name}, func() (io.ReadCloser, error) {
		node, err := f.lookUp(name, readAccess)
		if err != nil {
			return nil, err
		} else if node.info.IsDir {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		return io.NopCloser(contextReader{ctx, bytes.NewReader(node.content)}), nil
	})
}

// contextReader fails once ctx has ended.
type contextReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(buffer)
}

// Create implements hadoop.FileSystem. The file appears atomically.
func (f *FileSystem) Create(ctx context.Context, name string, content *io.SectionReader, opts hadoop.CreateOptions) (hadoop.FileInfo, error) {
	data, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
	if err != nil {
		return hadoop.FileInfo{}, err
	}
	return query(ctx, f.client, Call{Method: "Create", Path: name}, func() (hadoop.FileInfo, error) {
		parent, err := f.lookUpParent(name)
		if err != nil {
			return hadoop.FileInfo{}, err
		}
		node := f.cluster.newInode(f.user, opts.Perm)
		node.content, node.info.Size = data, int64(len(data))
		node.info.BlockSize = cmp.Or(opts.BlockSize, defaultBlockSize)
		node.info.Replication = min(cmp.Or(opts.Replication, 1), maxReplication)
		f.cluster.setChild(parent, path.Base(name), node)
		return node.getInfo(name, hadoop.StatusOnly), nil
	})
}

// Mkdirs implements hadoop.FileSystem.
func (f *FileSystem) Mkdirs(ctx context.Context, name string, perm fs.FileMode) error {
	return f.invoke(ctx, Call{Method: "Mkdirs", Path: name}, func() error { return f.makeDirectories(name, perm) })
}

// Chmod implements hadoop.FileSystem.
func (f *FileSystem) Chmod(ctx context.Context, name string, perm fs.FileMode) error {
	return f.updateOwnedInode(ctx, "Chmod", name, func(node *inode) error {
		node.info.Perm = perm
		return nil
	})
}

// Touch implements hadoop.FileSystem.
func (f *FileSystem) Touch(ctx context.Context, name string) error {
	return f.invoke(ctx, Call{Method: "Touch", Path: name}, func() error {
		node, err := f.lookUp(name, writeAccess)
		if err == nil {
			node.info.Accessed = f.cluster.nextMtime()
		}
		return err
	})
}

// Rename implements hadoop.FileSystem.
func (f *FileSystem) Rename(ctx context.Context, from, to string) error {
	return f.invoke(ctx, Call{Method: "Rename", Path: from, Target: to}, func() error {
		node, err := f.lookUp(from, 0)
		if err != nil {
			return err
		} else if strings.HasPrefix(to, from+"/") {
			return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrInvalid}
		}
		parent, err := f.lookUpParent(to)
		if err == nil {
			err = f.removeTree(from)
		}
		if err == nil {
			f.cluster.setChild(parent, path.Base(to), node)
		}
		return err
	})
}

// Remove implements hadoop.FileSystem.
func (f *FileSystem) Remove(ctx context.Context, name string) error {
	return f.invoke(ctx, Call{Method: "Remove", Path: name}, func() error { return f.removeTree(name) })
}

// WriteFile creates or replaces a file, and creates its missing parents.
func (f *FileSystem) WriteFile(ctx context.Context, name, content string) error {
	if err := errors.Join(f.Mkdirs(ctx, path.Dir(name), 0o755), f.Remove(ctx, name)); err != nil {
		return err
	}
	_, err := f.Create(ctx, name, io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))), hadoop.CreateOptions{Perm: 0o644})
	return err
}

// ReadTree returns the content of everything below dir by relative path. An
// empty directory is an entry with a trailing slash. A missing dir gives nil.
func (c *Cluster) ReadTree(dir string) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	root, err := c.NewFileSystem(Superuser).lookUp(dir, 0)
	if err != nil {
		return nil
	}
	tree := map[string]string{}
	root.collectTree("", tree)
	return tree
}

func (n *inode) collectTree(prefix string, tree map[string]string) {
	for name, child := range n.children {
		switch {
		case !child.info.IsDir:
			tree[prefix+name] = string(child.content)
		case len(child.children) == 0:
			tree[prefix+name+"/"] = ""
		default:
			child.collectTree(prefix+name+"/", tree)
		}
	}
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
