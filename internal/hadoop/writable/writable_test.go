package writable_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

func newReader(b []byte) *writable.Reader { return writable.NewReader(bytes.NewReader(b), 1<<20) }

func TestRoundTrip(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		n, s := rapid.Int64().Draw(t, "n"), rapid.String().Draw(t, "s")
		b, err := writable.AppendUTF8(writable.AppendText(writable.AppendVLong(nil, n), s), s)
		r := newReader(b)
		if actualN, text, old := r.VLong(), r.Text(), r.UTF8(); actualN != n || text != s || old != s {
			t.Fatalf("read %d, %q, %q: %v", actualN, text, old, errors.Join(err, r.Err()))
		}
	})
}

func TestUTF8WritesSurrogates(t *testing.T) {
	b, err := writable.AppendUTF8(nil, "aé😀")
	if actual := hex.EncodeToString(b); actual != "000961c3a9eda0bdedb880" || err != nil {
		t.Errorf("actual %s, %v", actual, err)
	}
	if _, err := writable.AppendUTF8(nil, strings.Repeat("a", writable.MaxUTF8Bytes+1)); err == nil {
		t.Error("a string that Java would truncate was accepted")
	}
}

func TestReaderStopsAtFirstError(t *testing.T) {
	for length, expected := range map[int64]error{
		-1: writable.ErrMalformed, 1 << 21: writable.ErrMalformed, 1 << 40: writable.ErrMalformed, 9: io.ErrUnexpectedEOF,
	} {
		r := newReader(append(writable.AppendVLong(nil, length), "abcd"...))
		if text, next := r.Text(), r.Byte(); text != "" || next != 0 || !errors.Is(r.Err(), expected) {
			t.Errorf("length %d: read %q, %d, %v", length, text, next, r.Err())
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("\x02\x01a\x00\x06\xed\xa0\xbd\xed\xb8\x80"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, total := newReader(data), 0
		r.ReadRepeated(r.VInt(), func() { total += len(r.Text()) + len(r.UTF8()) })
		if total > len(data) {
			t.Errorf("%d bytes of text from %d of input", total, len(data))
		}
	})
}
