package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func computeDigest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// newCountingSource writes a file with content, and returns a Source that counts its Open calls.
func newCountingSource(t *testing.T, content string) (source Source, path string, openCount *int) {
	path, openCount = filepath.Join(t.TempDir(), "file"), new(int)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return Source{Stat: require.Value(safedir.StatPath(path))(t), Open: func() (*os.File, error) {
		*openCount++
		return os.Open(path)
	}}, path, openCount
}

func TestFileIsReadOnceUnlessFresh(t *testing.T) {
	for fresh, expected := range map[bool]int{false: 1, true: 3} {
		s := require.Value(Open(t.TempDir()))(t)
		source, _, openCount := newCountingSource(t, "jar")
		source.IsRecentlyModified = fresh
		digests := []string{require.Value(s.Copy(t.Context(), source))(t), require.Value(s.Copy(t.Context(), source))(t), require.Value(s.ComputeDigest(t.Context(), source))(t)}
		if *openCount != expected || strings.Join(digests, "") != strings.Repeat(computeDigest("jar"), 3) || s.GetTotalSize() != 3 {
			t.Errorf("fresh %t: %d opens gave %v and %d bytes", fresh, *openCount, digests, s.GetTotalSize())
		}
		if copied := require.Value(os.ReadFile(s.GetPath(digests[0])))(t); string(copied) != "jar" {
			t.Errorf("the copy holds %q", copied)
		}
	}
}

func TestChangedFileReturnsErrChanged(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	source, path, _ := newCountingSource(t, "half")
	require.NoError(t, os.WriteFile(path, []byte("half and more"), 0o644))
	_, copyErr := s.Copy(t.Context(), source)
	if _, err := s.ComputeDigest(t.Context(), source); !errors.Is(err, ErrChanged) || !errors.Is(copyErr, ErrChanged) {
		t.Errorf("actual %v and %v", copyErr, err)
	}
}

