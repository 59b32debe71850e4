package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
)

// maxTarOverhead is the byte limit on the headers before a file, and on the padding after the last file.
// Limits does not count those bytes, so their decompressed size would otherwise be unbounded.
const maxTarOverhead = 1 << 20

func (u *unpacker) untar(r *io.SectionReader) error {
	compressed := bufio.NewReaderSize(io.NewSectionReader(r, 0, r.Size()), 64<<10)
	convertError := func(err error) error { return u.convertError(diagnoseTar(r, err)) }
	inflated, err := gzip.NewReader(compressed)
	if errors.Is(err, gzip.ErrHeader) {
		return u.convertError(zipfile.NewFormatError("is not in gzip format", "make it with tar czf, and send it in binary mode"))
	} else if err != nil {
		return convertError(err)
	}
	bounded := &io.LimitedReader{R: inflated}
	entries := tar.NewReader(bounded)
	for {
		bounded.N = maxTarOverhead
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The gzip trailer, with the checksum, comes after tar's padding. ErrHeader
			// refers to bytes after a valid trailer: bsdtar pads what it writes to a pipe.
			if _, err = io.Copy(io.Discard, bounded); (err == nil || errors.Is(err, gzip.ErrHeader)) && bounded.N > 0 {
				return nil
			}
		}
		if bounded.N == 0 {
			return u.convertError(zipfile.NewCorruptError("it has over %d bytes that belong to no file", maxTarOverhead))
		} else if err != nil {
			return convertError(err)
		}
		path, err := u.checkEntry(header.Name, getTarFileType(header), max(header.Size, 0))
		if err != nil {
			return err
		}
		bounded.N = header.Size
		if err := u.visitEntry(File{Path: path, Size: header.Size}, entries, convertError); err != nil {
			return err
		}
	}
}

func getTarFileType(header *tar.Header) fs.FileMode {
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		return 0
	case tar.TypeDir:
		return fs.ModeDir
	case tar.TypeXGlobalHeader: // git archive writes one; like a directory, it is skipped
		header.Name = "."
		return fs.ModeDir
	}
	return fs.ModeIrregular
}

// diagnoseTar converts err, from gzip or tar, to a *zipfile.FormatError. It returns an I/O error unchanged.
func diagnoseTar(r io.ReaderAt, err error) error {
	if _, isIOError := errors.AsType[*fs.PathError](err); isIOError {
		return err
	}
	switch {
	case zipfile.HasConvertedLineEnds(r):
		return zipfile.ErrASCIIMode
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return zipfile.ErrTruncated
	}
	return zipfile.NewCorruptError("%v", err)
}
