package bundle

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Java's syntax is implemented here, without a library, because error messages need each key's
// line number and file names need the backslashes that Java would drop.

const whitespaceChars = " \t\f"

var (
	propertyLine = regexp.MustCompile(`^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*`)
	escape       = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)
)

func (d *Descriptor) readProperties(data []byte) ([]*entry, error) {
	var entries []*entry
	var logical strings.Builder
	number, first := 0, 0
	for line := range strings.SplitSeq(DecodeText(data)+"\n", "\n") {
		number++
		line = strings.TrimLeft(line, whitespaceChars)
		if logical.Len() == 0 {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			first = number
		}
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, d.newEncodingError(number)
		}
		// White space after the continuation backslash of a list is a typo, not an escape.
		if trimmed := strings.TrimRight(line, whitespaceChars); strings.HasSuffix(strings.TrimRight(strings.TrimSuffix(trimmed, `\`), whitespaceChars), ",") &&
			strings.HasSuffix(trimmed, `\`) && !whitespaceSensitiveName.MatchString(line) {
			line = trimmed
		}
		if endsInEscape(line) {
			logical.WriteString(line[:len(line)-1])
			continue
		}
		logical.WriteString(line)
		e, err := d.readProperty(first, logical.String())
		if err != nil {
			return nil, err
		}
		if entries = append(entries, e); len(entries) > MaxProperties {
			return nil, d.newPropertyLimitError()
		}
		logical.Reset()
	}
	return entries, nil
}

func endsInEscape(s string) bool { return (len(s)-len(strings.TrimRight(s, `\`)))%2 == 1 }

func (d *Descriptor) readProperty(number int, line string) (*entry, error) {
	head := propertyLine.FindStringSubmatch(line)
	e := &entry{key: strings.TrimSpace(unescape(head[1], false)), line: number}
	e.classify()
	value := line[len(head[0]):]
	hasSeparator := strings.ContainsAny(head[0][len(head[1]):], "=:")
	if err := d.checkKey(e, hasSeparator, value); err != nil {
		return nil, err
	}
	if value == "" && !hasSeparator {
		if strings.EqualFold(e.key, "["+confTable+"]") {
			return nil, d.newEntryError(e, fault.BadDescriptor, "is TOML").WithHint("remove the line")
		}
		return nil, d.newEntryError(e, fault.BadDescriptor, "has no value").WithHint(`write key=value, or end the line before with \`)
	}
	// Trailing white space is invisible, so it is kept only in a separator or a value with no letter or digit.
	if trimmed := strings.TrimRight(value, whitespaceChars); !endsInEscape(trimmed) && !whitespaceSensitiveName.MatchString(e.key) &&
		strings.ContainsFunc(value, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		value = trimmed
	}
	if err := d.checkValue(e, value); err != nil {
		return nil, err
	}
	e.value = unescape(value, keepsBackslashes(e, value))
	return e, nil
}

// unescape decodes Java's escapes. If isPathList is true it decodes only those that Java writes
// in paths, and any other backslash is Windows's separator.
func unescape(s string, isPathList bool) string {
	return escape.ReplaceAllStringFunc(s, func(sequence string) string {
		if sequence[1] == 'u' && len(sequence) > 2 {
			var units []uint16
			for hex := range strings.SplitSeq(sequence[2:], `\u`) {
				unit, _ := strconv.ParseUint(hex, 16, 16)
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		}
		// Only input can contain \, here. The escape is kept, because it is a comma in a file name.
		if sequence == `\,` || isPathList && !strings.Contains(`\:=#! `, sequence[1:]) {
			return sequence
		}
		if i := strings.Index("tnrf", sequence[1:]); i >= 0 {
			return "\t\n\r\f"[i : i+1]
		}
		return sequence[1:]
	})
}
