package pb

import (
	"errors"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed is returned for a message that is truncated or is not a protocol buffer.
var ErrMalformed = errors.New("malformed protocol buffer")

// Reader decodes a message without copying it. A missing or malformed field reads as zero. Err reports a malformed
// field anywhere in the tree of nested messages.
//
// Each getter scans the message; Fields reads it in one pass. A Reader and its nested Readers are not safe for
// concurrent use. The zero Reader is an empty message.
type Reader struct {
	data      []byte
	malformed *bool
}

// Read starts reading data, which it does not copy.
func Read(data []byte) Reader { return Reader{data, new(bool)} }

// ReadDelimited returns the length-prefixed message at the start of data, and the remaining bytes.
func ReadDelimited(data []byte) (message Reader, rest []byte, err error) {
	body, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return Reader{}, nil, ErrMalformed
	}
	return Read(body), data[n:], nil
}

// Err returns ErrMalformed if any field read so far was malformed.
func (r Reader) Err() error {
	if r.malformed != nil && *r.malformed {
		return ErrMalformed
	}
	return nil
}

// Raw returns the message's bytes. Appending to them copies them.
func (r Reader) Raw() Builder { return r.data[:len(r.data):len(r.data)] }

// Field is one value in a message.
type Field struct {
	Number Number
	scalar uint64
	body   Reader
}

// Fields yields every field in wire order.
func (r Reader) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for data := r.data; len(data) > 0; {
			field := Field{body: Reader{malformed: r.malformed}}
			size := field.consumeField(data)
			if size < 0 {
				*r.malformed = true
				return
			}
			if !yield(field) {
				return
			}
			data = data[size:]
		}
	}
}

// consumeField decodes the field at the start of data into f, and returns its size, or -1 if it is malformed.
func (f *Field) consumeField(data []byte) int {
	number, kind, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return -1
	}
	f.Number, data = number, data[tagSize:]
	size := -1
	switch kind {
	case protowire.VarintType:
		f.scalar, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		f.body.data, size = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		f.scalar, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var v uint32
		v, size = protowire.ConsumeFixed32(data)
		f.scalar = uint64(v)
	}
	if size < 0 {
		return -1
	}
	return tagSize + size
}

// Int reads an int32, int64, uint32, uint64 or enum.
func (f Field) Int() int64 { return int64(f.scalar) }

// String reads a string.
func (f Field) String() string { return string(f.body.data) }

// Bytes reads bytes, without copying them.
func (f Field) Bytes() []byte { return f.body.Raw() }

// Message reads a nested message.
func (f Field) Message() Reader { return f.body }

// findLastField returns the last occurrence of field n, which is the effective value of a non-repeated field.
func (r Reader) findLastField(n Number) (found Field) {
	found.body.malformed = r.malformed
	for field := range r.Fields() {
		if field.Number == n {
			found = field
		}
	}
	return found
}

// Has reports whether a field is present.
func (r Reader) Has(n Number) bool { return r.findLastField(n).Number == n }

// Int reads an int32, int64, uint32, uint64 or enum.
func (r Reader) Int(n Number) int64 { return r.findLastField(n).Int() }

// Sint reads a sint32 or sint64.
func (r Reader) Sint(n Number) int64 { return protowire.DecodeZigZag(r.findLastField(n).scalar) }

// Bool reads a bool.
func (r Reader) Bool(n Number) bool { return r.Int(n) != 0 }

// Float reads a float.
func (r Reader) Float(n Number) float32 {
	return math.Float32frombits(uint32(r.findLastField(n).scalar))
}

// String reads a string.
func (r Reader) String(n Number) string { return r.findLastField(n).String() }

// Bytes reads bytes, without copying them.
func (r Reader) Bytes(n Number) []byte { return r.findLastField(n).Bytes() }

// Message reads a nested message.
func (r Reader) Message(n Number) Reader { return r.findLastField(n).Message() }

// Repeated yields each value of a repeated field that is not packed.
func (r Reader) Repeated(n Number) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for field := range r.Fields() {
			if field.Number == n && !yield(field) {
				return
			}
		}
	}
}
