package output

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// headerSize is the number of leading bytes from which the format of a part is detected.
const headerSize = 512

// binarySuffixes are those of Hadoop's codecs and of container formats. Some of them have no magic number.
var binarySuffixes = []string{
	".gz", ".bz2", ".deflate", ".snappy", ".lz4", ".zst", ".lzo", ".lzo_deflate", ".xz", ".br", ".zip", ".avro", ".parquet", ".orc",
}

// binaryMagicNumbers identify a format whatever the file's name. None is the start of plausible text.
var binaryMagicNumbers = map[string]string{
	"\x1f\x8b": "gzip", "\x78\x01": "zlib", "\x78\x9c": "zlib", "\x78\xda": "zlib", "\x28\xb5\x2f\xfd": "Zstandard", "\xfd7zXZ": "xz",
	"\x89LZO": "LZO", "\x04\x22\x4d\x18": "LZ4", "PK\x03\x04": "zip", "SEQ\x06": "SequenceFile", "RCF\x01": "RCFile", "Obj\x01": "Avro",
	"PAR1\x15": "Parquet", "\xd1\x11\xd3\x68": "TFile",
}

// detectBinaryFormat names the format of a part that is not text, or returns "". Text in any 8-bit encoding passes.
func detectBinaryFormat(name string, header []byte) string {
	if suffix := strings.ToLower(path.Ext(name)); slices.Contains(binarySuffixes, suffix) {
		return suffix[1:]
	}
	for magicNumber, format := range binaryMagicNumbers {
		if bytes.HasPrefix(header, []byte(magicNumber)) {
			return format
		}
	}
	hasNUL := bytes.IndexByte(header, 0) >= 0
	switch {
	case len(header) >= 10 && string(header[:3]) == "BZh" && slices.Contains([]string{"1AY&SY", "\x17\x72\x45\x38\x50\x90"}, string(header[4:10])):
		return "bzip2"
	case hasNUL && bytes.HasPrefix(header, []byte("ORC")):
		return "ORC"
	case hasNUL && (header[0] == 0 || !isUTF8Prefix(header)):
		return "binary"
	}
	return ""
}

// isUTF8Prefix reports whether header is valid UTF-8, except for a truncated last character.
func isUTF8Prefix(header []byte) bool {
	for utf8.FullRune(header) {
		character, size := utf8.DecodeRune(header)
		if character == utf8.RuneError && size == 1 {
			return false
		}
		header = header[size:]
	}
	return true
}

// textWriter copies one part to target, and fails once its header shows that it is not text.
type textWriter struct {
	target io.Writer
	entry  hadoop.FileInfo
	header []byte
}

func (w *textWriter) Write(data []byte) (int, error) {
	if missingCount := int(min(headerSize, w.entry.Size)) - len(w.header); missingCount > 0 {
		if w.header = append(w.header, data[:min(missingCount, len(data))]...); len(data) >= missingCount {
			if format := detectBinaryFormat(w.entry.Path, w.header); format != "" {
				return 0, fmt.Errorf(`fetch_output = "text" cannot join %s data; set fetch_output = true`, format)
			}
		}
	}
	return w.target.Write(data)
}
