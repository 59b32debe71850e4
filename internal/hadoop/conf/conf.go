// Package conf is Hadoop's Configuration: flat properties with two generations
// of names, final values and ${variables}.
package conf

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Conf is a set of properties. Every method takes a name of Hadoop 1 or of Hadoop 2. It is safe for many readers or
// one writer.
type Conf struct {
	values map[string]setting
	final  map[string]bool

	siteSecrets *nameMatcher // nil unless CompileSensitiveKeys found patterns
}

type setting struct {
	value   string
	oldName bool   // it was set under Hadoop 1's name
	source  string // the default or site file that it came from, if any
}

// New returns an empty Conf.
func New() *Conf { return &Conf{values: map[string]setting{}, final: map[string]bool{}} }

// Clone returns a copy that shares nothing mutable with c.
func (c *Conf) Clone() *Conf {
	return &Conf{values: maps.Clone(c.values), final: maps.Clone(c.final), siteSecrets: c.siteSecrets}
}

// Set sets a property, final or not, as Java's Configuration.set does.
func (c *Conf) Set(name, value string) {
	canonical := GetCanonicalName(name)
	c.values[canonical] = setting{value: value, oldName: name != canonical || c.values[canonical].oldName}
}

// IsFinal reports whether later layers may not change a property.
func (c *Conf) IsFinal(name string) bool { return c.final[GetCanonicalName(name)] }

// Add applies p to c as a later file would: a final property keeps its value.
func (c *Conf) Add(p Property) {
	name := GetCanonicalName(p.Name)
	if p.Name != "" && p.Value != "" && !c.final[name] {
		added := setting{value: p.Value, oldName: name != p.Name}
		if p.IsStock() || p.IsSite() {
			added.source = path.Base(p.Source)
		}
		c.values[name] = added
	}
	if p.Final {
		c.final[name] = true
	}
}

// Overlay applies the properties of top, which may be nil, to c. A property that is final in c keeps its value.
func (c *Conf) Overlay(top *Conf) {
	if top == nil {
		return
	}
	for name, s := range top.values {
		if !c.final[name] {
			c.values[name] = s
		}
	}
	maps.Copy(c.final, top.final)
	c.siteSecrets = cmp.Or(c.siteSecrets, top.siteSecrets)
}

// SetDefault sets a property that has no value yet.
func (c *Conf) SetDefault(name, value string) {
	if !c.Has(name) {
		c.Set(name, value)
	}
}

// Unset removes a property.
func (c *Conf) Unset(name string) { delete(c.values, GetCanonicalName(name)) }

// Has reports whether a property is set.
func (c *Conf) Has(name string) bool {
	_, ok := c.GetRaw(name)
	return ok
}

// GetRaw returns a value with its variables unexpanded.
func (c *Conf) GetRaw(name string) (string, bool) {
	s, ok := c.values[GetCanonicalName(name)]
	return s.value, ok
}

// Get returns a value expanded and trimmed, or "". As in Hadoop, expansion stops at the first variable that has no
// value. It never reads the environment, and a value that cannot be expanded is returned unexpanded.
func (c *Conf) Get(name string) string {
	value, _ := c.GetRaw(name)
	if expanded, _, err := c.expand(value, false); err == nil {
		value = expanded
	}
	return strings.TrimSpace(value)
}

// GetOr is Get with a fallback for an unset or empty property.
func (c *Conf) GetOr(name, fallback string) string {
	if value := c.Get(name); value != "" {
		return value
	}
	return fallback
}

// Int returns an integer, decimal or 0x hex, or a *fault.Error that names the property.
func (c *Conf) Int(name string, fallback int64) (int64, error) {
	value := c.Get(name)
	if value == "" {
		return fallback, nil
	}
	digits, base := value, 10
	if lower := strings.ToLower(value); strings.HasPrefix(strings.TrimPrefix(lower, "-"), "0x") {
		digits, base = strings.Replace(lower, "0x", "", 1), 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		return 0, fault.New(fault.BadDescriptor, "%s is %q", name, value).WithHint("give a whole number")
	}
	return n, nil
}

// Bool returns the fallback for anything but true or false, as Hadoop does.
func (c *Conf) Bool(name string, fallback bool) bool {
	switch strings.ToLower(c.Get(name)) {
	case "true":
		return true
	case "false":
		return false
	}
	return fallback
}

// List returns the trimmed, non-empty items of a comma-separated value.
func (c *Conf) List(name string) []string { return splitList(c.Get(name)) }

func splitList(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// All yields canonical names and raw values, sorted by name.
func (c *Conf) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, name := range slices.Sorted(maps.Keys(c.values)) {
			if !yield(name, c.values[name].value) {
				return
			}
		}
	}
}
