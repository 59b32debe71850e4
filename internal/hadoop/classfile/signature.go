package classfile

import "strings"

// maxTypeDepth bounds the nesting of type arguments.
const maxTypeDepth = 64

// Type is a class with its arguments, or a type variable. Arrays, primitives
// and wildcards are the zero Type.
type Type struct {
	Class     string
	Variable  string
	Arguments []Type
}

// ParseGenerics returns the type parameters of c and its direct supertypes, the superclass first. The supertypes
// are raw if the signature is missing, invalid or stale.
func (c *Class) ParseGenerics() (parameters []string, supertypes []Type) {
	s := &scanner{rest: c.Signature}
	if s.acceptPrefix("<") {
		for !s.failed && !s.acceptPrefix(">") {
			parameters = append(parameters, s.readUntil(":"))
			for s.acceptPrefix(":") {
				if !strings.HasPrefix(s.rest, ":") { // the class bound may be empty
					s.readType(0)
				}
			}
		}
	}
	for !s.failed && s.rest != "" {
		supertypes = append(supertypes, s.readType(0))
	}
	raw := append([]string{c.Super}, c.Interfaces...)
	// The JVM ignores the signature, so a bytecode rewriter can leave it stale.
	stale := s.failed || len(supertypes) != len(raw)
	for i := 0; !stale && i < len(raw); i++ {
		stale = supertypes[i].Class != raw[i]
	}
	if !stale {
		return parameters, supertypes
	}
	supertypes = nil
	for _, name := range raw {
		supertypes = append(supertypes, Type{Class: name})
	}
	return nil, supertypes
}

// scanner reads signatures and descriptors.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) acceptPrefix(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// readUntil consumes and returns the text before the first of delimiters.
func (s *scanner) readUntil(delimiters string) string {
	n := strings.IndexAny(s.rest, delimiters)
	if n <= 0 {
		s.rest, s.failed = "", true
		return ""
	}
	text := s.rest[:n]
	s.rest = s.rest[n:]
	return text
}

func (s *scanner) readType(depth int) Type {
	switch {
	case s.rest == "" || depth > maxTypeDepth:
		s.failed = true
	case s.acceptPrefix("L"):
		return s.readClassType(depth)
	case s.acceptPrefix("T"):
		variable := s.readUntil(";")
		s.acceptPrefix(";")
		return Type{Variable: variable}
	case s.acceptPrefix("["), s.acceptPrefix("+"), s.acceptPrefix("-"):
		s.readType(depth + 1)
	default: // a primitive or *
		s.rest = s.rest[1:]
	}
	return Type{}
}

// readClassType reads Outer<A>.Inner<B>; as Outer$Inner<B>.
func (s *scanner) readClassType(depth int) Type {
	var names []string
	var arguments []Type
	for more := true; more && !s.failed; more = s.acceptPrefix(".") {
		names, arguments = append(names, s.readUntil("<.;")), nil
		if s.acceptPrefix("<") {
			for !s.failed && !s.acceptPrefix(">") {
				arguments = append(arguments, s.readType(depth+1))
			}
		}
	}
	s.failed = !s.acceptPrefix(";") || s.failed
	return Type{Class: strings.ReplaceAll(strings.Join(names, "$"), "/", "."), Arguments: arguments}
}
