package jar

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

type zipEntry struct {
	name, content string
	stored        bool
}

func buildZip(t testing.TB, entries ...zipEntry) []byte {
	return buildZipWith(t, func(*zip.Writer) {}, entries...)
}

func buildZipWith(t testing.TB, prepare func(*zip.Writer), entries ...zipEntry) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	prepare(w)
	for _, m := range entries {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		if m.stored {
			header.Method = zip.Store
		}
		content, err := w.CreateHeader(header)
		if err == nil {
			_, err = io.WriteString(content, m.content)
		}
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

// generateRandomEntries returns count incompressible entries of size bytes, determined by seed.
func generateRandomEntries(seed byte, count, size int) []zipEntry {
	random := rand.NewChaCha8([32]byte{seed})
	entries := make([]zipEntry, count)
	for i := range entries {
		content := make([]byte, size)
		_, _ = random.Read(content)
		entries[i] = zipEntry{name: fmt.Sprintf("a/C%d.class", i), content: string(content)}
	}
	return entries
}

func verifyBytes(ctx context.Context, b []byte) error {
	return Verify(ctx, "app.jar", bytes.NewReader(b), int64(len(b)))
}

func assertFault(t *testing.T, err error, code fault.Code, expectedText string) {
	t.Helper()
	if f := fault.As(err); f == nil || f.Code != code || !strings.HasPrefix(f.Message, "app.jar") || !strings.Contains(f.Error(), expectedText) {
		t.Fatalf("actual %v, expected a %s fault containing %q", err, code, expectedText)
	}
}

const launcherScript = "#!/bin/sh\nexec java -jar \"$0\"\n"

func TestVerifyAccepts(t *testing.T) {
	entries := append(generateRandomEntries(1, 5, 100_000), zipEntry{name: "dir/"}, zipEntry{name: "empty"}, zipEntry{"plain", "text", true})
	for name, jar := range map[string][]byte{
		"plain":           buildZip(t, entries...),
		"no entries":      buildZip(t),
		"script":          slices.Concat([]byte(launcherScript), buildZip(t, entries...)),
		"adjusted script": slices.Concat([]byte(launcherScript), buildZipWith(t, func(w *zip.Writer) { w.SetOffset(int64(len(launcherScript))) }, entries...)),
		"comment":         buildZipWith(t, func(w *zip.Writer) { _ = w.SetComment("PK\x05\x06 is what an end record starts with") }, entries...),
		"Zip64":           buildZip(t, slices.Repeat([]zipEntry{{name: "x", stored: true}}, 70_000)...),
	} {
		if err := verifyBytes(t.Context(), jar); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	inner := string(buildZip(t, generateRandomEntries(1, 3, 300)...))
	fat := buildZip(t, zipEntry{"lib/stored.jar", inner, true}, zipEntry{name: "lib/deflated.jar", content: inner}, generateRandomEntries(2, 1, 500)[0])
	for _, jar := range [][]byte{fat, slices.Concat([]byte(launcherScript), fat)} {
		for size := range len(jar) {
			assertFault(t, verifyBytes(t.Context(), jar[:size]), fault.BadJar, "cut short")
		}
	}
}

func TestASCIIModeIsReported(t *testing.T) {
	for count := 8; count < 16; count++ { // 10 and 13 entries put an LF and a CR in the end record
		jar := buildZip(t, append(generateRandomEntries(byte(count), count-1, 5000), zipEntry{"notes", "a\r\nb", true})...)
		for _, change := range [][2]string{{"\n", "\r\n"}, {"\r", ""}, {"\r\n", "\n"}} {
			corrupted := bytes.ReplaceAll(jar, []byte(change[0]), []byte(change[1]))
			assertFault(t, verifyBytes(t.Context(), corrupted), fault.BadJar, "ASCII mode; send the file again in binary mode")
		}
	}
	oneLineFeed := buildZip(t, zipEntry{"notes", "a\nb", true})
	assertFault(t, verifyBytes(t.Context(), bytes.Replace(oneLineFeed, []byte("a\n"), []byte("a\r\n"), 1)), fault.BadJar, "ASCII mode")
}

func TestCorruptionIsReported(t *testing.T) {
	older, newer := buildZip(t, generateRandomEntries(1, 40, 20_000)...), buildZip(t, generateRandomEntries(2, 40, 20_000)...)
	hole := slices.Clone(newer)
	clear(hole[700_000:704_096])
	for name, test := range map[string]struct {
		jar          []byte
		expectedText string
	}{
		"aborted overwrite": {slices.Concat(newer[:300_000], older[300_000:]), "fails its check"},
		"hole":              {hole, "fails its check"},
		"padding":           {slices.Concat(newer, make([]byte, 80)), "80 bytes follow its end"},
		"error page":        {[]byte("<html>404</html>"), "not in zip format"},
	} {
		t.Run(name, func(t *testing.T) {
			assertFault(t, verifyBytes(t.Context(), test.jar), fault.BadJar, test.expectedText)
		})
	}
}

func TestZipBombsAreRejected(t *testing.T) {
	buildWithDeclaredSize := func(size uint64) []byte {
		return buildZipWith(t, func(w *zip.Writer) {
			content, _ := w.CreateRaw(&zip.FileHeader{Name: "big", CompressedSize64: 4, UncompressedSize64: size})
			_, _ = io.WriteString(content, "four")
		})
	}
	assertFault(t, verifyBytes(t.Context(), buildWithDeclaredSize(MaxUnpackedBytes+1)), fault.LimitExceeded, "8 GiB")
	assertFault(t, verifyBytes(t.Context(), buildWithDeclaredSize(2)), fault.BadJar, "fails its check")

	// Two central directory records point to the data of one entry.
	jar := buildZip(t, generateRandomEntries(1, 1, 1000)...)
	directory, end := bytes.LastIndex(jar, []byte("PK\x01\x02")), len(jar)-22
	shared := slices.Concat(jar[:end], jar[directory:])
	record := shared[len(shared)-22:]
	record[8], record[10], record[12] = 2, 2, 2*record[12]
	assertFault(t, verifyBytes(t.Context(), shared), fault.BadJar, "overlap")
}

// failingReader returns EIO for reads of more than 100 bytes at offset 0.
type failingReader struct{ io.ReaderAt }

func (f failingReader) ReadAt(b []byte, at int64) (int, error) {
	if at == 0 && len(b) > 100 {
		return 0, syscall.EIO
	}
	return f.ReaderAt.ReadAt(b, at)
}

func TestReadErrorsAreNotFaults(t *testing.T) {
	jar := buildZip(t, generateRandomEntries(1, 10, 50_000)...)
	if err := Verify(t.Context(), "app.jar", failingReader{bytes.NewReader(jar)}, int64(len(jar))); !errors.Is(err, syscall.EIO) {
		t.Errorf("a failing disk returned %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := verifyBytes(ctx, jar); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled check returned %v", err)
	}
}

func FuzzVerify(f *testing.F) {
	f.Add(buildZip(f, zipEntry{name: "a", content: "aaaaaaaaaaaaaaaa"}, zipEntry{"b.jar", string(buildZip(f, zipEntry{name: "c"})), true}))
	f.Fuzz(func(t *testing.T, jar []byte) {
		if err := verifyBytes(t.Context(), jar); err != nil && fault.As(err) == nil {
			t.Errorf("not a fault: %v", err)
		}
	})
}
