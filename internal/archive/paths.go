package archive

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// The longest path inside an archive, and the longest name in it, in bytes.
const (
	MaxPathLen = 1024
	MaxNameLen = 255
)

var absolutePathPattern = regexp.MustCompile(`^(/|[A-Za-z]:/)`)

// cleanPath converts the stored name of an entry to a relative path, which is "." for the root.
func (u *unpacker) cleanPath(stored string) (string, error) {
	if !utf8.ValidString(stored) {
		// Code page 437 is the zip format's default encoding. It maps every byte, so decoding cannot fail.
		stored, _ = charmap.CodePage437.NewDecoder().String(stored)
	}
	slashed := strings.ReplaceAll(stored, `\`, "/")
	names := strings.Split(slashed, "/")
	switch {
	case len(slashed) > MaxPathLen || slices.ContainsFunc(names, func(name string) bool { return len(name) > MaxNameLen }):
		return "", fault.New(fault.LimitExceeded, "%s contains a path that is too long: %.80q...", u.name, stored).
			WithHint("keep paths within %d bytes and each name within %d", MaxPathLen, MaxNameLen)
	case absolutePathPattern.MatchString(slashed) || slices.Contains(names, ".."):
		return "", fault.New(fault.Forbidden, "%s contains %q, which points outside the bundle", u.name, stored).
			WithHint("pack the bundle from inside its directory, with relative names")
	case strings.ContainsFunc(slashed, unicode.IsControl):
		return "", fault.New(fault.Forbidden, "%s contains %q, whose name has a control character", u.name, stored).WithHint("rename the file")
	}
	return path.Clean(slashed), nil
}

// isMacMetadata reports whether p is one of the metadata files that macOS adds to archives.
func isMacMetadata(p string) bool {
	return strings.HasPrefix(path.Base(p), "._") || strings.Contains("/"+p+"/", "/__MACOSX/")
}

// pathSet records the files of an archive as true, and their directories as false.
type pathSet map[string]bool

// add records a file, and returns false if it conflicts with an earlier file or directory.
func (t pathSet) add(file string) bool {
	if _, exists := t[file]; exists {
		return false
	}
	t[file] = true
	for dir := file; strings.Contains(dir, "/"); {
		dir = dir[:strings.LastIndexByte(dir, '/')]
		if isFile, known := t[dir]; known {
			return !isFile
		}
		t[dir] = false
	}
	return true
}
