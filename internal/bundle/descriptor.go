package bundle

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bom"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// Limits on a descriptor. A job.xml with all of Hadoop 3's defaults has 1,200
// properties in 300 KB.
const (
	MaxDescriptorBytes = 4 << 20
	MaxProperties      = 20_000
	MaxListItems       = 100_000
	// MaxExpandedBytes bounds all values together once their variables are expanded.
	MaxExpandedBytes = 16 << 20
)

// Descriptor is a parsed descriptor. It is immutable, so it can be resolved
// many times, and from many goroutines.
type Descriptor struct {
	file    string
	toml    string // the text, if it is TOML
	entries []*entry
	byName  map[string]*entry
	origin  origin
}

// entry is one key of a descriptor.
type entry struct {
	key      string // as written in the descriptor
	name     string // the canonical property, or a short key that maps to no property
	shortKey string // the short key, if it is one
	value    string
	items    []string // non-nil for a TOML array, whose value is the items joined

	isLiteral     bool // the value is an unquoted TOML number, date or time
	isJobProperty bool // it is under [conf] or Hadoop wrote it, so it is not a top-level key

	line        int // 0 in TOML, where it is found from tomlPath when needed
	tomlPath    []string
	xmlProperty conf.Property // as parsed from XML
}

const largeDataHint = "move large values to a separate file and name it in tmpfiles"

// CheckDescriptorSize returns an error if size, in bytes, exceeds MaxDescriptorBytes.
func CheckDescriptorSize(file string, size int64) error {
	if size > MaxDescriptorBytes {
		return fault.New(fault.LimitExceeded, "%s is larger than %d MiB", file, MaxDescriptorBytes>>20).WithHint(largeDataHint)
	}
	return nil
}

// ParseDescriptor reads a descriptor in the syntax that file's extension names.
// Every error is a *fault.Error.
func ParseDescriptor(file string, data []byte) (*Descriptor, error) {
	if err := CheckDescriptorSize(file, int64(len(data))); err != nil {
		return nil, err
	}
	d := &Descriptor{file: file, byName: map[string]*entry{}}
	var read func([]byte) ([]*entry, error)
	switch strings.ToLower(path.Ext(file)) {
	case ".toml":
		read = d.readTOML
	case ".properties":
		read = d.readProperties
	case ".xml":
		read = d.readXML
	default:
		return nil, fault.New(fault.BadDescriptor, "%s is not a descriptor", file).WithHint("end its name in .toml, .properties or .xml")
	}
	entries, err := read(data)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, fault.New(fault.BadDescriptor, "%s sets nothing", file).WithHint("give at least input, output and a mapper, or main")
	case len(entries) > MaxProperties:
		return nil, d.newPropertyLimitError()
	}
	for _, e := range entries {
		e.classify()
	}
	d.origin = detectOrigin(entries)
	for _, e := range entries {
		if d.origin.dumped || e.xmlProperty.Source != "" {
			e.isJobProperty = true
			e.classify()
		}
		if err := d.addEntry(e); err != nil {
			return nil, err
		}
	}
	if err := d.checkKind(); err != nil {
		return nil, err
	}
	return d, nil
}

// invalidXMLChar matches what XML 1.0, and so a job.xml, cannot contain.
var invalidXMLChar = regexp.MustCompile(`[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]`)

const backslashHint = `if a backslash was meant, write / or \\`

// addEntry validates e, and adds it unless a job may not set it.
func (d *Descriptor) addEntry(e *entry) error {
	if e.key == "" {
		return d.newEntryError(e, fault.BadDescriptor, "has no name").WithHint("give the property a name")
	}
	if !d.origin.isJobSetting(e) {
		return nil
	}
	if likely := e.findIntendedKey(); likely != "" {
		return d.newEntryError(e, fault.UnknownKey, "is not a key").
			WithHint("did you mean %s? A property of your own needs another name, or a place under [conf] in TOML", likely)
	}
	e.normalizeValue()
	if bad := invalidXMLChar.FindString(e.key + e.value); bad != "" {
		return d.newEntryError(e, fault.BadDescriptor, "holds the character %U, which Hadoop's job.xml cannot carry", []rune(bad)[0]).WithHint(backslashHint)
	}
	if e.value == "" && e.shortKey != "" && e.shortKey != "args" {
		return nil
	}
	if earlier := d.byName[e.name]; earlier != nil {
		if earlier.value == e.value {
			return nil
		}
		return d.newConflictError(e, earlier, "sets the same thing as").WithHint("keep one of the two")
	}
	d.byName[e.name] = e
	d.entries = append(d.entries, e)
	return nil
}

// newEntryError starts a message with the file, the line and the key.
func (d *Descriptor) newEntryError(e *entry, code fault.Code, format string, args ...any) *fault.Error {
	return d.newLineError(d.getLineNumber(e), code, "%s %s", e.getLabel(), fmt.Sprintf(format, args...))
}

func (d *Descriptor) newLineError(line int, code fault.Code, format string, args ...any) *fault.Error {
	where := d.file
	if line > 0 {
		where = fmt.Sprintf("%s, line %d", d.file, line)
	}
	return fault.New(code, "%s: %.500s", where, fmt.Sprintf(format, args...))
}

func (d *Descriptor) newConflictError(e, other *entry, how string) *fault.Error {
	return d.newEntryError(e, fault.BadDescriptor, "%s %s on line %d", how, other.getLabel(), d.getLineNumber(other))
}

func (d *Descriptor) newPropertyLimitError() error {
	return fault.New(fault.LimitExceeded, "%s has more than %d properties", d.file, MaxProperties).WithHint(largeDataHint)
}

func (d *Descriptor) getLineNumber(e *entry) int {
	if e.tomlPath != nil {
		return findTOMLLine(d.toml, e.tomlPath)
	}
	return e.line
}

var plainKey = regexp.MustCompile(`^[\pL\pN._-]+$`)

func (e *entry) getLabel() string {
	if len(e.key) <= 120 && plainKey.MatchString(e.key) {
		return e.key
	}
	return fmt.Sprintf("%.120q", e.key)
}

// DecodeText returns data as UTF-8 with LF line ends. It reads UTF-16 only after a byte order mark.
func DecodeText(data []byte) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(bom.Decode(data)))
}

func (d *Descriptor) newEncodingError(line int) error {
	return d.newLineError(line, fault.BadDescriptor, "the text is not UTF-8").WithHint("save the file as UTF-8")
}
