package zipfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// FormatError describes a corrupt or unsupported file. Its text completes a
// sentence that starts with the file's name.
type FormatError struct{ description, hint string }

func (d *FormatError) Error() string { return d.description }

// The common causes of corruption in uploads.
var (
	ErrTruncated = &FormatError{"looks cut short", "finish the upload, or send the file again"}
	ErrASCIIMode = &FormatError{"looks corrupted by FTP's ASCII mode", "send the file again in binary mode"}
)

// NewCorruptError returns a FormatError of unknown cause.
func NewCorruptError(format string, args ...any) *FormatError {
	return &FormatError{"is damaged: " + fmt.Sprintf(format, args...), "send the entire file again (over FTP, in binary mode)"}
}

// NewFormatError returns a FormatError for a complete file in an unsupported format.
func NewFormatError(description, hint string) *FormatError { return &FormatError{description, hint} }

// ConvertToFault converts a *FormatError to a *fault.Error about the file name. It returns other errors unchanged.
func ConvertToFault(err error, code fault.Code, name string) error {
	if formatErr, ok := errors.AsType[*FormatError](err); ok {
		return fault.New(code, "%s %s", name, formatErr.description).WithHint("%s", formatErr.hint)
	}
	return err
}

// HasConvertedLineEnds reports whether a compressed file was transferred in text mode.
// Unmodified compressed data has about as many CRs as LFs, and few CRLF pairs.
func HasConvertedLineEnds(r io.ReaderAt) bool {
	sample := make([]byte, 256<<10)
	n, _ := r.ReadAt(sample, 0) // a short read is a sufficient sample
	count := func(s string) int { return bytes.Count(sample[:n], []byte(s)) }
	lineFeedCount := count("\n")
	return lineFeedCount >= 4 && count("\r\n") == lineFeedCount || lineFeedCount >= 16 && count("\r") == 0
}
