// Package fault defines the user-facing error: a stable code, a message and a hint. A fault is not retryable.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// Error is a fault in the form that a receipt shows.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// New returns a fault with code. The message should name the file and the key that caused it.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy of e with a hint that says how to fix it.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{Code: e.Code, Message: e.Message, Hint: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "; " + e.Hint
}

// As returns the fault in err's chain, or nil.
func As(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

// DescribeCause returns the text of err without an absolute local path, which means nothing to a sender.
func DescribeCause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && path.IsAbs(pathErr.Path) {
		return pathErr.Err.Error()
	}
	return err.Error()
}
