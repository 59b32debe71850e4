package conf

import (
	"bytes"
	"encoding/xml"
	"maps"
	"slices"
)

// Names selects the property names that EncodeXML writes.
type Names int

const (
	// Hadoop1Names writes a renamed property under both names: Hadoop 1 reads the
	// old one, and knows no alias by which user code could find the new one.
	Hadoop1Names Names = iota + 1
	// Hadoop2Names writes the new name, and the old one where that was used: early
	// releases of Hadoop 2 lack some aliases.
	Hadoop2Names
)

// EncodeXML renders c as a job.xml, sorted and with variables unexpanded. A character
// that XML cannot hold becomes U+FFFD.
func (c *Conf) EncodeXML(names Names) []byte {
	var out bytes.Buffer
	out.WriteString(xml.Header + "<configuration>\n")
	for _, name := range slices.Sorted(maps.Keys(c.values)) {
		s := c.values[name]
		// Hadoop 1's client writes no <final> elements.
		final := c.final[name] && names == Hadoop2Names
		writeProperty(&out, name, s, final)
		if old, ok := deprecatedNames[name]; ok && (names == Hadoop1Names || s.oldName) {
			writeProperty(&out, old, s, final)
		}
	}
	out.WriteString("</configuration>\n")
	return out.Bytes()
}

func writeProperty(out *bytes.Buffer, name string, s setting, final bool) {
	element := func(tag, text string) {
		out.WriteString("<" + tag + ">")
		_ = xml.EscapeText(out, []byte(text)) // writes to a bytes.Buffer cannot fail
		out.WriteString("</" + tag + ">")
	}
	out.WriteString("<property>")
	element("name", name)
	element("value", s.value)
	if final {
		element("final", "true")
	}
	if s.source != "" {
		element("source", s.source)
	}
	out.WriteString("</property>\n")
}
