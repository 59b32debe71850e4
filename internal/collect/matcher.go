package collect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// pathMatcher compares a path with many paths and glob patterns at once, in any letter case. It indexes
// them by the literal text before the first wildcard and after the last, so that a
// lookup runs only the patterns whose prefix and suffix both fit.
type pathMatcher map[string]map[string][]*pathRule

// pathRule is one path or pattern of a pathMatcher.
type pathRule struct {
	matches func(lowerPath string) bool
}

const globSyntax = `*?[]{}`

// unindexablePattern finds the syntax with which a match may lack the pattern's first or last
// characters: an escape, a slash in braces (the expansion is cleaned), and a brace in brackets.
var unindexablePattern = regexp.MustCompile(`(?s)\\|\{.*/.*\}|\[.*\{`)

// addRule adds a clean relative path, or a pattern if isPattern is true.
func (m pathMatcher) addRule(text string, isPattern bool) (*pathRule, error) {
	text = strings.ToLower(text)
	rule, prefix, suffix := &pathRule{func(lowerPath string) bool { return lowerPath == text }}, text, ""
	if isPattern {
		var err error
		if rule.matches, err = hpath.CompileMatcher(text); err != nil {
			return nil, err
		}
		if unindexablePattern.MatchString(text) {
			prefix = ""
		} else if first := strings.IndexAny(text, globSyntax); first >= 0 {
			prefix, suffix = text[:first], text[strings.LastIndexAny(text, globSyntax)+1:]
		}
	}
	if m[prefix] == nil {
		m[prefix] = map[string][]*pathRule{}
	}
	m[prefix][suffix] = append(m[prefix][suffix], rule)
	return rule, nil
}

// findRules returns the rules that match filePath itself.
func (m pathMatcher) findRules(filePath string) (rules []*pathRule) {
	lower := strings.ToLower(filePath)
	for prefixLength := range len(lower) + 1 {
		bySuffix := m[lower[:prefixLength]]
		for suffixStart := prefixLength; bySuffix != nil && suffixStart <= len(lower); suffixStart++ {
			for _, rule := range bySuffix[lower[suffixStart:]] {
				if rule.matches(lower) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules
}

// listAncestors returns filePath and then each directory above it.
func listAncestors(filePath string) (paths []string) {
	for ; filePath != "."; filePath = path.Dir(filePath) {
		paths = append(paths, filePath)
	}
	return paths
}

// match is the result of looking up a bundle.Ref.
type match struct {
	roots []string // the files and directories that the ref itself matches
	files fileList // the files at or below the roots
	err   error
}

// isSingleFile reports whether the first root is a file, not a directory.
func (m match) isSingleFile() bool { return m.files[0].name == m.roots[0] }

// narrowToRoot returns the part of m at or below root.
func (m match) narrowToRoot(root string) match {
	return match{roots: []string{root}, files: m.files.filterByName(func(name string) bool { return hpath.IsWithin(name, root) })}
}

// findRefs returns the match of each of refs, in one pass over the list.
func (list fileList) findRefs(refs []bundle.Ref) []match {
	pathRules, baseNameRules := pathMatcher{}, pathMatcher{}
	getKey := func(ref bundle.Ref) bundle.Ref {
		return bundle.Ref{Location: ref.Location, Path: ref.Path, Pattern: ref.Pattern}
	}
	matchByRef, matchByRule := map[bundle.Ref]*match{}, map[*pathRule]*match{}
	for _, ref := range refs {
		if key := getKey(ref); matchByRef[key] == nil {
			matcher := pathRules
			if ref.Location == bundle.ByBaseName {
				matcher = baseNameRules
			}
			rule, err := matcher.addRule(ref.Path, ref.Pattern)
			matchByRef[key] = &match{err: err}
			matchByRule[rule] = matchByRef[key]
		}
	}
	for _, f := range list {
		for _, root := range listAncestors(f.name) {
			for _, rule := range append(pathRules.findRules(root), baseNameRules.findRules(path.Base(root))...) {
				m := matchByRule[rule]
				if len(m.files) > 0 && m.files[len(m.files)-1] == f {
					continue // the deepest root of a file counts
				}
				if m.files = append(m.files, f); len(m.roots) == 0 || m.roots[len(m.roots)-1] != root {
					m.roots = append(m.roots, root)
				}
			}
		}
	}
	matches := make([]match, len(refs))
	for index, ref := range refs {
		if matches[index] = *matchByRef[getKey(ref)]; !ref.Pattern && len(matches[index].roots) > 1 {
			matches[index] = selectRoot(ref, matches[index])
		}
	}
	return matches
}

// selectRoot chooses among the roots that a literal ref matches: for a path in the bundle the one
// in the same letter case, and for a base name the one that shares the most directories with ref.Origin.
func selectRoot(ref bundle.Ref, candidates match) match {
	roots := candidates.roots
	if ref.Location == bundle.ByBaseName {
		origin, bestCount := strings.Split(ref.Origin, "/"), 0
		for _, root := range candidates.roots {
			names, sharedCount := strings.Split(root, "/"), 1
			for sharedCount < min(len(names), len(origin)) && names[len(names)-1-sharedCount] == origin[len(origin)-1-sharedCount] {
				sharedCount++
			}
			if sharedCount > bestCount {
				roots, bestCount = []string{root}, sharedCount
			} else if sharedCount == bestCount {
				roots = append(roots, root)
			}
		}
	} else if slices.Contains(roots, ref.Path) {
		roots = []string{ref.Path}
	}
	if len(roots) > 1 {
		return match{err: fault.New(fault.AmbiguousBundle, "%s: %s could be any of %s", ref.Key, ref.Path, strings.Join(roots, ", ")).
			WithHint("name one by its path in the bundle, or remove the others")}
	}
	return candidates.narrowToRoot(roots[0])
}

// compileScopes returns a function that reports whether a scan of scopes includes a path.
func compileScopes(scopes []journal.Scope) func(filePath string) bool {
	matcher := pathMatcher{}
	for _, scope := range scopes {
		scope = expandRootScope(scope)
		_, _ = matcher.addRule(scope.Path, scope.Pattern) // an invalid pattern matches nothing
	}
	return func(filePath string) bool {
		return slices.ContainsFunc(listAncestors(filePath), func(root string) bool { return len(matcher.findRules(root)) > 0 })
	}
}

// IsInScopes reports whether a scan of scopes includes filePath.
func IsInScopes(scopes []journal.Scope, filePath string) bool { return compileScopes(scopes)(filePath) }
