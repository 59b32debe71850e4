// Package zipfile reads zip files and jars that may be truncated or corrupt.
//
// It differs from archive/zip in two ways. It accepts only an end record that
// covers the entire file, whereas archive/zip opens a jar that was truncated after
// a stored inner jar as that inner jar. And it streams the directory, so that a
// jar of half a million classes costs no more memory than a small one.
package zipfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// A zip file, as specified in PKWARE's APPNOTE:
//
//	[script] (local header, data)... directory [Zip64 end, locator] end [comment]
const (
	localSignature     = "PK\x03\x04"
	directorySignature = "PK\x01\x02"
	end64Signature     = "PK\x06\x06"
	locatorSignature   = "PK\x06\x07"
	endSignature       = "PK\x05\x06"

	localLen     = 30
	directoryLen = 46
	end64Len     = 56
	locatorLen   = 20
	endLen       = 22

	maxScriptLen = 1 << 20
)

var le = binary.LittleEndian

// File is a zip file whose end record is valid. It is safe for concurrent use.
type File struct {
	r io.ReaderAt
	endRecord
}

// endRecord holds the fields of an end record, as file offsets.
type endRecord struct {
	count       int64
	start, stop int64 // of the directory, in the file
	base        int64 // length of the file's prefix, which stored offsets do not include
	trailing    int64 // bytes after the comment; negative if the comment is truncated
}

// GetEntryCount returns the number of entries that the file declares.
func (f *File) GetEntryCount() int64 { return f.count }

// Open validates the end record of a zip file. The error is a *FormatError or a read error of r.
func Open(r io.ReaderAt, size int64) (*File, error) {
	tail := make([]byte, min(size, end64Len+locatorLen+endLen+math.MaxUint16))
	tailStart := size - int64(len(tail))
	if err := readAt(r, tail, tailStart); err != nil {
		return nil, err
	}
	last := bytes.LastIndex(tail, []byte(endSignature))
	// The comment may also contain the signature, so the last occurrence may not be the record.
	for at := last; at >= 0; at = bytes.LastIndex(tail[:at], []byte(endSignature)) {
		if e, ok := parseEnd(tail, at, tailStart); ok && e.trailing == 0 && e.base >= 0 {
			switch script, err := isScript(r, e.base); {
			case err != nil:
				return nil, err
			case script:
				return &File{r, e}, nil
			}
			break
		}
	}
	return nil, diagnoseZip(r, tail, last, tailStart)
}

// parseEnd reads the end record at tail[at:], and the Zip64 one before it.
func parseEnd(tail []byte, at int, tailStart int64) (endRecord, bool) {
	if at < 0 || len(tail)-at < endLen {
		return endRecord{}, false
	}
	record := tail[at:]
	count, length, offset := uint64(le.Uint16(record[10:])), uint64(le.Uint32(record[12:])), uint64(le.Uint32(record[16:]))
	if at64 := at - locatorLen - end64Len; at64 >= 0 && hasSignature(tail[at-locatorLen:], locatorSignature) && hasSignature(tail[at64:], end64Signature) {
		count, length, offset = le.Uint64(tail[at64+32:]), le.Uint64(tail[at64+40:]), le.Uint64(tail[at64+48:])
		at = at64
	}
	if max(count, length, offset) > maxSize {
		return endRecord{}, false
	}
	stop := tailStart + int64(at)
	return endRecord{
		count:    int64(count),
		start:    stop - int64(length),
		stop:     stop,
		base:     stop - int64(length) - int64(offset),
		trailing: int64(len(record)) - endLen - int64(le.Uint16(record[20:])),
	}, true
}

// isScript reports whether the first n bytes can be a launch script, rather
// than the start of an outer zip file.
func isScript(r io.ReaderAt, n int64) (bool, error) {
	if n > maxScriptLen {
		return false, nil
	}
	// The extra bytes detect a signature that an added CR has moved by less than its length.
	head := make([]byte, n+int64(len(localSignature))-1)
	if err := readAt(r, head, 0); err != nil {
		return false, err
	}
	return !bytes.Contains(head, []byte(localSignature)), nil
}

// diagnoseZip classifies a file that has no valid end record. The last end signature is at tail[at:].
func diagnoseZip(r io.ReaderAt, tail []byte, at int, tailStart int64) *FormatError {
	const maxShiftBytes = 8 // how far converted line ends inside the record can move its end
	e, isParsed := parseEnd(tail, at, tailStart)
	consistent := isParsed && hasSignatureAt(r, e.base, localSignature) && hasSignatureAt(r, e.start, directorySignature)
	switch {
	case consistent && e.base == 0 && e.trailing > 0:
		return NewCorruptError("%d bytes follow its end", e.trailing)
	case consistent: // an inner jar's record, or a truncated comment
		return ErrTruncated
	case isParsed && e.trailing == 0:
		return ErrASCIIMode // the end record is present, but bytes before it were inserted or deleted
	case at >= 0 && len(tail)-at > endLen-maxShiftBytes && HasConvertedLineEnds(r):
		return ErrASCIIMode
	case at >= 0 || len(tail) < len(localSignature) || hasSignatureAt(r, 0, localSignature) || hasSignatureAt(r, 0, "#!"):
		return ErrTruncated
	}
	return NewFormatError("is not in zip format", "make it with jar or zip, and send it in binary mode")
}

func hasSignature(b []byte, signature string) bool { return bytes.HasPrefix(b, []byte(signature)) }

func hasSignatureAt(r io.ReaderAt, at int64, signature string) bool {
	b := make([]byte, len(signature))
	return at >= 0 && readAt(r, b, at) == nil && string(b) == signature
}

// readAt fills b. It returns ErrTruncated if r has too few bytes.
func readAt(r io.ReaderAt, b []byte, at int64) error {
	n, err := r.ReadAt(b, at)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return ErrTruncated
	}
	return err
}
