package bundle

import (
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Java reads any line as a property. These checks refuse a line that it would
// read differently from what its author probably meant. Properties.store escapes
// every backslash, #, ! and =, so its output always passes them.

var (
	// assignment matches the "k=v" of a line such as "export k=v".
	assignment = regexp.MustCompile(`^[^=\\"']+=`)
	// doubledSeparator matches what "k == v" and "k := v" leave of the value.
	doubledSeparator = regexp.MustCompile(`^=\s*\w`)

	inlineComment  = regexp.MustCompile(`\s#|^#\s+\S`)
	numberSign     = regexp.MustCompile(`#\d`)
	shellQuoted    = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	quotedValue    = regexp.MustCompile(`^(["“].*["”]|['‘].*['’]|\[\s*["'].*\])$`)
	decoratedValue = regexp.MustCompile(`(?i)^(["“'‘](true|false|-?[\d.]+)["”'’]|(true|false|-?[\d.]+)\s*(;|//|!).*)$`)

	windowsPath = regexp.MustCompile(`^[A-Za-z]:\\[^\\]`)
	// These match a directory separator that Java reads as a tab or line break.
	leadingControlEscape = regexp.MustCompile(`^\\[tnrf]\w`)
	itemControlEscape    = regexp.MustCompile(`,\s*\\[tnrf]\w`)
)

// checkKey checks the start of a line. hasSeparator is false if only white space follows the key.
func (d *Descriptor) checkKey(e *entry, hasSeparator bool, rawValue string) error {
	isKnownKey := e.shortKey != "" || strings.Contains(e.key, ".")
	switch {
	case strings.HasPrefix(e.key, "-"):
		return d.newEntryError(e, fault.BadDescriptor, "is a command-line option, not a key").WithHint("write key=value, without -D or a dash in front")
	case !hasSeparator && !isKnownKey && assignment.MatchString(rawValue):
		return d.newEntryError(e, fault.BadDescriptor, "would be the key, with the value %.80q", rawValue).
			WithHint("write key=value, with no other word in front and no space in the key")
	case doubledSeparator.MatchString(rawValue) && !whitespaceSensitiveName.MatchString(e.key):
		return d.newEntryError(e, fault.BadDescriptor, "has two separators").WithHint(`write key=value, or \= for an = that starts the value`)
	}
	return nil
}

// checkValue checks a value whose escapes are not yet decoded.
func (d *Descriptor) checkValue(e *entry, rawValue string) error {
	const keptInValue = "which a .properties file keeps as part of the value"
	isIdentifier := e.shortKey != "" && !e.isFreeText() || e.isFileProperty() || e.name == inputKey || e.name == outputKey || e.name == queueKey
	switch {
	case hasInlineComment(e, rawValue):
		return d.newEntryError(e, fault.BadDescriptor, "has a comment, %s", keptInValue).
			WithHint(`move the comment to a line of its own, or write \# for a # in the value`)
	case isIdentifier && quotedValue.MatchString(rawValue), e.isHadoopSetting() && decoratedValue.MatchString(rawValue):
		return d.newEntryError(e, fault.BadDescriptor, "has quotes or a comment, %s", keptInValue).WithHint("remove them")
	case !keepsBackslashes(e, rawValue) && losesBackslash(e, rawValue):
		return d.newEntryError(e, fault.BadDescriptor, "has a single backslash in %#.80q, which a .properties file reads as an escape", rawValue).
			WithHint(`write / between directories, or \\ for each backslash`)
	}
	return nil
}

func hasInlineComment(e *entry, rawValue string) bool {
	if e.name == nameKey {
		rawValue = numberSign.ReplaceAllString(rawValue, "") // as in "report #2"
	} else if e.isFreeText() {
		rawValue = shellQuoted.ReplaceAllString(rawValue, "x")
	}
	return inlineComment.MatchString(rawValue)
}

// keepsBackslashes reports whether a value names local files, in which a backslash is Windows's separator.
func keepsBackslashes(e *entry, rawValue string) bool {
	return e.isFileProperty() || e.name == inputKey && (strings.HasPrefix(rawValue, `.\`) || drivePath.MatchString(rawValue))
}

func losesBackslash(e *entry, rawValue string) bool {
	for _, sequence := range escape.FindAllString(rawValue, -1) {
		isUnicodeEscape := sequence[1] == 'u' && len(sequence) > 2
		if !isUnicodeEscape && !strings.Contains(`tnrf\:=#! `, sequence[1:]) && (sequence != `\,` || e.name != inputKey) {
			return true
		}
	}
	return windowsPath.MatchString(rawValue) || e.isTrimmed() && leadingControlEscape.MatchString(rawValue) ||
		e.name == inputKey && itemControlEscape.MatchString(rawValue)
}
