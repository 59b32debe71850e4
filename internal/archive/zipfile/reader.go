package zipfile

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

// The compression methods that Java reads.
const (
	stored   = 0
	deflated = 8
)

// Reader reads the content of one entry after another, through one buffer and
// one decompressor: adjacent entries cost no allocation and few system calls.
type Reader struct {
	file     *File
	source   source
	buffered *bufio.Reader
	inflater io.ReadCloser
	header   [localLen]byte

	entry          Entry
	content        io.Reader
	dataStart      int64
	remainingBytes int64
	crc            uint32
	err            error
}

// source reads the part of the file before the directory, and stores a read error,
// which must not be reported as corruption.
type source struct {
	r            io.ReaderAt
	offset, stop int64
	err          error
}

func (s *source) Read(b []byte) (int, error) {
	if s.offset >= s.stop {
		return 0, io.EOF
	}
	b = b[:min(int64(len(b)), s.stop-s.offset)]
	if s.err = readAt(s.r, b, s.offset); s.err != nil {
		return 0, s.err
	}
	s.offset += int64(len(b))
	return len(b), nil
}

var readerPool = sync.Pool{New: func() any {
	buffered := bufio.NewReaderSize(nil, 64<<10)
	return &Reader{buffered: buffered, inflater: flate.NewReader(buffered)}
}}

// NewReader returns a Reader for one goroutine. Call Release when done.
func (f *File) NewReader() *Reader {
	r := readerPool.Get().(*Reader)
	r.file, r.source, r.err = f, source{r: f.r, stop: f.start}, io.EOF
	r.buffered.Reset(&r.source)
	return r
}

// Release returns the Reader's buffers to the pool.
func (r *Reader) Release() {
	r.file, r.source = nil, source{}
	readerPool.Put(r)
}

// Start moves to the beginning of an entry's content.
func (r *Reader) Start(entry Entry) error {
	r.entry, r.remainingBytes, r.crc = entry, entry.Size, 0
	r.err = r.openEntry()
	return r.err
}

func (r *Reader) openEntry() error {
	switch {
	case r.entry.encrypted:
		return NewFormatError(fmt.Sprintf("has an encrypted entry, %q", r.entry.Name), "make it without a password")
	case r.entry.method != stored && r.entry.method != deflated:
		return NewFormatError(fmt.Sprintf("compresses %q with unsupported method %d", r.entry.Name, r.entry.method), "make it with plain Deflate compression")
	}
	r.seek(r.entry.headerOffset)
	if _, err := io.ReadFull(r.buffered, r.header[:]); err != nil || !hasSignature(r.header[:], localSignature) {
		return r.newEntryError()
	}
	r.dataStart = r.getPosition() + int64(le.Uint16(r.header[26:])) + int64(le.Uint16(r.header[28:]))
	r.seek(r.dataStart)
	if r.entry.method == stored || r.entry.Compressed == 0 {
		r.content = io.LimitReader(r.buffered, r.entry.Compressed)
		return nil
	}
	r.content = r.inflater
	return r.inflater.(flate.Resetter).Reset(r.buffered, nil)
}

func (r *Reader) getPosition() int64 { return r.source.offset - int64(r.buffered.Buffered()) }

func (r *Reader) seek(at int64) {
	if ahead := at - r.getPosition(); ahead >= 0 && ahead <= int64(r.buffered.Buffered()) {
		_, _ = r.buffered.Discard(int(ahead)) // cannot fail within the buffer
		return
	}
	r.source.offset = at
	r.buffered.Reset(&r.source)
}

// Read returns io.EOF only after the declared number of bytes with the declared CRC.
func (r *Reader) Read(b []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.content.Read(b)
	r.remainingBytes -= int64(n)
	r.crc = crc32.Update(r.crc, crc32.IEEETable, b[:n])
	switch {
	case r.remainingBytes < 0 || r.getPosition()-r.dataStart > r.entry.Compressed:
		n, r.err = 0, r.newEntryError()
	case errors.Is(err, io.EOF) && r.remainingBytes == 0 && r.crc == r.entry.CRC:
		r.err = io.EOF
	case err != nil:
		r.err = r.newEntryError()
	}
	return n, r.err
}

func (r *Reader) newEntryError() error {
	if r.source.err != nil {
		return r.source.err
	}
	return NewCorruptError("entry %q fails its check", r.entry.Name)
}

// GetStoredSection returns the section of the file that has the current entry's content, without a CRC check,
// or nil if the entry is compressed.
func (r *Reader) GetStoredSection() *io.SectionReader {
	if r.entry.method != stored {
		return nil
	}
	return io.NewSectionReader(r.file.r, r.dataStart, r.entry.Compressed)
}
