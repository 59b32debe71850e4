package collect

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/store"
)

// copySelectedFiles copies the files that are selected so far, and verifies those whose format has a checksum.
func (c *Collector) copySelectedFiles(ctx context.Context) error {
	verifiers := map[*file]verifier{}
	for _, item := range slices.Concat(c.tmpfiles, newSelections(c.inputFiles, "")) {
		verifiers[item.file] = nil
	}
	for _, item := range c.tmparchives {
		if item.file != nil {
			verifiers[item.file] = getArchiveVerifier(item.name)
		}
	}
	for _, item := range c.tmpjars {
		verifiers[item.file] = jar.Verify
	}
	if c.jar != nil {
		verifiers[c.jar.file] = jar.Verify
	}
	delete(verifiers, nil)
	return copyAndVerifyAll(ctx, c.copies, verifiers)
}

type verifier func(ctx context.Context, name string, content io.ReaderAt, size int64) error

func getArchiveVerifier(name string) verifier {
	switch {
	case HasSuffix(name, ".jar", ".zip"):
		return jar.Verify
	case HasSuffix(name, ".tar.gz", ".tgz"):
		return verifyGzip
	}
	return nil
}

func verifyGzip(_ context.Context, name string, content io.ReaderAt, size int64) error {
	unpacked, err := gzip.NewReader(io.NewSectionReader(content, 0, size))
	if err == nil {
		_, err = io.CopyN(io.Discard, unpacked, MaxBundleBytes)
		if err == nil {
			return fault.New(fault.LimitExceeded, "%s unpacks to more than %d GiB", name, MaxBundleBytes>>30).WithHint("put it in HDFS and name it there")
		} else if errors.Is(err, io.EOF) {
			return nil
		}
	}
	return fault.New(fault.BadArchive, "%s is cut short or damaged: %v", name, err).WithHint("upload it again; with FTP, use binary mode")
}

// copyAndVerifyAll returns the error of the first file by name, so that repeated calls give the same receipt.
func copyAndVerifyAll(ctx context.Context, copies *store.Store, verifiers map[*file]verifier) error {
	files := make(fileList, 0, len(verifiers))
	for f := range verifiers {
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.name, b.name) })
	errs := make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		group.Go(func() error {
			errs[i] = f.copyAndVerify(ctx, copies, verifiers[f])
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
}

func (f *file) copyAndVerify(ctx context.Context, copies *store.Store, verify verifier) error {
	if err := f.copyToStore(ctx, copies); err != nil || verify == nil {
		return err
	}
	return copies.Check(ctx, f.digest, f.name, func(content *io.SectionReader) error {
		return verify(ctx, f.name, content, content.Size())
	})
}
