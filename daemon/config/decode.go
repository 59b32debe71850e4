package config

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// decoder decodes the tables of one file into structs, and keeps the first error. The TOML library's
// own struct decoding does not report which [[drop]] has an error, nor that a key is set in two letter cases.
type decoder struct {
	path       string
	tableLabel string // of the table that was decoded last
	err        *fault.Error
}

// Field types that need more than their underlying type's conversion.
type (
	localPath   string // absolute; a relative path starts at the file's directory
	javaVersion int
)

func (d *decoder) setError(key, hint, format string, args ...any) {
	if d.err == nil {
		d.err = fault.New(fault.BadConfig, "%s%s: %s %s", d.path, d.tableLabel, key, fmt.Sprintf(format, args...)).WithHint("%s", hint)
	}
}

// listKeys returns the key of each field of the struct T.
func listKeys[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		keys = append(keys, field.Tag.Get("toml"))
	}
	return keys
}

// decodeTable returns table, which holds the defaults, with the fields that values sets in any letter case.
func decodeTable[T any](d *decoder, label string, values map[string]any, table T) T {
	d.tableLabel = label
	keys, isSet := listKeys[T](), map[string]bool{}
	for _, writtenKey := range slices.Sorted(maps.Keys(values)) {
		key := strings.ToLower(writtenKey)
		if index := slices.Index(keys, key); index < 0 {
			d.setError(strconv.Quote(writtenKey), getUnknownKeyHint(key, keys), "is not a key here")
		} else if isSet[key] {
			d.setError(key, "keep one of the two", "is set twice")
		} else {
			d.decodeValue(key, values[writtenKey], reflect.ValueOf(&table).Elem().Field(index).Addr().Interface())
		}
		isSet[key] = true
	}
	return table
}

func getUnknownKeyHint(key string, keys []string) string {
	switch {
	case slices.Contains(listKeys[dropTable](), key):
		return "move it under a [[drop]]"
	case slices.Contains(listKeys[clusterTable](), key):
		return "move it under a [cluster.NAME]"
	case slices.Contains(listKeys[topTable](), key):
		return "move it to the top of the file, above every table"
	}
	closest := slices.MinFunc(keys, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	if levenshtein.ComputeDistance(key, closest) <= max(2, len(closest)/3) {
		return "did you mean " + closest + "?"
	}
	return "the keys are " + strings.Join(keys, ", ")
}

// decodeValue stores value through the pointer field. An empty string leaves the default.
func (d *decoder) decodeValue(key string, value, field any) {
	switch field := field.(type) {
	case *any:
		*field = value
	case *[]string: // local paths
		for _, item := range convertToList(value) {
			if path := d.resolvePath(key, d.decodeText(key, item)); path != "" {
				*field = append(*field, path)
			}
		}
	default:
		if text := d.decodeText(key, value); text != "" {
			d.decodeScalar(key, text, value, field)
		}
	}
}

func (d *decoder) decodeScalar(key, text string, value, field any) {
	var isValid bool
	number := text
	if literal, isLiteral := value.(bundle.Literal); isLiteral {
		number = literal.ToDecimal() // 1_000 is 1000
	}
	switch field := field.(type) {
	case *string:
		*field = text
	case *localPath:
		*field = localPath(d.resolvePath(key, text))
	case *int:
		*field = d.parseInteger(key, number, 1, math.MaxInt32)
	case *javaVersion:
		if len(text) == len("1.8") { // the other name of Java 8
			number = strings.TrimPrefix(text, "1.")
		}
		*field = javaVersion(d.parseInteger(key, number, 5, 99))
	case *time.Duration:
		if *field, isValid = bundle.ParseDuration(number); !isValid {
			d.setError(key, `give seconds, or a time such as "2s", "90m" or "30d"`, "is %q", number)
		}
	case *bool:
		var err error
		if *field, err = strconv.ParseBool(text); err != nil {
			d.setError(key, "give true or false", "is %q", text)
		}
	}
}

// decodeText returns a scalar as it was written, so that 8 and "8" are equal.
func (d *decoder) decodeText(key string, value any) string {
	switch value.(type) {
	case string, bool, bundle.Literal:
		text := strings.TrimSpace(fmt.Sprint(value))
		if strings.ContainsFunc(text, unicode.IsControl) {
			d.setError(key, "write it on one line, with / in paths", "has a control character in %q", text)
		}
		return text
	}
	d.setError(key, "give one value, in quotes", "is a list or a table")
	return ""
}

func (d *decoder) parseInteger(key, text string, minValue, maxValue int) int {
	value, err := strconv.Atoi(text)
	if err != nil || value < minValue || value > maxValue {
		d.setError(key, fmt.Sprintf("give a whole number from %d to %d", minValue, maxValue), "is %q", text)
	}
	return value
}

// resolvePath makes path absolute from the file's directory, since a service has no meaningful working directory.
func (d *decoder) resolvePath(key, path string) string {
	switch {
	case path == "":
		return ""
	case strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$") || strings.Contains(path, `\`) || strings.Contains(path, ":/"):
		d.setError(key, "give a plain path on this host, as in /srv/jobdrop/etl", "is %q", path)
	case !filepath.IsAbs(path):
		return filepath.Join(filepath.Dir(d.path), path)
	}
	return filepath.Clean(path)
}

// convertToList returns the items of an array, or a single value as a list of one.
func convertToList(value any) (items []any) {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		for _, item := range list.Seq2() {
			items = append(items, item.Interface())
		}
	} else if value != nil {
		items = []any{value}
	}
	return items
}
