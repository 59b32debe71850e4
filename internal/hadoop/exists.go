package hadoop

import (
	"context"
	"errors"
	"io/fs"
)

// PathExists reports whether path exists. A missing path is not an error.
func PathExists(ctx context.Context, fsys FileSystem, path string) (bool, error) {
	_, err := fsys.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
