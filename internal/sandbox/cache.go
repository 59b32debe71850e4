package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// computeFingerprint returns a short hash of inputs for a cache entry's name, so that different inputs get
// different entries.
func computeFingerprint(inputs ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, inputs...))
	return fmt.Sprintf("%x", sum[:4])
}

// buildOnce creates path unless it exists. build writes result, which is in tempDir and is then renamed to path
// atomically. Concurrent processes wait on a file lock.
func buildOnce(ctx context.Context, path string, build func(tempDir, result string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			break
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("lock %s: %w", path, err)
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait for another process to create %s: %w", path, ctx.Err())
		}
	}
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	tempDir := path + ".tmp"
	if err := errors.Join(os.RemoveAll(tempDir), os.Mkdir(tempDir, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	result := filepath.Join(tempDir, "result")
	if err := build(tempDir, result); err != nil {
		return err
	}
	return os.Rename(result, path)
}
