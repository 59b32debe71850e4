package hadoop

import (
	"context"
	"errors"
	"io"
)

// ErrTooLarge means that a file exceeds the limit passed to ReadAll or ReadFile.
var ErrTooLarge = errors.New("the file is too large")

// ReadAll reads a file of up to limit bytes, and closes it.
func ReadAll(file io.ReadCloser, limit int) ([]byte, error) {
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, ErrTooLarge
	}
	return content, err
}

// ReadFile opens path and calls ReadAll.
func ReadFile(ctx context.Context, fsys FileSystem, path string, limit int) ([]byte, error) {
	file, err := fsys.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return ReadAll(file, limit)
}
