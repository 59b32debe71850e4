package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

type member struct {
	name, content string
	kind          fs.FileMode
}

var largeLimits = Limits{Files: 100, Bytes: 1 << 20}

func packZip(t testing.TB, members ...member) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		header.SetMode(m.kind | 0o644)
		content, err := w.CreateHeader(header)
		require.NoError(t, err)
		_, err = io.WriteString(content, m.content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

func packTar(t testing.TB, members ...member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	flags := map[fs.FileMode]byte{0: tar.TypeReg, fs.ModeDir: tar.TypeDir, fs.ModeSymlink: tar.TypeSymlink, fs.ModeNamedPipe: tar.TypeFifo, fs.ModeDevice: tar.TypeLink}
	for _, m := range members {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: m.name, Typeflag: flags[m.kind], Size: int64(len(m.content)), Format: tar.FormatGNU}))
		_, err := io.WriteString(w, m.content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return compress(t, b.Bytes())
}

func compress(t testing.TB, content []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(content)
	require.NoError(t, err, w.Close())
	return b.Bytes()
}

type packer func(testing.TB, ...member) []byte

func forEachFormat(t *testing.T, test func(t *testing.T, name string, pack packer)) {
	for name, pack := range map[string]packer{"a.JOB.Zip": packZip, "a.job.TAR.gz": packTar} {
		t.Run(name, func(t *testing.T) { test(t, name, pack) })
	}
}

func unpack(t *testing.T, name string, archive []byte, limits Limits) (map[string]string, error) {
	files := map[string]string{}
	return files, Unpack(t.Context(), name, testfiles.NewSectionReader(archive), limits, func(f File, r io.Reader) error {
		content, err := io.ReadAll(r)
		if files[f.Path] = string(content); err != nil {
			return fmt.Errorf("the cause is lost here: %s", err.Error())
		} else if f.Size != int64(len(content)) {
			t.Errorf("%s is said to have %d bytes, and has %d", f.Path, f.Size, len(content))
		}
		return nil
	})
}

func assertFault(t *testing.T, err error, code fault.Code, expectedText string) {
	t.Helper()
	if f := fault.As(err); f == nil || f.Code != code || f.Hint == "" || !strings.Contains(f.Error(), expectedText) {
		t.Fatalf("the error is %v, expected a %s fault that says %q", err, code, expectedText)
	}
}

func generateRandomText(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}

