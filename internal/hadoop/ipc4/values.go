package ipc4

import (
	"encoding/binary"
	"fmt"

	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// A value is encoded as its declared type in a UTF8, followed by a primitive, a UTF8 string, an int32 count and
// that many values, or a Writable's class in a UTF8 and its fields.

const (
	stringType = "java.lang.String"
	// nullType is the declared type of every null value.
	nullType = "org.apache.hadoop.io.Writable"
)

// Arg appends one encoded argument to b. The server selects a method by the declared types of its arguments.
type Arg func(b []byte) ([]byte, error)

func encodeInvocation(method string, args []Arg) (b []byte, err error) {
	b = appendInt(appendName(make([]byte, 0, 256), method), len(args))
	for _, arg := range args {
		if b, err = arg(b); err != nil {
			return nil, fmt.Errorf("%s: %w", method, err)
		}
	}
	return b, nil
}

// appendName appends a Java name, which is short and ASCII, as a UTF8.
func appendName(b []byte, name string) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(name))), name...)
}

func appendInt(b []byte, v int) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

func newPrimitiveArg(name string, size int, v int64) Arg {
	return func(b []byte) ([]byte, error) {
		var bytes [8]byte
		binary.BigEndian.PutUint64(bytes[:], uint64(v))
		return append(appendName(b, name), bytes[8-size:]...), nil
	}
}

// Bool is a boolean argument.
func Bool(v bool) Arg {
	return func(b []byte) ([]byte, error) { return writable.AppendBool(appendName(b, "boolean"), v), nil }
}

// Short is a short argument.
func Short(v int16) Arg { return newPrimitiveArg("short", 2, int64(v)) }

// Int is an int argument.
func Int(v int32) Arg { return newPrimitiveArg("int", 4, int64(v)) }

// Long is a long argument.
func Long(v int64) Arg { return newPrimitiveArg("long", 8, v) }

// String is a String argument.
func String(v string) Arg {
	return func(b []byte) ([]byte, error) { return writable.AppendUTF8(appendName(b, stringType), v) }
}

// Bytes is a byte[] argument.
func Bytes(v []byte) Arg {
	return func(b []byte) ([]byte, error) {
		b = appendInt(appendName(b, "[B"), len(v))
		for _, element := range v {
			b = append(appendName(b, "byte"), element)
		}
		return b, nil
	}
}

// Object is a Writable argument with its fields already encoded.
func Object(class string, fields []byte) Arg {
	return func(b []byte) ([]byte, error) { return appendObject(b, class, fields), nil }
}

// Objects is an array of Writables.
func Objects(class string, elements [][]byte) Arg {
	return func(b []byte) ([]byte, error) {
		b = appendInt(appendName(b, "[L"+class+";"), len(elements))
		for _, fields := range elements {
			b = appendObject(b, class, fields)
		}
		return b, nil
	}
}

func appendObject(b []byte, class string, fields []byte) []byte {
	return append(appendName(appendName(b, class), class), fields...)
}

// Decoder reads one complete value. It runs on the connection's goroutine, even after the caller is cancelled, so
// it must not access shared state.
type Decoder[T any] func(r *writable.Reader) T

// readDeclaredType reads a declared type and reports whether a value follows; it consumes a null entirely. If
// expected is "", any type is accepted.
func readDeclaredType(r *writable.Reader, expected string) bool {
	declared := r.UTF8()
	if declared == nullType {
		r.UTF8()
		r.UTF8()
		return false
	}
	if expected != "" && declared != expected {
		r.SetMalformed("declared type %.80q, expected %s", declared, expected)
	}
	return r.Err() == nil
}

// ReadVoid decodes the reply of a method that returns nothing.
func ReadVoid(r *writable.Reader) struct{} {
	readDeclaredType(r, nullType)
	return struct{}{}
}

// ReadBool decodes a boolean.
func ReadBool(r *writable.Reader) bool { return readDeclaredType(r, "boolean") && r.Bool() }

func readLong(r *writable.Reader) int64 {
	if !readDeclaredType(r, "long") {
		return 0
	}
	return r.Int64()
}

// ReadString decodes a String; null is "".
func ReadString(r *writable.Reader) string {
	if !readDeclaredType(r, stringType) {
		return ""
	}
	return r.UTF8()
}

// ReadObject returns a Decoder for a Writable whose fields are decoded by fields; null decodes to nil.
func ReadObject[T any](fields Decoder[T]) Decoder[*T] {
	return func(r *writable.Reader) *T {
		if !readDeclaredType(r, "") {
			return nil
		}
		r.UTF8()
		value := fields(r)
		return &value
	}
}

// ReadRequired is ReadObject for a value that is never null.
func ReadRequired[T any](fields Decoder[T]) Decoder[T] {
	object := ReadObject(fields)
	return func(r *writable.Reader) (value T) {
		if found := object(r); found != nil {
			return *found
		}
		r.SetMalformed("null where a value is required")
		return value
	}
}

// ReadArray decodes an array; null is empty.
func ReadArray[T any](element Decoder[T]) Decoder[[]T] {
	return func(r *writable.Reader) []T {
		if !readDeclaredType(r, "") {
			return nil
		}
		return ReadList(r, element)
	}
}

// ReadList reads an int32 count and that many elements.
func ReadList[T any](r *writable.Reader, element Decoder[T]) (list []T) {
	r.ReadRepeated(int(r.Int32()), func() { list = append(list, element(r)) })
	return list
}

// ReadLongString reads a WritableUtils string: an int32 length (-1 for null), then the bytes.
func ReadLongString(r *writable.Reader) string {
	length := r.Int32()
	if length == -1 {
		return ""
	}
	return string(r.Bytes(int(length)))
}