func TestFailedPutLeavesNoFile(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	_, err := s.Put(t.Context(), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if remaining := require.Value(os.ReadDir(s.dir))(t); !errors.Is(err, io.ErrUnexpectedEOF) || len(remaining) > 0 {
		t.Errorf("actual %v, and files %v remain", err, remaining)
	}
}

func TestCheckCachesFaultsButNotIOErrors(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	digest, jarFault := require.Value(s.Put(t.Context(), strings.NewReader("jar")))(t), fault.New(fault.BadJar, "a is truncated")
	for i, step := range []struct {
		name                  string
		checkResult, expected error
	}{
		{"a", io.ErrClosedPipe, io.ErrClosedPipe}, {"a", jarFault, jarFault}, {"a", nil, jarFault}, {"b", nil, nil}, {"c", jarFault, nil},
	} {
		if actual := s.Check(t.Context(), digest, step.name, func(*io.SectionReader) error { return step.checkResult }); !errors.Is(actual, step.expected) {
			t.Errorf("step %d: actual %v, expected %v", i, actual, step.expected)
		}
	}
}

func TestVerifyRejectsTruncatedCopy(t *testing.T) {
	earlier := require.Value(Open(t.TempDir()))(t)
	intact, truncated := require.Value(earlier.Put(t.Context(), strings.NewReader("whole")))(t), require.Value(earlier.Put(t.Context(), strings.NewReader("torn")))(t)
	require.NoError(t, os.Truncate(earlier.GetPath(truncated), 1))
	s := require.Value(Open(earlier.dir))(t)
	for digest, expected := range map[string]error{intact: nil, truncated: ErrChanged, computeDigest("absent"): fs.ErrNotExist} {
		if actual := s.Verify(t.Context(), digest); !errors.Is(actual, expected) {
			t.Errorf("actual %v, expected %v", actual, expected)
		}
	}
	if restored := require.Value(os.ReadFile(s.GetPath(require.Value(s.Put(t.Context(), strings.NewReader("torn")))(t))))(t); string(restored) != "torn" {
		t.Errorf("the new copy holds %q", restored)
	}
}

func TestDeleteUnused(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	source, _, _ := newCountingSource(t, "idle")
	require.Value(s.Copy(t.Context(), source))(t)
	for _, content := range []string{"needed", "used"} {
		require.Value(s.Put(t.Context(), strings.NewReader(content)))(t)
	}
	since := time.Now()
	require.Value(s.Put(t.Context(), strings.NewReader("used")))(t)
	require.NoError(t, s.DeleteUnused(map[string]bool{computeDigest("needed"): true}, since))
	if remaining := require.Value(os.ReadDir(s.dir))(t); len(remaining) != 2 || s.GetTotalSize() != int64(len("needed"+"used")) {
		t.Errorf("files %v remain, with a total size of %d", remaining, s.GetTotalSize())
	}
	if _, err := os.Stat(s.GetPath(require.Value(s.Copy(t.Context(), source))(t))); err != nil {
		t.Errorf("a deleted copy was not stored again: %v", err)
	}
}

// The content differs from the candidate copy at its start, at its end or not at all, and its length may differ from
// DedupKey.Size.
func TestPutDeduplicatedStoresExactContent(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	const chunk = len(buffer{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		size := []int{0, 1, chunk, 2*chunk + 1}[random.IntN(4)]
		content := make([]byte, max(size+[]int{0, 0, 0, -1, 1}[random.IntN(5)], 0))
		if index := []int{0, chunk - 1, chunk, len(content) - 1}[random.IntN(4)]; index >= 0 && index < len(content) {
			content[index] = byte(random.IntN(2))
		}
		wrap := []func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader}[random.IntN(2)]
		digest := require.Value(s.PutDeduplicated(t.Context(), wrap(bytes.NewReader(content)), DedupKey{Size: int64(size)}))(t)
		if digest != computeDigest(string(content)) || !bytes.Equal(require.Value(os.ReadFile(s.GetPath(digest)))(t), content) {
			t.Fatalf("%d bytes, with DedupKey.Size %d, were stored as %s", len(content), size, digest)
		}
	}
}

func TestDuplicateContentIsReadToEOFButNotWritten(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	key := DedupKey{Size: 3, CRC: 1}
	require.Value(s.PutDeduplicated(t.Context(), strings.NewReader("jar"), key))(t)
	require.Value(s.PutDeduplicated(t.Context(), strings.NewReader("war"), DedupKey{Size: 3, CRC: 2}))(t)
	oldTime := time.Unix(1, 0)
	require.NoError(t, os.Chtimes(s.dir, oldTime, oldTime))
	if digest := require.Value(s.PutDeduplicated(t.Context(), strings.NewReader("jar"), key))(t); digest != computeDigest("jar") || !require.Value(os.Stat(s.dir))(t).ModTime().Equal(oldTime) {
		t.Errorf("actual digest %s; expected that of jar and no new file", digest)
	}
	failingReader := io.MultiReader(strings.NewReader("jar"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := s.PutDeduplicated(t.Context(), failingReader, key); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("actual %v", err)
	}
}

func TestPutDeduplicatedRestoresDeletedCopy(t *testing.T) {
	s := require.Value(Open(t.TempDir()))(t)
	for _, content := range []string{"jar", "jar", "war"} {
		digest := require.Value(s.PutDeduplicated(t.Context(), strings.NewReader(content), DedupKey{Size: 3}))(t)
		if err := os.Remove(s.GetPath(digest)); err != nil || digest != computeDigest(content) {
			t.Errorf("%s was stored as %s: %v", content, digest, err)
		}
	}
}

func TestDeletedCopyIsStoredAgain(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"file deleted":      os.Remove,
		"file truncated":    func(path string) error { return os.Truncate(path, 0) },
		"directory deleted": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := require.Value(Open(t.TempDir()))(t)
			source, _, _ := newCountingSource(t, "jar")
			digest := require.Value(s.Copy(t.Context(), source))(t)
			require.NoError(t, damage(s.GetPath(digest)))
			if content := require.Value(os.ReadFile(s.GetPath(require.Value(s.Copy(t.Context(), source))(t))))(t); string(content) != "jar" || s.GetTotalSize() != 3 {
				t.Errorf("the copy holds %q and GetTotalSize is %d, expected jar and 3", content, s.GetTotalSize())
			}
			require.NoError(t, damage(s.GetPath(digest)))
			if err := s.Verify(t.Context(), digest); err == nil {
				t.Error("Verify accepted a damaged copy")
			}
			if err := s.DeleteUnused(nil, time.Now().Add(time.Hour)); err != nil || s.GetTotalSize() != 0 {
				t.Errorf("DeleteUnused returned %v with total size %d, expected nil and 0", err, s.GetTotalSize())
			}
		})
	}
}
