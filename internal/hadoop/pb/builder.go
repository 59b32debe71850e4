// Package pb writes and reads protocol buffers by field number, with no
// generated code.
package pb

import "google.golang.org/protobuf/encoding/protowire"

// Number is a field's number.
type Number = protowire.Number

// Builder is an encoded message. Each method appends one field and returns the result, like append; call it
// several times for a repeated field. Zero values are written.
type Builder []byte

// New starts an empty message.
func New() Builder { return nil }

// Int appends an int32, int64, uint32, uint64 or enum.
func (b Builder) Int(n Number, v int64) Builder {
	return protowire.AppendVarint(protowire.AppendTag(b, n, protowire.VarintType), uint64(v))
}

// Sint appends a sint32 or sint64.
func (b Builder) Sint(n Number, v int64) Builder { return b.Int(n, int64(protowire.EncodeZigZag(v))) }

// Bool appends a bool.
func (b Builder) Bool(n Number, v bool) Builder { return b.Int(n, int64(protowire.EncodeBool(v))) }

// String appends a string.
func (b Builder) String(n Number, v string) Builder {
	return protowire.AppendString(protowire.AppendTag(b, n, protowire.BytesType), v)
}

// Bytes appends bytes.
func (b Builder) Bytes(n Number, v []byte) Builder {
	return protowire.AppendBytes(protowire.AppendTag(b, n, protowire.BytesType), v)
}

// Message appends a nested message.
func (b Builder) Message(n Number, v Builder) Builder { return b.Bytes(n, v) }

// AppendDelimited appends messages to dst, each with a varint length prefix.
func AppendDelimited(dst []byte, messages ...Builder) []byte {
	for _, m := range messages {
		dst = protowire.AppendBytes(dst, m)
	}
	return dst
}
