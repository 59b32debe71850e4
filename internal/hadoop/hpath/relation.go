package hpath

import (
	"slices"
	"strings"
)

// IsWithin reports whether the clean path inner is outer or lies below it.
func IsWithin(inner, outer string) bool {
	return strings.HasPrefix(inner, outer) && (len(inner) == len(outer) || inner[len(outer)] == '/')
}

// HasHiddenName reports whether a relative path has a component that Hadoop's input formats skip.
func HasHiddenName(name string) bool {
	return strings.Contains("/"+name, "/_") || strings.Contains("/"+name, "/.")
}

// AnyOverlapsDir is OverlapsDir for several patterns. It skips a malformed one.
func AnyOverlapsDir(patterns []string, dir string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// Most pairs differ before the first special character, which spares parsing the pattern.
		prefix := pattern[:strings.IndexAny(pattern+"*", `*?[{\`)]
		if !strings.HasPrefix(dir, prefix) && !strings.HasPrefix(prefix, dir) {
			return false
		}
		overlaps, _ := OverlapsDir(pattern, dir)
		return overlaps
	})
}
