package hpath

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Limits on one pattern, after expanding the brace groups that contain slashes.
const (
	// MaxPatternBytes is its maximum length.
	MaxPatternBytes = 64 << 10
	// MaxWildcards is its maximum number of components with wildcards.
	MaxWildcards = 2000
)

// component is the part of a pattern between two slashes.
type component struct {
	name     string         // set for a literal component
	wildcard *regexp.Regexp // nil for a literal component
}

// parsePattern returns the components of each alternative of an absolute pattern.
func parsePattern(pattern string) ([][]component, error) {
	newLimitError := func(limit int, unit string) error {
		return fault.New(fault.LimitExceeded, "the pattern %.200s expands to more than %d %s", pattern, limit, unit).
			WithHint("give a list of paths, or keep slashes out of braces")
	}
	expander := braceExpander{remainingBytes: MaxPatternBytes}
	if expander.expandBraces(path.Clean(pattern), 0); expander.remainingBytes < 0 {
		return nil, newLimitError(MaxPatternBytes, "bytes")
	}
	wildcards := 0
	alternatives := make([][]component, len(expander.patterns))
	for i, alternative := range expander.patterns {
		for text := range strings.FieldsFuncSeq(path.Clean(alternative), func(r rune) bool { return r == '/' }) {
			part, err := parseComponent(text)
			if err != nil {
				return nil, fault.New(fault.BadInput, "%s is not a valid pattern: %v", pattern, err).
					WithHint(`put a backslash before each of \ * ? [ ] { } that is part of a name`)
			}
			if part.wildcard != nil {
				if wildcards++; wildcards > MaxWildcards {
					return nil, newLimitError(MaxWildcards, "components with wildcards")
				}
			}
			alternatives[i] = append(alternatives[i], part)
		}
	}
	return alternatives, nil
}

// braceExpander expands the brace groups that contain slashes, until remainingBytes is negative.
type braceExpander struct {
	patterns       []string
	remainingBytes int
}

// expandBraces appends the expansions of pattern to f.patterns, searching for groups from offset from.
func (f *braceExpander) expandBraces(pattern string, from int) {
	f.remainingBytes -= len(pattern)
	start, end, choices := findBraceGroup(pattern, from)
	if choices == nil {
		f.patterns = append(f.patterns, pattern)
	}
	for _, choice := range choices {
		if f.remainingBytes >= 0 {
			f.expandBraces(pattern[:start]+unescape(choice)+pattern[end:], start)
		}
	}
}

// findBraceGroup returns the first outermost brace group, at or after offset from, that contains a slash.
func findBraceGroup(pattern string, from int) (start, end int, choices []string) {
	depth, choiceStart := 0, 0
	for i := from; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				start, choiceStart, choices = i, i+1, nil
			}
		case c == ',' && depth == 1:
			choices, choiceStart = append(choices, pattern[choiceStart:i]), i+1
		case c == '}' && depth > 0:
			if depth--; depth == 0 && strings.Contains(pattern[start:i], "/") {
				return start, i + 1, append(choices, pattern[choiceStart:i])
			}
		}
	}
	return 0, 0, nil
}

var escapePattern = regexp.MustCompile(`\\(.)`)

func unescape(text string) string { return escapePattern.ReplaceAllString(text, "$1") }

// parseComponent translates text into a regular expression. Like Hadoop, it also translates wildcards inside
// brackets, so [?] matches a dot.
func parseComponent(text string) (component, error) {
	var expr strings.Builder
	depth, inSet, literal := 0, false, true
	for i := 0; i < len(text); i++ {
		c, fragment := text[i], text[i:i+1]
		switch {
		case c == '\\':
			if i++; i == len(text) {
				return component{}, errors.New("a path component ends in a backslash")
			}
			if fragment = text[i-1 : i+1]; text[i] >= utf8.RuneSelf {
				fragment = fragment[1:]
			}
		case c == '*':
			fragment, literal = ".*", false
		case c == '?':
			fragment, literal = ".", false
		case c == '{':
			fragment, literal, depth = "(?:", false, depth+1
		case c == ',' && depth > 0:
			fragment = "|"
		case c == '}' && depth > 0:
			fragment, depth = ")", depth-1
		case c == '[' && inSet:
			return component{}, errors.New("a [ is not closed")
		case c == '[':
			inSet, literal = true, false
		case c == ']':
			inSet = false
		case c == '!' && inSet && text[i-1] == '[':
			fragment = "^"
		case c == '^' && !inSet, strings.Contains(".$()|+", fragment):
			fragment = `\` + fragment
		}
		expr.WriteString(fragment)
	}
	switch {
	case inSet:
		return component{}, errors.New("a [ is not closed")
	case depth > 0:
		return component{}, errors.New("a { is not closed")
	case literal && !strings.Contains(text, `\`):
		return component{name: text}, nil
	}
	wildcard, err := regexp.Compile(`(?s)^(?:` + expr.String() + `)$`)
	if literal { // compiled only to reject the same escapes as Hadoop
		return component{name: unescape(text)}, err
	}
	return component{wildcard: wildcard}, err
}
