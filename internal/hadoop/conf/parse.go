package conf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/jobdrop/jobdrop/internal/bom"
)

const maxNesting = 32

// Property is one <property> of a file.
type Property struct {
	Name, Value string
	HasValue    bool // it has a <value>, which may be empty
	Final       bool
	Source      string // the resource from which Hadoop loaded it, if the file records that
	Line        int
}

// IsStock reports whether the file marks p as one of Hadoop's built-in defaults.
func (p Property) IsStock() bool {
	switch path.Base(p.Source) {
	case "core-default.xml", "hdfs-default.xml", "hdfs-rbf-default.xml", "mapred-default.xml", "yarn-default.xml":
		return true
	}
	return false
}

// IsSite reports whether the file marks p as a cluster's setting.
func (p Property) IsSite() bool { return slices.Contains(siteFiles, path.Base(p.Source)) }

// SyntaxError is an error at a line of a configuration file.
type SyntaxError struct {
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// ParseXML reads an untrusted configuration, such as a master's /conf page or a job's file in history. Errors are as
// for ParseProperties.
func ParseXML(data []byte) (*Conf, error) {
	properties, err := ParseProperties(data)
	if err != nil {
		return nil, err
	}
	c := New()
	for _, p := range properties {
		c.Add(p)
	}
	return c, nil
}

// ParseProperties lists the properties of untrusted XML in order. It refuses
// includes, entities and DTDs. Every error is a *SyntaxError.
func ParseProperties(data []byte) ([]Property, error) { return parseFile(data, nil) }

// includer returns the properties of an included file, or found = false.
type includer func(href string) (properties []Property, found bool, err error)

type parser struct {
	*xml.Decoder
	include    includer // nil for an untrusted file
	properties []Property
}

func parseFile(data []byte, include includer) ([]Property, error) {
	text := bom.Decode(data)
	p := &parser{Decoder: xml.NewDecoder(bytes.NewReader(text)), include: include}
	p.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		// A byte order mark overrides the declared encoding, and has already been applied.
		if strings.HasPrefix(strings.ToLower(label), "utf-16") || !bytes.Equal(text, data) {
			return r, nil
		}
		return charset.NewReaderLabel(label, r)
	}
	err := p.parseDocument()
	if err == nil {
		return p.properties, nil
	}
	if syntax, ok := err.(*xml.SyntaxError); ok { //nolint:errorlint // an included file's error keeps its own prefix
		return nil, &SyntaxError{syntax.Line, syntax.Msg}
	}
	line, _ := p.InputPos()
	return nil, &SyntaxError{line, err.Error()}
}

func (p *parser) parseDocument() error {
	roots := 0
	err := p.parseChildren(func(root xml.StartElement) error {
		if roots++; roots > 1 {
			return fmt.Errorf("<%s> follows the end of <configuration>", root.Name.Local)
		}
		// Hadoop lets an included file be a lone property.
		if getTagName(root) != "configuration" && p.include == nil {
			return fmt.Errorf("the top element is <%s>, not <configuration>", root.Name.Local)
		}
		return p.parseElement(root, 0)
	}, nil)
	if !errors.Is(err, io.EOF) {
		return err
	}
	if roots == 0 {
		return errors.New("there is no <configuration> element")
	}
	return nil
}

func getTagName(e xml.StartElement) string { return strings.ToLower(e.Name.Local) }

// parseChildren reads to the end of the open element. It passes child elements to element, and text and comments to
// other.
func (p *parser) parseChildren(element func(xml.StartElement) error, other func(xml.Token)) error {
	for {
		token, err := p.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := element(token); err != nil {
				return err
			}
		case xml.EndElement:
			return nil
		case xml.Directive:
			if p.include == nil {
				return errors.New("a DOCTYPE or entity declaration is not allowed")
			}
		default:
			if other != nil {
				other(token)
			}
		}
	}
}

func (p *parser) parseElement(e xml.StartElement, depth int) error {
	inner := func(child xml.StartElement) error { return p.parseElement(child, depth+1) }
	switch name := getTagName(e); {
	case depth > maxNesting:
		return errors.New("elements are nested too deeply")
	case name == "property":
		return p.parseProperty(e)
	case name == "include":
		return p.parseInclude(e, inner)
	case name != "configuration" && p.include == nil:
		return fmt.Errorf("found <%s>, expected <property>", e.Name.Local)
	}
	return p.parseChildren(inner, nil)
}

func (p *parser) parseInclude(e xml.StartElement, inner func(xml.StartElement) error) error {
	if p.include == nil {
		return errors.New("an include is not allowed")
	}
	var href string
	for _, a := range e.Attr {
		if a.Name.Local == "href" {
			href = a.Value
		}
	}
	properties, found, err := p.include(href)
	if err != nil {
		return err
	}
	p.properties = append(p.properties, properties...)
	err = p.parseChildren(func(child xml.StartElement) error {
		if found || getTagName(child) != "fallback" {
			return p.Skip()
		}
		found = true
		return p.parseChildren(inner, nil)
	}, nil)
	if err == nil && !found {
		return fmt.Errorf("the included file %q is missing and has no fallback", href)
	}
	return err
}

func (p *parser) parseProperty(e xml.StartElement) error {
	var property Property
	property.Line, _ = p.InputPos()
	for _, a := range e.Attr {
		property.setField(a.Name.Local, a.Value)
	}
	err := p.parseChildren(func(field xml.StartElement) error {
		text, err := p.parseText(field)
		if err == nil && (getTagName(field) == "value" && property.HasValue || getTagName(field) == "name" && property.Name != "") && p.include == nil {
			return fmt.Errorf("a <property> has a second <%s>", field.Name.Local)
		}
		property.setField(getTagName(field), text)
		return err
	}, func(token xml.Token) {
		// Hadoop 1 gives the source in a comment.
		if comment, ok := token.(xml.Comment); ok {
			if source, ok := strings.CutPrefix(string(comment), "Loaded from "); ok {
				property.setField("source", source)
			}
		}
	})
	if property.Name != "" || property.Value != "" {
		p.properties = append(p.properties, property)
	}
	return err
}

func (p *parser) parseText(field xml.StartElement) (string, error) {
	var text strings.Builder
	err := p.parseChildren(func(child xml.StartElement) error {
		if p.include != nil {
			return p.Skip()
		}
		return fmt.Errorf("<%s> is not allowed inside <%s>", child.Name.Local, field.Name.Local)
	}, func(token xml.Token) {
		if data, ok := token.(xml.CharData); ok {
			text.Write(data)
		}
	})
	return text.String(), err
}

func (p *Property) setField(field, text string) {
	switch field {
	case "name":
		p.Name = strings.TrimSpace(text)
	case "value":
		p.Value, p.HasValue = text, true
	case "final":
		p.Final = text == "true"
	case "source":
		if p.Source == "" {
			p.Source = strings.TrimSpace(text)
		}
	}
}
