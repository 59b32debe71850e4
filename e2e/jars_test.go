package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// wordCountKeys is a descriptor without input and output for Hadoop's examples jar.
const wordCountKeys = `mapper = "org.apache.hadoop.examples.WordCount$TokenizerMapper"
reducer = "org.apache.hadoop.examples.WordCount$IntSumReducer"
`

func (s *testService) readExamplesJar() string {
	s.t.Helper()
	return readFile(s.t, s.cluster.ExamplesJar)
}

// compileTestClasses compiles testdata once for each Hadoop release, and returns the class directory.
func compileTestClasses(t testing.TB, c *sandbox.Cluster) string {
	t.Helper()
	return buildOnce("classes for "+c.Version, func() string {
		dir := require.Value(os.MkdirTemp(buildDir, "classes-"))(t) //nolint:usetesting // later tests use it too
		require.NoError(t, c.CompileJava(t.Context(), dir, require.Value(filepath.Glob("testdata/*/*.java"))(t)...))
		return dir
	})
}

// readClassFiles returns the class files of one package of testdata.
func (s *testService) readClassFiles(pkg string) files {
	s.t.Helper()
	dir, all := os.DirFS(compileTestClasses(s.t, s.cluster)), files{}
	for _, name := range require.Value(fs.Glob(dir, strings.ReplaceAll(pkg, ".", "/")+"/*.class"))(s.t) {
		all[name] = string(require.Value(fs.ReadFile(dir, name))(s.t))
	}
	return all
}

// buildJobsJar returns a jar of testdata/jobs.
func (s *testService) buildJobsJar() string { return buildZip(s.t, s.readClassFiles("jobs")) }

// buildGreeterJar returns a jar of testdata/library.
func (s *testService) buildGreeterJar() string { return buildZip(s.t, s.readClassFiles("library")) }

func buildLetterJar(t *testing.T, letter string) string {
	return buildZip(t, files{"letter.txt": letter})
}

// buildJobArchive returns an archive bundle of descriptor and, as app.jar, testdata/jobs.
func (s *testService) buildJobArchive(descriptor string) string {
	return buildZip(s.t, files{"job.toml": descriptor, "app.jar": s.buildJobsJar()})
}
