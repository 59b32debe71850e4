package collect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/watcher"
)

// file is a file that a descriptor can name.
type file struct {
	name      string // relative to the bundle or to a library directory
	dropPath  string // its path in the drop directory, if it is there
	localPath string // its path on this host, if it is one of the drop's libraries
	source    store.Source
	digest    string // set once the file is copied

	isSibling bool // a sibling jar in the drop directory
}

// fileList holds the files of a bundle or of the drop's libraries.
type fileList []*file

func newDropFile(dir *safedir.Dir, entry safedir.Entry, name string) *file {
	open := func() (*os.File, error) {
		opened, err := dir.OpenFile(entry.Path)
		if errors.Is(err, fs.ErrNotExist) {
			err = store.ErrChanged
		}
		return opened, err
	}
	return &file{name: name, dropPath: entry.Path, source: store.Source{Stat: entry.FileStat, Open: open}}
}

// newLocalFile returns one of the operator's files. It follows symbolic links.
func newLocalFile(localPath, name string) (*file, error) {
	stat, err := safedir.StatPath(localPath)
	open := func() (*os.File, error) { return os.Open(localPath) }
	return &file{name: name, localPath: localPath, source: store.Source{Stat: stat, Open: open}}, err
}

func listLibraries(dirs []string) (fileList, error) {
	var all fileList
	for _, dir := range dirs {
		if single, err := newLocalFile(dir, filepath.Base(dir)); err == nil && single.source.Stat.IsRegular() {
			all = append(all, single)
			continue
		}
		err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || watcher.IsHidden(name) {
				return err
			}
			if found, err := newLocalFile(filepath.Join(dir, name), name); err == nil && found.source.Stat.IsRegular() {
				all = append(all, found)
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read the drop's libraries in %s: %w", dir, err)
		}
	}
	return all, nil
}

func (f *file) isInDrop() bool { return f.dropPath != "" }

func (f *file) copyToStore(ctx context.Context, copies *store.Store) (err error) {
	if f.digest == "" {
		f.digest, err = copies.Copy(ctx, f.source)
	}
	return err
}

func (list fileList) filterByName(isIncluded func(name string) bool) fileList {
	return slices.DeleteFunc(slices.Clone(list), func(f *file) bool { return !isIncluded(f.name) })
}

// NewSource returns entry in dir as a source for the store.
func NewSource(dir *safedir.Dir, entry safedir.Entry) store.Source {
	return newDropFile(dir, entry, entry.Path).source
}

// CopyJar copies and verifies the jar entry in dir, and returns its digest.
func CopyJar(ctx context.Context, copies *store.Store, dir *safedir.Dir, entry safedir.Entry) (string, error) {
	f := newDropFile(dir, entry, entry.Path)
	err := f.copyAndVerify(ctx, copies, jar.Verify)
	return f.digest, err
}

// CopyLocalJar copies and verifies one of the operator's jars. If the
// file cannot be found or opened, the error is a *fs.PathError for localPath.
func CopyLocalJar(ctx context.Context, copies *store.Store, localPath string) (journal.Item, error) {
	f, err := newLocalFile(localPath, filepath.Base(localPath))
	if err == nil {
		err = f.copyAndVerify(ctx, copies, jar.Verify)
	}
	return journal.Item{Name: f.name, SHA256: f.digest}, err
}
