package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/output"
)

// computeResultFingerprint hashes the relative path, size and mtime of each file at or below root.
func computeResultFingerprint(dir *safedir.Dir, root string) (string, error) {
	var lines []string
	err := dir.Walk(root, func(entry safedir.Entry) error {
		if !entry.IsDir() {
			lines = append(lines, fmt.Sprintf("%q %d %d", strings.TrimPrefix(entry.Path, root), entry.Size, entry.Mtime))
		} else if strings.Count(entry.Path, "/") >= safedir.MaxDepth {
			return fs.SkipDir // Walk would return an error at every retry
		}
		return nil
	})
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, "\n")))), err
}

// copyResult copies the file or directory source to target, atomically and with its fingerprint.
func copyResult(ctx context.Context, dir *safedir.Dir, source, target string) error {
	expected, err := computeResultFingerprint(dir, source)
	if err != nil {
		return err
	}
	temp := safedir.NewTempName()
	defer dir.RemoveAll(temp) //nolint:errcheck // garbage collection removes what is left
	err = dir.Walk(source, func(entry safedir.Entry) error {
		path := temp + strings.TrimPrefix(entry.Path, source)
		if entry.IsDir() {
			return dir.Mkdir(path)
		}
		return errors.Join(ctx.Err(), copyFile(dir, entry, path))
	})
	if err != nil {
		return err
	}
	if actual, err := computeResultFingerprint(dir, temp); err != nil {
		return err
	} else if actual != expected {
		return fmt.Errorf("the result %s changed while it was copied to %s", source, target)
	}
	return dir.Rename(temp, target, safedir.Volatile)
}

func copyFile(dir *safedir.Dir, source safedir.Entry, target string) error {
	from, err := dir.OpenFile(source.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	return output.CreateFile(dir, target, func(to *os.File) error {
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
		mtime := unix.NsecToTimespec(source.Mtime)
		return unix.UtimesNano(fmt.Sprintf("/proc/self/fd/%d", to.Fd()), []unix.Timespec{mtime, mtime})
	})
}
