package sandboxtest

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// RunHadoop runs Hadoop's own client and returns its standard output.
func RunHadoop(t testing.TB, c *sandbox.Cluster, args ...string) string {
	t.Helper()
	return runCommand(t, c.NewHadoopCommand(t.Context(), args...))
}

// CompileJava compiles the Java files that match patterns against the cluster's Hadoop, and returns the class
// directory, which is removed when the test ends.
func CompileJava(t testing.TB, c *sandbox.Cluster, patterns ...string) string {
	t.Helper()
	var sources []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if len(matches) == 0 {
			t.Fatalf("no Java source matches %s: %v", pattern, err)
		}
		sources = append(sources, matches...)
	}
	classes := t.TempDir()
	require.NoError(t, c.CompileJava(t.Context(), classes, sources...))
	return classes
}

// BuildJar packs a directory, such as CompileJava's, and returns the jar's path.
func BuildJar(t testing.TB, dir string) string {
	t.Helper()
	file := require.Value(os.Create(filepath.Join(t.TempDir(), "classes.jar")))(t)
	jar := zip.NewWriter(file)
	require.NoError(t, errors.Join(jar.AddFS(os.DirFS(dir)), jar.Close(), file.Close()))
	return file.Name()
}

// RunJava runs class with Hadoop's jars, the cluster's site files and classpath on its classpath, and returns its
// standard output. To supply standard input, use [sandbox.Cluster.NewJavaCommand].
func RunJava(t testing.TB, c *sandbox.Cluster, classpath, class string, args ...string) string {
	t.Helper()
	return runCommand(t, c.NewJavaCommand(t.Context(), classpath, class, args...))
}

func runCommand(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	stdout := require.Value(sandbox.RunCommand(cmd))(t)
	return stdout
}
