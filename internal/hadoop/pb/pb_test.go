package pb

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/proptest"
)

// The protobuf library's own generated code is the oracle.
func TestAgreesWithGeneratedCode(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		name, number, flag := rapid.String().Draw(t, "name"), rapid.Int32().Draw(t, "number"), rapid.Bool().Draw(t, "flag")
		expected, err := proto.Marshal(&descriptorpb.FieldDescriptorProto{
			Name: &name, Number: &number, Options: &descriptorpb.FieldOptions{Packed: &flag},
		})
		if actual := New().String(1, name).Int(3, int64(number)).Message(8, New().Bool(2, flag)); err != nil || !bytes.Equal(actual, expected) {
			t.Fatalf("built %x, expected %x (%v)", actual, expected, err)
		}
		r := Read(expected)
		if r.String(1) != name || r.Int(3) != int64(number) || r.Message(8).Bool(2) != flag || r.Has(2) || r.Err() != nil {
			t.Fatalf("misread %x", expected)
		}
	})
}

func TestReader(t *testing.T) {
	message := New().Sint(1, -33).String(2, "a").String(2, "b")
	message = protowire.AppendFixed32(protowire.AppendTag(message, 3, protowire.Fixed32Type), math.Float32bits(0.25))
	r := Read(message)
	var repeated []string
	for field := range r.Repeated(2) {
		repeated = append(repeated, field.String())
	}
	if r.Sint(1) != -33 || r.Float(3) != 0.25 || r.String(2) != "b" || !slices.Equal(repeated, []string{"a", "b"}) {
		t.Errorf("misread %x", message)
	}
	if missing := r.Message(9).Message(1); missing.Int(1) != 0 || missing.String(2) != "" || r.Err() != nil {
		t.Error("a missing field is not zero")
	}
}

func TestNestedErrorPropagatesToRoot(t *testing.T) {
	inner := New().String(1, "text")
	root := Read(New().Message(1, inner[:len(inner)-1]))
	if root.Message(1).String(1) != "" || !errors.Is(root.Err(), ErrMalformed) {
		t.Errorf("a truncated field returned %v", root.Err())
	}
}

func TestAppendingToRawPreservesSource(t *testing.T) {
	root := Read(New().Message(1, New().Int(1, 1)).Int(2, 2))
	if amended := root.Message(1).Raw().Int(1, 5); Read(amended).Int(1) != 5 || root.Int(2) != 2 {
		t.Error("the append overwrote the next field")
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(New().Int(1, -1).Message(2, New().String(1, "text"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, fields := Read(data), 0
		for range r.Fields() {
			fields++
		}
		isValid := r.Err() == nil
		for rest := data; isValid && len(rest) > 0; fields-- {
			_, _, size := protowire.ConsumeField(rest)
			if size < 0 {
				t.Fatalf("accepted %x", data)
			}
			rest = rest[size:]
		}
		if isValid && fields != 0 {
			t.Errorf("miscounted the fields of %x", data)
		}
	})
}
