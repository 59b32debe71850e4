package writable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// ErrMalformed marks input that violates its format or exceeds a Reader's limit.
var ErrMalformed = errors.New("malformed data")

// Reader decodes a stream. After the first error every method returns zero, so a caller can decode a complete record
// and then check Err. It never reads ahead, so source should be buffered.
type Reader struct {
	source         io.Reader
	remainingBytes int64
	err            error
	scratch        [8]byte
}

// NewReader returns a Reader that reads at most limit bytes from source.
func NewReader(source io.Reader, limit int64) *Reader {
	return &Reader{source: source, remainingBytes: limit}
}

// Err returns the first error. Truncated input is io.ErrUnexpectedEOF.
func (r *Reader) Err() error { return r.err }

// SetMalformed sets the error of r to ErrMalformed with the formatted detail, unless r already has an error.
func (r *Reader) SetMalformed(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

// checkLength sets an error if n is negative or exceeds remainingBytes, and reports whether r has no error.
func (r *Reader) checkLength(n int64) bool {
	if n < 0 || n > r.remainingBytes {
		r.SetMalformed("length %d is negative or exceeds the remaining %d bytes", n, r.remainingBytes)
	}
	return r.err == nil
}

// ReadFull reads len(p) bytes into p.
func (r *Reader) ReadFull(p []byte) {
	if r.checkLength(int64(len(p))) {
		r.remainingBytes -= int64(len(p))
		if _, r.err = io.ReadFull(r.source, p); errors.Is(r.err, io.EOF) {
			r.err = io.ErrUnexpectedEOF
		}
	}
	if r.err != nil {
		clear(p)
	}
}

// Bytes reads n bytes. The buffer grows with the bytes received, so a false n cannot cause a large allocation.
func (r *Reader) Bytes(n int) []byte {
	const maxChunkSize = 64 << 10
	var b []byte
	for r.checkLength(int64(n-len(b))) && len(b) < n {
		chunkSize := min(n-len(b), maxChunkSize)
		b = slices.Grow(b, chunkSize)[:len(b)+chunkSize]
		r.ReadFull(b[len(b)-chunkSize:])
	}
	if r.err != nil {
		return nil
	}
	return b
}

// ReadRepeated calls read count times, or until the first error. Each call must consume at least one byte.
func (r *Reader) ReadRepeated(count int, read func()) {
	for ; r.checkLength(int64(count)) && count > 0; count-- {
		read()
	}
}

func (r *Reader) readFixed(n int) []byte {
	r.ReadFull(r.scratch[:n])
	return r.scratch[:n]
}

// Byte reads one byte.
func (r *Reader) Byte() byte { return r.readFixed(1)[0] }

// Bool reads one byte as a flag.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Int16 reads a Java short.
func (r *Reader) Int16() int16 { return int16(binary.BigEndian.Uint16(r.readFixed(2))) }

// Int32 reads a Java int.
func (r *Reader) Int32() int32 { return int32(binary.BigEndian.Uint32(r.readFixed(4))) }

// Int64 reads a Java long.
func (r *Reader) Int64() int64 { return int64(binary.BigEndian.Uint64(r.readFixed(8))) }

// Float32 reads a Java float.
func (r *Reader) Float32() float32 { return math.Float32frombits(uint32(r.Int32())) }

// VLong reads what AppendVLong writes.
func (r *Reader) VLong() int64 {
	marker := int(int8(r.Byte()))
	if marker >= -112 {
		return int64(marker)
	}
	size, signMask := -112-marker, int64(0)
	if marker < -120 {
		size, signMask = -120-marker, -1
	}
	var v int64
	for _, b := range r.readFixed(size) {
		v = v<<8 | int64(b)
	}
	if r.err != nil {
		return 0
	}
	return v ^ signMask
}

// VInt reads a VLong that must fit 32 bits.
func (r *Reader) VInt() int {
	v := r.VLong()
	if v != int64(int32(v)) {
		r.SetMalformed("%d is too large for a VInt", v)
		return 0
	}
	return int(v)
}

// Text reads what AppendText writes.
func (r *Reader) Text() string { return string(r.Bytes(r.VInt())) }
