// Package send is the sender's side of a drop: it packs a bundle, renames the archive into the drop directory and
// finds its receipt. It needs only that directory, not the daemon.
package send

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/archive"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// LocalBundle lists the files of one bundle, which have not been read yet.
type LocalBundle struct {
	Name string
	Size int64 // in bytes; for an archive, its packed size

	files       map[string]string // local paths, by their names in the bundle
	descriptor  []byte            // a generated job.toml
	isLoose     bool              // it was made from a loose descriptor
	archivePath string            // if set, the other unexported fields are unused
}

func newLocalBundle(name string) *LocalBundle {
	return &LocalBundle{Name: name, files: map[string]string{}}
}

// LoadBundle lists the files of source, which is a loose descriptor, a directory or an archive. If name is empty, the
// bundle keeps its own. Only drop.Dir must be set.
func LoadBundle(source, name string, drop settings.Drop) (*LocalBundle, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, wrapReadError(err)
	}
	dir, base := filepath.Split(source)
	if isDescriptor(base) {
		return LoadBundle(dir, name, drop)
	}
	if isSameFile(dir, drop.Dir) || isSameFile(source, drop.Dir) {
		return nil, fault.New(fault.AmbiguousBundle, "%s is in the drop already", source).WithHint("to run it again, touch its descriptor or archive")
	}
	if info.IsDir() {
		return loadDirectory(source, cmp.Or(name, base))
	}
	if sourceName, ok := bundle.CutSuffix(base, bundle.ZipSuffix, bundle.TarSuffix); ok {
		return &LocalBundle{Name: cmp.Or(name, sourceName), Size: info.Size(), archivePath: source}, nil
	}
	for _, descriptor := range bundle.DescriptorNames {
		if sourceName, ok := bundle.CutSuffix(base, "."+descriptor); ok {
			b := newLocalBundle(cmp.Or(name, sourceName))
			return b, b.addLooseBundle(source, descriptor, sourceName, drop)
		}
	}
	return nil, fault.New(fault.MisnamedBundle, "%s is not named as a bundle", source).
		WithHint("give NAME.job.toml, NAME.job.properties, NAME.job.xml, NAME.job.zip, NAME.job.tar.gz or a directory")
}

func loadDirectory(dir, name string) (*LocalBundle, error) {
	b := newLocalBundle(name)
	if err := b.addPath("", dir); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(b.files)), isDescriptor) {
		return nil, fault.New(fault.MisnamedBundle, "%s contains no descriptor", dir).WithHint("put job.toml, job.properties or job.xml in it")
	}
	return b, nil
}

func isDescriptor(name string) bool {
	return slices.Contains(bundle.DescriptorNames, strings.ToLower(name))
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// wrapReadError converts an I/O error to a *fault.Error. It returns nil or a *fault.Error unchanged.
func wrapReadError(err error) error {
	if err == nil || fault.As(err) != nil {
		return err
	}
	return fault.New(fault.MissingFile, "%v", err).WithHint("correct the path")
}

// parseLocalPath accepts a path or a file: URI.
func parseLocalPath(file string) string {
	if uri, err := url.Parse(file); err == nil && uri.Scheme == "file" {
		return uri.Path
	}
	return file
}

// addPath adds the file or directory source as name. It follows symbolic links, which are the user's own.
func (b *LocalBundle) addPath(name, source string) error {
	if _, err := os.Stat(source); err != nil {
		return wrapReadError(err)
	}
	return wrapReadError(collect.LocalDir(source).Walk(".", func(entry safedir.Entry) error {
		if entry.IsDir() {
			return nil
		}
		return b.addFile(path.Join(name, entry.Path), filepath.Join(source, entry.Path))
	}))
}

func (b *LocalBundle) addFile(name, source string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return wrapReadError(err)
	case !info.Mode().IsRegular():
		return fault.New(fault.Forbidden, "%s is not a regular file", source).WithHint("move it out of the bundle")
	case b.files[name] == source:
		return nil
	case b.files[name] != "":
		return fault.New(fault.AmbiguousBundle, "both %s and %s would be packed as %s", b.files[name], source, name).
			WithHint("rename one of them, or narrow the descriptor's patterns")
	}
	b.files[name], b.Size = source, b.Size+info.Size()
	if len(b.files) > collect.MaxBundleFiles || b.Size > collect.MaxBundleBytes {
		return fault.New(fault.LimitExceeded, "with %s the bundle has more than %d files or %d GiB", source, collect.MaxBundleFiles, collect.MaxBundleBytes>>30).
			WithHint("put large data in HDFS and name it there")
	}
	return nil
}

// forEachFile calls visit with the name and content of each file to pack.
func (b *LocalBundle) forEachFile(ctx context.Context, visit func(name string, content io.Reader) error) error {
	if b.archivePath != "" {
		return useFile(b.archivePath, func(file *os.File) error {
			limits := archive.Limits{Files: collect.MaxBundleFiles, Bytes: collect.MaxBundleBytes}
			return archive.Unpack(ctx, b.archivePath, io.NewSectionReader(file, 0, b.Size), limits, func(f archive.File, content io.Reader) error {
				return visit(f.Path, content)
			})
		})
	}
	if b.isLoose {
		if err := visit(collect.LooseMarkerPath, strings.NewReader("")); err != nil {
			return err
		}
	}
	if b.descriptor != nil {
		if err := visit("job.toml", bytes.NewReader(b.descriptor)); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if err := useFile(b.files[name], func(file *os.File) error { return visit(name, file) }); err != nil {
			return err
		}
	}
	return nil
}

func useFile(name string, use func(*os.File) error) error {
	file, err := os.Open(name)
	if err != nil {
		return wrapReadError(err)
	}
	defer file.Close()
	return use(file)
}
