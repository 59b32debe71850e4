package launcher

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

var update = flag.Bool("update", false, "rebuild launcher.jar")

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func readFiles(t *testing.T, tree fs.FS) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range require.Value(fs.Glob(tree, "jobdrop/*"))(t) {
		files[name] = require.Value(fs.ReadFile(tree, name))(t)
	}
	return files
}

func readEmbeddedFiles(t *testing.T) map[string][]byte {
	return readFiles(t, require.Value(zip.NewReader(bytes.NewReader(Jar), int64(len(Jar))))(t))
}

func TestJarContainsItsSource(t *testing.T) {
	sources := readEmbeddedFiles(t)
	maps.DeleteFunc(sources, func(name string, _ []byte) bool { return strings.HasSuffix(name, ".class") })
	if !maps.EqualFunc(sources, readFiles(t, os.DirFS("java")), bytes.Equal) {
		t.Error("java/ has changed since launcher.jar was built: run go generate")
	}
}

func TestJarIsCompiledFromItsSource(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Maven")
	}
	output := t.TempDir()
	require.Value(sandbox.RunCommand(exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "-Doutput.directory="+output,
		"compiler:compile", "animal-sniffer:check")))(t)
	classes := filepath.Join(output, "classes")
	expected := readFiles(t, os.DirFS(classes))
	maps.Copy(expected, readFiles(t, os.DirFS("java")))

	if *update {
		require.NoError(t, os.WriteFile("launcher.jar", testfiles.BuildZip(t, expected), 0o644))
	} else if !maps.EqualFunc(readEmbeddedFiles(t), expected, bytes.Equal) {
		t.Error("launcher.jar is not what java/ compiles to: run go generate")
	}
}

func TestJarIsJava7Bytecode(t *testing.T) {
	const java7MajorVersion = 51
	for name, content := range readEmbeddedFiles(t) {
		if version := binary.BigEndian.Uint16(content[6:]); strings.HasSuffix(name, ".class") && version != java7MajorVersion {
			t.Errorf("%s has major version %d, expected %d", name, version, java7MajorVersion)
		}
	}
}
