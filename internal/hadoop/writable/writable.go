// Package writable reads and writes Hadoop's Writable encodings. Fixed-width integers are big-endian, and are
// written with encoding/binary.
package writable

import "math/bits"

// AppendVLong appends a VInt or VLong: one byte for -112 to 127, else a byte
// that gives sign and length, then the magnitude.
func AppendVLong(b []byte, v int64) []byte {
	if v >= -112 && v <= 127 {
		return append(b, byte(v))
	}
	marker := -112
	if v < 0 {
		v, marker = ^v, -120
	}
	size := (bits.Len64(uint64(v)) + 7) / 8
	b = append(b, byte(marker-size))
	for shift := (size - 1) * 8; shift >= 0; shift -= 8 {
		b = append(b, byte(v>>shift))
	}
	return b
}

// AppendText appends a Text: a VInt length, then the bytes.
func AppendText(b []byte, s string) []byte {
	return append(AppendVLong(b, int64(len(s))), s...)
}

// AppendBool appends one byte, 0 or 1.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}
