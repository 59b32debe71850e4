package writable

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxUTF8Bytes is the maximum length of a string that always fits in a UTF8.
const MaxUTF8Bytes = math.MaxUint16 / 3

// AppendUTF8 appends s in Hadoop's legacy UTF8 format: a uint16 length, then each UTF-16 unit in one to three
// bytes. It returns an error if s exceeds MaxUTF8Bytes, whereas Java truncates it.
func AppendUTF8(b []byte, s string) ([]byte, error) {
	if len(s) > MaxUTF8Bytes {
		return b, fmt.Errorf("%.40q... is longer than %d bytes", s, MaxUTF8Bytes)
	}
	start := len(b)
	b = append(b, 0, 0)
	for _, r := range s {
		if utf16.RuneLen(r) == 1 {
			b = utf8.AppendRune(b, r)
			continue
		}
		high, low := utf16.EncodeRune(r)
		for _, unit := range [...]rune{high, low} {
			b = append(b, 0xE0|byte(unit>>12), 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
		}
	}
	binary.BigEndian.PutUint16(b[start:], uint16(len(b)-start-2))
	return b, nil
}

// UTF8 reads what AppendUTF8 writes.
func (r *Reader) UTF8() string {
	b := r.Bytes(int(uint16(r.Int16())))
	if utf8.Valid(b) {
		return string(b)
	}
	joined := make([]byte, 0, len(b))
	for len(b) > 0 {
		if len(b) >= 6 && b[0] == 0xED && b[3] == 0xED {
			if pair := utf16.DecodeRune(decodeSurrogate(b), decodeSurrogate(b[3:])); pair != utf8.RuneError {
				joined, b = utf8.AppendRune(joined, pair), b[6:]
				continue
			}
		}
		joined, b = append(joined, b[0]), b[1:]
	}
	return string(joined)
}

func decodeSurrogate(b []byte) rune { return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
