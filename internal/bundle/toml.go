package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const confTable = "conf"

func (d *Descriptor) readTOML(data []byte) ([]*entry, error) {
	text := DecodeText(data)
	if err := d.checkTOMLShape(text); err != nil {
		return nil, err
	}
	table, err := DecodeTOML(text)
	if err != nil {
		syntax, _ := errors.AsType[toml.ParseError](err)
		hint := `write key = "value", once for each key, with dotted names in quotes`
		switch {
		case strings.Contains(syntax.Message, "UTF-8"):
			return nil, d.newEncodingError(syntax.Position.Line)
		case strings.Contains(syntax.Message, "escape") || strings.Contains(syntax.Message, "hexadecimal"):
			hint = backslashHint
		}
		return nil, d.newLineError(syntax.Position.Line, fault.BadDescriptor, "%s", formatSyntaxError(syntax)).WithHint("%s", hint)
	}
	d.toml = quoteLiterals(text)
	entries, bad := flattenTable(table, nil)
	if bad != nil {
		return nil, d.newEntryError(bad, fault.BadDescriptor, "holds a table or a list within a list").WithHint("give a value or a flat list")
	}
	for _, e := range entries {
		if e.isInConfTable() {
			e.key, e.isJobProperty = strings.TrimSpace(strings.Join(e.tomlPath[1:], ".")), true
		}
	}
	return entries, nil
}

func formatSyntaxError(syntax toml.ParseError) string {
	if syntax.LastKey == "" {
		return syntax.Message
	}
	return fmt.Sprintf("%s (at %.120s)", syntax.Message, syntax.LastKey)
}

func (e *entry) isInConfTable() bool {
	return len(e.tomlPath) > 1 && strings.EqualFold(e.tomlPath[0], confTable)
}

// ParseDropConf converts a drop's conf table, as DecodeTOML returns it, to properties. It accepts
// dotted keys, and the short keys that are aliases of a property.
func ParseDropConf(table map[string]any) (*conf.Conf, error) {
	entries, bad := flattenTable(table, nil)
	if bad != nil {
		return nil, fault.New(fault.BadConfig, "%s holds a table or a list within a list", bad.getLabel()).WithHint("give a value or a flat list")
	}
	c := conf.New()
	for _, e := range entries {
		e.isJobProperty = true
		e.classify()
		e.normalizeValue()
		earlier, set := c.GetRaw(e.name)
		switch {
		case e.shortKey != "" && reservedKeys[e.shortKey] == "":
			return nil, fault.New(fault.BadConfig, "%s is a key of descriptors only", e.getLabel()).WithHint("remove it")
		case set && earlier != e.value:
			return nil, fault.New(fault.BadConfig, "%s is also set under another name", e.getLabel()).WithHint("keep one of the two")
		case invalidXMLChar.MatchString(e.key + e.value):
			return nil, fault.New(fault.BadConfig, "%s contains a control character", e.getLabel()).WithHint(backslashHint)
		}
		c.Set(e.getPropertyName(), e.value)
	}
	return c, nil
}

// flattenTable lists a table's values under dotted names, or the first that cannot be a property.
func flattenTable(table map[string]any, prefix []string) (entries []*entry, bad *entry) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		at := append(slices.Clip(prefix), key)
		if inner, ok := table[key].(map[string]any); ok {
			more, bad := flattenTable(inner, at)
			if bad != nil {
				return nil, bad
			}
			entries = append(entries, more...)
			continue
		}
		e := &entry{key: strings.TrimSpace(strings.Join(at, ".")), tomlPath: at}
		if !e.setTOML(table[key]) {
			return nil, e
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (e *entry) setTOML(value any) (ok bool) {
	list, isList := value.([]any)
	if !isList {
		_, e.isLiteral = value.(Literal)
		e.value, ok = formatScalar(value)
		return ok
	}
	e.items = make([]string, len(list))
	for i, item := range list {
		if e.items[i], ok = formatScalar(item); !ok {
			return false
		}
	}
	e.value = strings.Join(e.items, ",")
	return true
}

func formatScalar(value any) (string, bool) {
	switch value.(type) {
	case string, bool, Literal:
		return fmt.Sprint(value), true
	}
	return "", false
}

// failingUnmarshaler fails to decode, since the library reports a key's line only in an error.
type failingUnmarshaler struct{}

func (*failingUnmarshaler) UnmarshalTOML(any) error { return errors.ErrUnsupported }

func findTOMLLine(text string, key []string) int {
	var table map[string]toml.Primitive
	meta, err := toml.Decode(text, &table)
	for ; err == nil && len(key) > 1; key = key[1:] {
		err = meta.PrimitiveDecode(table[key[0]], &table)
	}
	if err == nil {
		err = meta.PrimitiveDecode(table[key[0]], &failingUnmarshaler{})
	}
	syntax, _ := errors.AsType[toml.ParseError](err)
	return syntax.Position.Line
}

// The library recurses on nesting, and keeps every prefix of every key.
const (
	maxTOMLDepth    = 6
	maxTOMLKeyParts = 16
	maxTOMLKeyBytes = 256
	maxTOMLParts    = 2 * MaxProperties
)

// checkTOMLShape rejects, before decoding, text for which the library would need excessive time or memory.
func (d *Descriptor) checkTOMLShape(text string) error {
	var depth, dots, parts, commas, start int
	inValue := false
	for i := 0; i < len(text); i++ {
		keyBytes := 0
		switch text[i] {
		case '"', '\'':
			i = findStringEnd(text, i)
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '[', '{':
			depth, start = depth+1, i
		case ']', '}':
			if depth = max(depth-1, 0); !inValue {
				keyBytes, parts = i-start, parts+dots+1
			}
		case '.':
			dots++
		case '=':
			keyBytes = len(strings.TrimSpace(text[start:i]))
			parts, dots, start, inValue = parts+dots+1, 0, i, true
		case ',':
			commas, dots, start = commas+1, 0, i
		case '\n':
			dots, start, inValue = 0, i, inValue && depth > 0
		}
		if parts > maxTOMLParts {
			return fault.New(fault.LimitExceeded, "%s has more than %d keys, tables and parts of dotted keys", d.file, maxTOMLParts).
				WithHint("put dotted names in quotes")
		}
		if depth > maxTOMLDepth || dots >= maxTOMLKeyParts || keyBytes > maxTOMLKeyBytes || commas > 2*MaxListItems {
			return d.newLineError(1+strings.Count(text[:min(i, len(text))], "\n"), fault.LimitExceeded, "a key or list is too long or nested too deeply").
				WithHint("put text in quotes, and keep keys within %d bytes and lists within %d items", maxTOMLKeyBytes, MaxListItems)
		}
	}
	return nil
}

// findStringEnd returns the index of the last byte of the string that opens at i.
func findStringEnd(text string, i int) int {
	quote := text[i : i+1]
	closer := quote
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text[i:], triple) {
		closer = triple
	}
	for i += len(closer); i < len(text); i++ {
		if text[i] == '\\' && quote == `"` {
			i++
		} else if strings.HasPrefix(text[i:], closer) && (closer == quote || !strings.HasPrefix(text[i+1:], closer)) {
			return i + len(closer) - 1
		}
	}
	return len(text)
}
