package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/archive"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/watcher"
)

// unpackArchive copies the files of an archive, parses its descriptor, and returns the other files sorted by path.
func (u *Upload) unpackArchive(ctx context.Context) (fileList, error) {
	if u.EntryFile.Size > MaxBundleBytes {
		return nil, fault.New(fault.LimitExceeded, "%s is larger than %d GiB", u.EntryFile.Path, MaxBundleBytes>>30).WithHint(largeFileHint)
	}
	source := newDropFile(u.dir, u.EntryFile, u.EntryFile.Path).source
	archiveFile, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer archiveFile.Close()
	var digestErr error
	var hashing sync.WaitGroup
	hashing.Go(func() { u.EntryDigest, digestErr = u.Copies.ComputeDigest(ctx, source) })
	var files fileList
	limits := archive.Limits{Files: MaxBundleFiles, Bytes: MaxBundleBytes}
	err = archive.Unpack(ctx, u.EntryFile.Path, io.NewSectionReader(archiveFile, 0, u.EntryFile.Size), limits, func(f archive.File, content io.Reader) error {
		if watcher.IsHidden(strings.TrimPrefix(f.Path, SiblingPrefix)) {
			return nil
		}
		digest, err := u.Copies.PutDeduplicated(ctx, content, store.DedupKey{Size: f.Size, CRC: f.CRC})
		files = append(files, &file{name: f.Path, digest: digest})
		return err
	})
	hashing.Wait()
	if now, statErr := safedir.StatFile(archiveFile); statErr != nil || now != u.EntryFile.FileStat {
		return nil, store.ErrChanged
	}
	if err != nil || digestErr != nil {
		return nil, errors.Join(err, digestErr)
	}
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.name, b.name) })
	if files, err = u.extractDescriptor(files); err != nil {
		return nil, err
	}
	var info fs.FileInfo
	if info, err = os.Stat(u.Copies.GetPath(u.descriptor.digest)); err == nil {
		err = u.parseDescriptor(ctx, info.Size())
	}
	return files, err
}

// extractDescriptor sets u.descriptor, from the root of an archive or from its only top-level directory, and returns
// the other files with names relative to the descriptor.
func (u *Upload) extractDescriptor(files fileList) (fileList, error) {
	if len(files) > 0 {
		topName, _, nested := strings.Cut(files[0].name, "/")
		if nested && len(files.filterByName(func(name string) bool { return strings.HasPrefix(name, topName+"/") })) == len(files) {
			for _, f := range files {
				f.name = f.name[len(topName)+1:]
			}
		}
	}
	found := files.filterByName(func(name string) bool {
		return !strings.Contains(name, "/") && HasSuffix("x."+name, addPrefix(".", bundle.DescriptorNames)...)
	})
	switch len(found) {
	case 0:
		return nil, fault.New(fault.MisnamedBundle, "%s holds no descriptor", u.EntryFile.Path).WithHint("put job.toml, job.properties or job.xml at its top")
	case 1:
		u.descriptor = found[0]
		return slices.DeleteFunc(files, func(f *file) bool { return f == u.descriptor }), nil
	}
	return nil, fault.New(fault.AmbiguousBundle, "%s holds both %s and %s", u.EntryFile.Path, found[0].name, found[1].name).WithHint("keep one descriptor")
}
