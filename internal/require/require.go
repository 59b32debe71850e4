// Package require stops a test when a step that it depends on returns an error.
package require

import (
	"errors"
	"testing"
)

// NoError fails t immediately if any of errs is not nil.
func NoError(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Value returns a function that fails its test if err is not nil, and otherwise returns value.
// The test is a separate argument list because Go allows no other argument beside a
// multi-valued call:
//
//	data := require.Value(os.ReadFile(name))(t)
func Value[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}
