// Package bom decodes text files that may start with a byte order mark.
package bom

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 with no byte order mark if it starts with that of UTF-8 or UTF-16, and otherwise unchanged.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders return no error
	return text
}