func TestPathsAreCleaned(t *testing.T) {
	forEachFormat(t, func(t *testing.T, name string, pack packer) {
		actual, err := unpack(t, name, pack(t,
			member{name: "./", kind: fs.ModeDir}, member{name: "./job.toml", content: "1"}, member{name: `lib\a.jar`, content: "2"},
			member{name: "lib//./作业.jar"}, member{name: "gr\x81n.txt", content: "3"}, member{name: "a..b"},
			member{name: "__MACOSX/lib/a.jar", content: "x"}, member{name: "lib/._a.jar", content: "x"},
		), Limits{Files: 5, Bytes: 5})
		expected := map[string]string{"job.toml": "1", "lib/a.jar": "2", "lib/作业.jar": "", "grün.txt": "3", "a..b": ""}
		if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func TestDirectoriesAtTheLimitsAreAccepted(t *testing.T) {
	forEachFormat(t, func(t *testing.T, name string, pack packer) {
		deepest := strings.Repeat("a/", 32)
		_, err := unpack(t, name, pack(t, member{name: deepest, kind: fs.ModeDir}, member{name: deepest + "file"}), Limits{Files: 32})
		require.NoError(t, err)
	})
}

func TestInvalidArchivesAreRejected(t *testing.T) {
	forEachFormat(t, func(t *testing.T, name string, pack packer) {
		for _, test := range []struct {
			members      []member
			code         fault.Code
			expectedText string
		}{
			{[]member{{name: "../a"}}, fault.Forbidden, "outside"},
			{[]member{{name: `a\..\..\b`}}, fault.Forbidden, "outside"},
			{[]member{{name: "/etc/a"}}, fault.Forbidden, "outside"},
			{[]member{{name: `C:\a`}}, fault.Forbidden, "outside"},
			{[]member{{name: "a\nb"}}, fault.Forbidden, "control character"},
			{[]member{{name: "a", kind: fs.ModeSymlink}}, fault.Forbidden, "link"},
			{[]member{{name: "a", kind: fs.ModeNamedPipe}}, fault.Forbidden, "special"},
			{[]member{{name: "a", kind: fs.ModeDevice}}, fault.Forbidden, "special"},
			{[]member{{name: "."}}, fault.BadArchive, "no name"},
			{[]member{{name: "a/b"}, {name: `./a\b`}}, fault.BadArchive, "twice"},
			{[]member{{name: "a"}, {name: "a/b/c"}}, fault.BadArchive, "directory"},
			{[]member{{name: "a/b/c"}, {name: "a"}}, fault.BadArchive, "directory"},
			{[]member{{name: strings.Repeat("a", MaxNameLen+1)}}, fault.LimitExceeded, "too long"},
			{[]member{{name: "a"}, {name: "b"}, {name: "c"}}, fault.LimitExceeded, "2 files"},
			{slices.Repeat([]member{{name: "a/", kind: fs.ModeDir}}, 20), fault.LimitExceeded, "2 files"},
			{[]member{{name: "a/b/c/file"}}, fault.LimitExceeded, "2 directories"},
			{[]member{{name: "a/", kind: fs.ModeDir}, {name: "b/", kind: fs.ModeDir}, {name: "c/file"}}, fault.LimitExceeded, "2 directories"},
			{[]member{{name: strings.Repeat("a/", 33) + "file"}}, fault.LimitExceeded, "32 directories deep"},
			{[]member{{name: strings.Repeat("a/", 33), kind: fs.ModeDir}}, fault.LimitExceeded, "32 directories deep"},
			{[]member{{name: "a", content: "12345"}, {name: "b", content: "123456"}}, fault.LimitExceeded, "10 bytes"},
		} {
			_, err := unpack(t, name, pack(t, test.members...), Limits{Files: 2, Bytes: 10})
			assertFault(t, err, test.code, test.expectedText)
		}
	})
}

func TestCorruptArchivesAreDiagnosed(t *testing.T) {
	forEachFormat(t, func(t *testing.T, name string, pack packer) {
		small := pack(t, member{name: "a", content: generateRandomText(700)}, member{name: "b", content: "b"})
		for size := range len(small) {
			_, err := unpack(t, name, small[:size], largeLimits)
			assertFault(t, err, fault.BadArchive, "cut short")
		}
		large := pack(t, member{name: "a", content: generateRandomText(50_000)})
		for _, change := range [][2]string{{"\n", "\r\n"}, {"\r", ""}} {
			_, err := unpack(t, name, bytes.ReplaceAll(large, []byte(change[0]), []byte(change[1])), largeLimits)
			assertFault(t, err, fault.BadArchive, "ASCII mode")
		}
		large[25_000]++
		ignore := func(File, io.Reader) error { return nil }
		assertFault(t, Unpack(t.Context(), name, testfiles.NewSectionReader(large), largeLimits, ignore), fault.BadArchive, "damaged")
		_, err := unpack(t, name, []byte("job = 'plain text'"), largeLimits)
		assertFault(t, err, fault.BadArchive, "format")
	})
}

func TestZipContentMustMatchItsDirectory(t *testing.T) {
	raw := func(header zip.FileHeader) []byte {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		header.Name, header.CompressedSize64 = "a", 4
		content, err := w.CreateRaw(&header)
		require.NoError(t, err)
		_, err = io.WriteString(content, "four")
		require.NoError(t, err, w.Close())
		return b.Bytes()
	}
	files, err := unpack(t, "a.zip", raw(zip.FileHeader{UncompressedSize64: 2}), largeLimits)
	if assertFault(t, err, fault.BadArchive, "fails its check"); len(files["a"]) > 2 {
		t.Errorf("%q was read, past the declared size", files["a"])
	}
	_, err = unpack(t, "a.zip", raw(zip.FileHeader{Flags: 1}), largeLimits)
	assertFault(t, err, fault.Forbidden, "password")
	_, err = unpack(t, "a.zip", raw(zip.FileHeader{Method: 14}), largeLimits)
	assertFault(t, err, fault.BadArchive, "Deflate")
}

func TestTarPaddingIsBounded(t *testing.T) {
	_, err := unpack(t, "a.tar.gz", compress(t, make([]byte, 2*maxTarOverhead)), largeLimits)
	assertFault(t, err, fault.BadArchive, "belong to no file")
}

func TestPaddingAfterGzipIsIgnored(t *testing.T) {
	padded := slices.Concat(packTar(t, member{name: "a", content: "a"}), make([]byte, 10_000))
	if files, err := unpack(t, "a.tar.gz", padded, largeLimits); err != nil || files["a"] != "a" {
		t.Errorf("%q, %v", files, err)
	}
}

func TestOtherErrorsPassUnchanged(t *testing.T) {
	forEachFormat(t, func(t *testing.T, name string, pack packer) {
		archive := pack(t, member{name: "a", content: "a"})
		full := fmt.Errorf("write: %w", io.ErrUnexpectedEOF)
		if err := Unpack(t.Context(), name, testfiles.NewSectionReader(archive), largeLimits, func(File, io.Reader) error { return full }); !errors.Is(err, full) {
			t.Errorf("visit's error became %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if err := Unpack(ctx, name, testfiles.NewSectionReader(archive), largeLimits, func(File, io.Reader) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelling gives %v", err)
		}
	})
}

func TestSystemTar(t *testing.T) {
	dir := t.TempDir()
	long := strings.Repeat("ü", 80) + ".jar"
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lib"), 0o755), os.WriteFile(filepath.Join(dir, "lib", long), []byte("jar"), 0o644))
	for _, format := range []string{"gnu", "posix"} {
		archive, err := exec.CommandContext(t.Context(), "tar", "--format", format, "-czf", "-", "-C", dir, ".").Output()
		require.NoError(t, err)
		if files, err := unpack(t, "a.tar.gz", archive, largeLimits); err != nil || !cmp.Equal(files, map[string]string{"lib/" + long: "jar"}) {
			t.Errorf("%s: %q, %v", format, files, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	members := []member{{name: "d/", kind: fs.ModeDir}, {name: "d/a", content: "aaaaaaaa"}, {name: `d\b`}}
	f.Add(packZip(f, members...))
	f.Add(packTar(f, members...))
	plain, err := gzip.NewReader(bytes.NewReader(packTar(f, members...)))
	require.NoError(f, err)
	tarball, err := io.ReadAll(plain)
	require.NoError(f, err)
	f.Add(tarball)
	f.Fuzz(func(t *testing.T, data []byte) {
		limits := Limits{Files: 3, Bytes: 100}
		for name, archive := range map[string][]byte{"a.zip": data, "a.tar.gz": data, "inner.tar.gz": compress(t, data)} {
			files, err := unpack(t, name, archive, limits)
			if err != nil && fault.As(err) == nil {
				t.Errorf("not a fault: %v", err)
			}
			total := 0
			for path, content := range files {
				if total += len(content); !fs.ValidPath(path) || path == "." || strings.Contains(path, `\`) {
					t.Errorf("unclean path %q", path)
				}
			}
			if len(files) > limits.Files || int64(total) > limits.Bytes {
				t.Errorf("%d files and %d bytes passed the limits", len(files), total)
			}
		}
	})
}
