package zipfile

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"math"
	"strings"
)

// maxSize bounds every size and offset, so that sums of them cannot overflow.
const maxSize = 1 << 56

// The IDs of the extra fields that are parsed.
const (
	extraZip64       = 0x0001
	extraUnicodePath = 0x7075
)

// Entry is a record of the central directory.
type Entry struct {
	Name       string      // from the Unicode path field if that is valid, otherwise the stored bytes
	Type       fs.FileMode // 0 for a regular file
	Size       int64       // as declared; Reader fails if the content has another size
	Compressed int64
	CRC        uint32
	Position   int64 // of this record, for ReadEntryAt

	headerOffset int64
	method       uint16
	encrypted    bool
}

// IsEncrypted reports whether the entry needs a password.
func (e Entry) IsEncrypted() bool { return e.encrypted }

var errDirectory = NewCorruptError("its directory cannot be read")

// Entries iterates over the central directory in order, and stops after an error.
func (f *File) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		d := f.openDirectoryAt(f.start, 64<<10)
		var count, occupiedBytes int64
		for ; d.offset < f.stop; count++ {
			entry, err := d.readEntry()
			// Overlapping entries would let a small file declare a very large content (a zip bomb).
			if occupiedBytes += localLen + entry.Compressed; err == nil && occupiedBytes > f.start {
				err = NewCorruptError("its entries overlap")
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
		// Tools without Zip64 let the 16-bit count overflow, and Java accepts that.
		if uint16(count) != uint16(f.count) {
			yield(Entry{}, errDirectory)
		}
	}
}

// ReadEntryAt rereads the entry whose Position is position.
func (f *File) ReadEntryAt(position int64) (Entry, error) {
	return f.openDirectoryAt(position, 512).readEntry()
}

type directoryReader struct {
	file    *File
	r       *bufio.Reader
	offset  int64
	fixed   [directoryLen]byte
	scratch []byte
}

func (f *File) openDirectoryAt(at int64, bufferSize int) *directoryReader {
	return &directoryReader{file: f, offset: at, r: bufio.NewReaderSize(io.NewSectionReader(f.r, at, f.stop-at), bufferSize)}
}

func (d *directoryReader) readFull(b []byte) error {
	_, err := io.ReadFull(d.r, b)
	d.offset += int64(len(b))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDirectory
	}
	return err
}

func (d *directoryReader) readEntry() (Entry, error) {
	position, b := d.offset, d.fixed[:]
	if err := d.readFull(b); err != nil {
		return Entry{}, err
	}
	if !hasSignature(b, directorySignature) {
		return Entry{}, errDirectory
	}
	nameLen, extraLen, commentLen := int(le.Uint16(b[28:])), int(le.Uint16(b[30:])), int(le.Uint16(b[32:]))
	d.scratch = append(d.scratch[:0], make([]byte, nameLen+extraLen+commentLen)...)
	if err := d.readFull(d.scratch); err != nil {
		return Entry{}, err
	}
	name, extra := d.scratch[:nameLen], d.scratch[nameLen:nameLen+extraLen]
	if unicode := findExtraField(extra, extraUnicodePath); len(unicode) > 5 && le.Uint32(unicode[1:]) == crc32.ChecksumIEEE(name) {
		name = unicode[5:]
	}

	// Size, compressed size and offset: each that overflows is in the Zip64 field, in this order.
	numbers := [...]uint64{uint64(le.Uint32(b[24:])), uint64(le.Uint32(b[20:])), uint64(le.Uint32(b[42:]))}
	zip64Field := findExtraField(extra, extraZip64)
	for i := range numbers {
		if numbers[i] == math.MaxUint32 && len(zip64Field) >= 8 {
			numbers[i], zip64Field = le.Uint64(zip64Field), zip64Field[8:]
		}
		if numbers[i] > maxSize {
			return Entry{}, errDirectory
		}
	}
	entry := Entry{
		Name:         string(name),
		Size:         int64(numbers[0]),
		Compressed:   int64(numbers[1]),
		Position:     position,
		headerOffset: d.file.base + int64(numbers[2]),
		CRC:          le.Uint32(b[16:]),
		method:       le.Uint16(b[10:]),
		encrypted:    b[8]&1 != 0,
	}
	entry.Type = getEntryType(entry.Name, b[5], le.Uint32(b[38:]))
	return entry, nil
}

func findExtraField(extra []byte, id uint16) []byte {
	for len(extra) >= 4 {
		stop := min(4+int(le.Uint16(extra[2:])), len(extra))
		if le.Uint16(extra) == id {
			return extra[4:stop]
		}
		extra = extra[stop:]
	}
	return nil
}

func getEntryType(name string, hostSystem byte, attributes uint32) fs.FileMode {
	const unix, macOS = 3, 19
	if strings.HasSuffix(name, "/") || strings.HasSuffix(name, `\`) {
		return fs.ModeDir
	}
	if hostSystem != unix && hostSystem != macOS {
		return 0
	}
	switch attributes >> 16 & 0o170000 {
	case 0, 0o100000:
		return 0
	case 0o040000:
		return fs.ModeDir
	case 0o120000:
		return fs.ModeSymlink
	}
	return fs.ModeIrregular
}
