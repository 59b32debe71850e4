// Package testfiles builds file content and local files for tests.
package testfiles

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
)

// GenerateBytes returns size pseudorandom bytes. The result depends only on size.
func GenerateBytes(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // cannot fail
	return content
}

// NewSectionReader returns a reader of all of content.
func NewSectionReader(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

// BuildZip returns a zip file with a compressed entry for each of files, sorted by name.
func BuildZip[T string | []byte](t testing.TB, files map[string]T) T {
	t.Helper()
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry := require.Value(archive.Create(name))(t)
		require.Value(entry.Write([]byte(files[name])))(t)
	}
	require.NoError(t, archive.Close())
	return T(buffer.Bytes())
}

// Write writes content to path, creating missing parent directories, and returns path.
func Write[T string | []byte](t testing.TB, path string, content T) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	return path
}
