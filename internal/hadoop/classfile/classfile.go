// Package classfile parses the parts of Java class files (The Java Virtual Machine Specification, chapter 4) that
// job validation needs: supertypes, generic signature, methods and call sites. Class names use dots.
package classfile

import (
	"encoding/binary"
	"errors"
	"strings"
)

// ErrMalformed is returned for data that is not a valid class file.
var ErrMalformed = errors.New("not a valid class file")

// Flags are the access flags of a class or a method.
type Flags uint16

// The access flags that callers test.
const (
	Public    Flags = 0x0001
	Static    Flags = 0x0008
	Bridge    Flags = 0x0040 // a compiler-generated method that casts the arguments of a generic one
	Interface Flags = 0x0200
	Abstract  Flags = 0x0400
)

// Has reports whether all the given flags are set.
func (f Flags) Has(flags Flags) bool { return f&flags == flags }

// Class is a parsed class file.
type Class struct {
	Name        string
	JavaVersion int // the minimum Java version that can load it
	Flags       Flags
	Super       string // "" for java.lang.Object
	Interfaces  []string
	Signature   string // the generic signature; "" if it has none
	Methods     []*Method
}

// Method is a method or a constructor.
type Method struct {
	Name       string
	Descriptor string
	Flags      Flags
	Catches    []string // the exception classes that it has handlers for

	code []byte
	pool constantPool
}

// Parse parses a class file in time and memory linear in len(data). The result references data.
func Parse(data []byte) (*Class, error) {
	const magic, majorOfJava0 = 0xCAFEBABE, 44
	in := &byteReader{rest: data}
	if in.readUint32() != magic {
		return nil, ErrMalformed
	}
	in.readUint16() // minor version
	class := &Class{JavaVersion: in.readUint16() - majorOfJava0}
	pool := readPool(in)
	class.Flags = Flags(in.readUint16())
	class.Name, class.Super = pool.getClassName(in.readUint16()), pool.getClassName(in.readUint16())
	for range in.iterateTable() {
		class.Interfaces = append(class.Interfaces, pool.getClassName(in.readUint16()))
	}
	for range in.iterateTable() { // fields
		in.readBytes(6)
		findAttribute(in, pool, "")
	}
	for range in.iterateTable() {
		class.Methods = append(class.Methods, readMethod(in, pool))
	}
	class.Signature = pool.getText(findAttribute(in, pool, "Signature").readUint16())
	if in.failed || len(in.rest) > 0 || class.Name == "" {
		return nil, ErrMalformed
	}
	return class, nil
}

func readMethod(in *byteReader, pool constantPool) *Method {
	m := &Method{Flags: Flags(in.readUint16()), Name: pool.getText(in.readUint16()), Descriptor: pool.getText(in.readUint16()), pool: pool}
	body := findAttribute(in, pool, "Code")
	if len(body.rest) == 0 {
		return m
	}
	body.readBytes(4) // max_stack and max_locals
	m.code = body.readBytes(body.readUint32())
	for range body.iterateTable() {
		body.readBytes(6) // start_pc, end_pc and handler_pc
		if caught := pool.getClassName(body.readUint16()); caught != "" {
			m.Catches = append(m.Catches, caught)
		}
	}
	in.failed = in.failed || body.failed || len(m.code) > maxCodeLen
	return m
}

// findAttribute consumes an attribute table and returns the body of attribute name, which is empty if it is absent.
func findAttribute(in *byteReader, pool constantPool, name string) *byteReader {
	found := &byteReader{}
	for range in.iterateTable() {
		if index, body := in.readUint16(), in.readBytes(in.readUint32()); pool.getText(index) == name {
			found.rest = body
		}
	}
	return found
}

// ParseParameterTypes returns the class of each parameter in a method descriptor; "" for a primitive or an array.
func ParseParameterTypes(descriptor string) []string {
	var classes []string
	s := &scanner{rest: strings.TrimPrefix(descriptor, "(")}
	for !s.failed && !s.acceptPrefix(")") {
		classes = append(classes, s.readType(0).Class)
	}
	return classes
}

// byteReader reads big-endian values. A read past the end returns zero and sets failed.
type byteReader struct {
	rest   []byte
	failed bool
}

func (in *byteReader) readBytes(n int) []byte {
	if n < 0 || n > len(in.rest) {
		in.rest, in.failed = nil, true
		return nil
	}
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *byteReader) readUint(size int) int {
	var padded [4]byte
	copy(padded[4-size:], in.readBytes(size))
	return int(binary.BigEndian.Uint32(padded[:]))
}

func (in *byteReader) readUint8() int  { return in.readUint(1) }
func (in *byteReader) readUint16() int { return in.readUint(2) }
func (in *byteReader) readUint32() int { return in.readUint(4) }

// iterateTable reads the length of a table and yields once per element, stopping early if a read fails.
func (in *byteReader) iterateTable() func(yield func() bool) {
	return func(yield func() bool) {
		for n := in.readUint16(); n > 0 && !in.failed && yield(); n-- {
			continue
		}
	}
}
