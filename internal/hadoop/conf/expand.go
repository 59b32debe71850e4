package conf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Limits on the expansion of one value.
const (
	// MaxSubstitutions is Hadoop's own limit: it throws on the twentieth.
	MaxSubstitutions = 19
	// MaxExpansionBytes is the maximum number of bytes that expansion may add to a value.
	MaxExpansionBytes = 1 << 20
)

var variablePattern = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// Expand replaces every variable in text that has a value, and lists the names of the others, which stay unexpanded.
// It never reads the environment.
func (c *Conf) Expand(text string) (expanded string, unbound []string, err error) {
	return c.expand(text, true)
}

func (c *Conf) expand(text string, skipUnbound bool) (string, []string, error) {
	var unbound []string
	limit := len(text) + MaxExpansionBytes
	// text[:from] has only variables that have no value.
	for from, done := 0, 0; strings.Contains(text[from:], "${"); {
		at := variablePattern.FindStringIndex(text[from:])
		if at == nil {
			break
		}
		start, end := from+at[0], from+at[1]
		ref := text[start:end]
		name := ref[2 : len(ref)-1]
		value, ok := c.lookUpVariable(name)
		switch {
		case !ok && !skipUnbound:
			return text, nil, nil
		case !ok:
			unbound, from = append(unbound, name), end
			continue
		case strings.Contains(value, ref):
			return "", nil, fmt.Errorf("%s refers to itself", ref)
		case done == MaxSubstitutions:
			return "", nil, fmt.Errorf("its variables form a loop or number more than %d, Hadoop's limit", MaxSubstitutions)
		case len(text)-len(ref)+len(value) > limit:
			return "", nil, errors.New("its variables add more than 1 MiB")
		}
		text = text[:start] + value + text[end:]
		done++
	}
	return text, unbound, nil
}

// lookUpVariable treats the environment as empty, so ${env.X:-y} and ${env.X-y} give y.
func (c *Conf) lookUpVariable(name string) (string, bool) {
	if strings.HasPrefix(name, "env.") {
		if _, fallback, ok := strings.Cut(name, "-"); ok {
			return fallback, true
		}
	}
	return c.GetRaw(name)
}
