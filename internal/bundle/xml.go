package bundle

import (
	"errors"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

func (d *Descriptor) readXML(data []byte) ([]*entry, error) {
	properties, err := conf.ParseProperties(data)
	if syntax, ok := errors.AsType[*conf.SyntaxError](err); ok {
		return nil, d.newLineError(syntax.Line, fault.BadDescriptor, "%s", syntax.Cause).
			WithHint("write <configuration> around <property> elements, each with a <name> and a <value>, in UTF-8 or a declared encoding")
	}
	var entries []*entry
	for _, p := range properties {
		e := &entry{key: p.Name, value: p.Value, line: p.Line, xmlProperty: p}
		if !p.HasValue {
			return nil, d.newEntryError(e, fault.BadDescriptor, "has no <value>").WithHint("add one, or remove the property")
		}
		// An XML formatter has put the value on a separate line.
		if strings.HasPrefix(strings.TrimLeft(e.value, whitespaceChars), "\n") && strings.TrimSpace(e.value) != "" {
			e.value = strings.TrimSpace(e.value)
		}
		// Hadoop treats an empty value as unset, but an empty args still selects the driver.
		if e.value != "" || strings.EqualFold(e.key, "args") {
			entries = append(entries, e)
		}
	}
	return entries, err
}
