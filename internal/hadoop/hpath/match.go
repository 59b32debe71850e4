package hpath

import (
	"slices"
	"strings"
)

func (c component) matches(name string) bool {
	if c.wildcard != nil {
		return c.wildcard.MatchString(name)
	}
	return c.name == name
}

// CompileMatcher returns a function that matches pattern against local paths. The pattern and the paths are both relative.
func CompileMatcher(pattern string) (func(path string) bool, error) {
	alternatives, err := parsePattern(pattern)
	return func(path string) bool {
		names := strings.Split(path, "/")
		return slices.ContainsFunc(alternatives, func(components []component) bool {
			return slices.EqualFunc(components, names, component.matches)
		})
	}, err
}

// OverlapsDir reports whether an absolute pattern can match dir, one of its ancestors or a path inside it.
func OverlapsDir(pattern, dir string) (bool, error) {
	alternatives, err := parsePattern(pattern)
	names := strings.FieldsFunc(dir, func(r rune) bool { return r == '/' })
	return slices.ContainsFunc(alternatives, func(components []component) bool {
		shared := min(len(components), len(names))
		return slices.EqualFunc(components[:shared], names[:shared], component.matches)
	}), err
}
