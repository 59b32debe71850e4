// Package archive unpacks the zip and tar.gz files that bundles arrive in.
// It treats their content as untrusted input and writes no file itself.
package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Limits bounds the file count and the total size of an unpacked archive.
type Limits struct {
	Files int // also the limit on directories
	Bytes int64
}

// File holds the metadata that an archive declares for a file. Content that does not match it causes an error.
type File struct {
	Path string
	Size int64
	CRC  uint32 // 0 in a tar file
}

// entriesPerFile times Limits.Files is the limit on all entries, including directories and macOS metadata.
const entriesPerFile = 4

// Unpack calls visit, in order and on this goroutine, for each regular file of
// a zip or tar.gz archive; the suffix of name selects the format. Paths are clean, relative,
// distinct and separated by slashes. The content is valid during the call only.
//
// Corruption may be detected only at the last byte, so the caller must discard all visited files unless Unpack
// returns nil. An error from visit is returned unchanged, unless a read of the content failed first.
func Unpack(ctx context.Context, name string, r *io.SectionReader, limits Limits, visit func(File, io.Reader) error) error {
	u := &unpacker{ctx: ctx, name: name, limits: limits, visit: visit, seenPaths: pathSet{}, directories: map[string]bool{}}
	switch lower := strings.ToLower(name); {
	case strings.HasSuffix(lower, ".zip"):
		return u.unzip(r)
	case strings.HasSuffix(lower, ".tar.gz"):
		return u.untar(r)
	}
	return fault.New(fault.BadArchive, "%s is neither a .zip nor a .tar.gz", name).WithHint("name it NAME.job.zip or NAME.job.tar.gz")
}

// unpacker has the validation and the counters that are common to both formats.
type unpacker struct {
	ctx    context.Context
	name   string
	limits Limits
	visit  func(File, io.Reader) error

	seenPaths      pathSet
	directories    map[string]bool // includes ancestors that have no entry
	entries, files int
	bytes          int64
}

// checkEntry validates an entry and counts it against the limits; both readers enforce the declared size. It returns
// the clean path, or "" for an entry to skip.
func (u *unpacker) checkEntry(stored string, kind fs.FileMode, size int64) (string, error) {
	if err := u.ctx.Err(); err != nil {
		return "", err
	}
	if u.entries++; (u.entries-1)/entriesPerFile > u.limits.Files {
		return "", u.newFileLimitError()
	}
	if size > u.limits.Bytes-u.bytes {
		return "", u.newByteLimitError()
	}
	u.bytes += size
	path, err := u.cleanPath(stored)
	if err == nil && !isMacMetadata(path) {
		err = u.countDirectories(path, kind)
	}
	switch {
	case err != nil:
		return "", err
	case kind.IsDir() || isMacMetadata(path):
		return "", nil
	case !kind.IsRegular():
		return "", fault.New(fault.Forbidden, "%s contains %q, which is a link or a special file", u.name, path).
			WithHint("pack regular files only (tar --dereference --hard-dereference, or zip without -y)")
	case path == ".":
		return "", fault.New(fault.BadArchive, "%s contains a file with no name", u.name).WithHint("pack it again")
	case !u.seenPaths.add(path):
		return "", fault.New(fault.BadArchive, "%s contains %q twice, or as both a file and a directory", u.name, path).
			WithHint("create a new archive instead of appending to an old one")
	}
	if u.files++; u.files > u.limits.Files {
		return "", u.newFileLimitError()
	}
	return path, nil
}

// countDirectories checks an entry's ancestors, and the entry if it is a directory,
// against the limits that a directory bundle has.
func (u *unpacker) countDirectories(entryPath string, kind fs.FileMode) error {
	dir := entryPath
	if !kind.IsDir() {
		dir = path.Dir(entryPath)
	}
	if strings.Count(dir, "/") >= safedir.MaxDepth {
		return fault.New(fault.LimitExceeded, "%s contains %.200q, which is more than %d directories deep", u.name, entryPath, safedir.MaxDepth).WithHint("flatten the bundle")
	}
	for ; dir != "." && !u.directories[dir]; dir = path.Dir(dir) {
		u.directories[dir] = true
	}
	if len(u.directories) > u.limits.Files {
		return fault.New(fault.LimitExceeded, "%s contains more than %d directories", u.name, u.limits.Files).WithHint("put bulk data in HDFS and name it in input")
	}
	return nil
}

func (u *unpacker) newFileLimitError() error {
	return fault.New(fault.LimitExceeded, "%s contains more than %d files, or %d entries of all kinds", u.name, u.limits.Files, u.limits.Files*entriesPerFile).
		WithHint("put bulk data in HDFS and name it in input")
}

func (u *unpacker) newByteLimitError() error {
	return fault.New(fault.LimitExceeded, "%s unpacks to more than %d bytes", u.name, u.limits.Bytes).
		WithHint("put bulk data in HDFS and name it in input")
}

// visitEntry passes an entry to u.visit and then reads the remainder, because the checksum is verified only at the
// end.
func (u *unpacker) visitEntry(file File, r io.Reader, convertError func(error) error) error {
	c := &entryReader{ctx: u.ctx, r: r, convertError: convertError}
	if file.Path != "" {
		if err := u.visit(file, c); err != nil && c.err == nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, c)
	return err
}

func (u *unpacker) convertError(err error) error {
	return zipfile.ConvertToFault(err, fault.BadArchive, u.name)
}

// entryReader reads an entry's bytes. After an error it keeps returning that error.
type entryReader struct {
	ctx          context.Context
	r            io.Reader
	convertError func(error) error
	err          error
}

func (c *entryReader) Read(b []byte) (int, error) {
	if c.err == nil {
		c.err = c.ctx.Err()
	}
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.r.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = c.convertError(err)
		return n, c.err
	}
	return n, err
}
