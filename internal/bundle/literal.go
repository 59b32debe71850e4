package bundle

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// Literal is an unquoted TOML number, date or time, as it was written.
type Literal string

var (
	literalPattern = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d \d\d:[\w:.+-]+|[+-]?\d[\w:.+-]*|[+-]?(?:inf|nan)\b)`)
	leadingZero    = regexp.MustCompile(`^[+-]?0[\d_]`)
	// longNumber matches a number with thousands separators or a positive exponent.
	longNumber = regexp.MustCompile(`^[+-]?(?:[1-9]\d{0,2}(?:_\d{3})+|\d+(?:\.\d+)?[eE]\+?\d+)$`)
)

// literalPrefix distinguishes a quoted literal from a string. It is a noncharacter, which no property can contain.
const literalPrefix = "\uFFFF"

// ToDecimal returns a number in plain decimal notation, and any other literal unchanged.
func (l Literal) ToDecimal() string {
	if leadingZero.MatchString(string(l)) {
		return string(l) // strconv would read it as octal
	}
	if integer, err := strconv.ParseInt(string(l), 0, 64); err == nil {
		return strconv.FormatInt(integer, 10)
	}
	if float, err := strconv.ParseFloat(string(l), 64); err == nil {
		return strconv.FormatFloat(float, 'f', -1, 64)
	}
	return string(l)
}

// DecodeTOML decodes text as package toml does, except that each number, date and
// time is a Literal. The library has no access to a value's source text.
func DecodeTOML(text string) (map[string]any, error) {
	var table map[string]any
	if _, err := toml.Decode(quoteLiterals(text), &table); err != nil {
		return nil, err
	}
	restoreLiterals(table)
	return table, nil
}

// quoteLiterals rewrites each literal as a string that starts with literalPrefix. Line numbers do not change.
func quoteLiterals(text string) string {
	var quoted strings.Builder
	var brackets []byte // the open arrays and inline tables
	expectValue, copiedLength := false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case ' ', '\t', '\r', '\n':
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '"', '\'':
			i, expectValue = findStringEnd(text, i), false
		case '=':
			expectValue = true
		case '[', '{':
			if expectValue { // otherwise it opens a table header
				brackets, expectValue = append(brackets, c), c == '['
			}
		case ']', '}':
			brackets, expectValue = brackets[:max(len(brackets)-1, 0)], false
		case ',':
			expectValue = len(brackets) > 0 && brackets[len(brackets)-1] == '['
		default:
			if !expectValue {
				continue
			}
			expectValue = false
			if literal := literalPattern.FindString(text[i:]); literal != "" {
				quoted.WriteString(text[copiedLength:i] + `"` + literalPrefix + literal + `"`)
				copiedLength = i + len(literal)
				i = copiedLength - 1
			}
		}
	}
	return quoted.String() + text[copiedLength:]
}

func restoreLiterals(value any) any {
	switch value := value.(type) {
	case string:
		if literal, found := strings.CutPrefix(value, literalPrefix); found {
			return Literal(literal)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = restoreLiterals(item)
		}
	case []map[string]any:
		for _, table := range value {
			restoreLiterals(table)
		}
	case []any:
		for i, item := range value {
			value[i] = restoreLiterals(item)
		}
	}
	return value
}

// normalizeNumber writes a literal in decimal notation if its reader is known to
// need a number: a numeric short key, or a setting of Hadoop, which parses neither 1_000 nor 1e3 as an integer.
func (e *entry) normalizeNumber() {
	isNumericKey := e.name == reducersKey || e.shortKey == "timeout" || e.shortKey == "day_offset"
	if e.isLiteral && (isNumericKey || e.isHadoopSetting() && longNumber.MatchString(e.value)) {
		e.value = Literal(e.value).ToDecimal()
	}
}
