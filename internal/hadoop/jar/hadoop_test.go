package jar

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// listRealJars returns the jars of a Hadoop distribution, including its third-party libraries.
func listRealJars(t testing.TB, kind sandbox.Kind) []string {
	c := sandboxtest.GetSharedCluster(t, kind)
	jars := []string{c.ExamplesJar, c.StreamingJar}
	for _, entry := range filepath.SplitList(c.Classpath) {
		if strings.HasSuffix(entry, "*") {
			found, _ := filepath.Glob(entry + ".jar")
			jars = append(jars, found...)
		}
	}
	return jars
}

func TestRealJars(t *testing.T) {
	// Server-side helper jars match neither pattern, because a job has no reason to include them.
	hadoopPattern := regexp.MustCompile(`^hadoop-(core|common|auth|annotations|hdfs|hdfs-client|mapreduce-client-(core|common|app|jobclient|shuffle|hs)|yarn-(api|client|common))-\d`)
	otherPattern := regexp.MustCompile(`^[^h]|^h[^a]|streaming|examples`)
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		jars := listRealJars(t, kind)
		if len(jars) < 10 {
			t.Fatalf("%s has only %q", kind, jars)
		}
		for _, path := range jars {
			content := require.Value(os.ReadFile(path))(t)
			name := filepath.Base(path)
			if err := Verify(t.Context(), name, bytes.NewReader(content), int64(len(content))); err != nil {
				t.Error(err)
			}
			if actual := openJar(t, File{name, path}).IsHadoop(); actual && otherPattern.MatchString(name) || !actual && hadoopPattern.MatchString(name) {
				t.Errorf("%s: IsHadoop is %v", name, actual)
			}
		}
		if main := openJar(t, File{"examples.jar", jars[0]}).ReadMainClass(); main != "org.apache.hadoop.examples.ExampleDriver" {
			t.Errorf("%s: the examples' main class is %q", kind, main)
		}
	}
}

func BenchmarkVerifyRealJars(b *testing.B) {
	var files []*os.File
	var sizes []int64
	var total int64
	for _, path := range listRealJars(b, sandbox.JobTracker) {
		file := require.Value(os.Open(path))(b)
		defer file.Close()
		info := require.Value(file.Stat())(b)
		files, sizes, total = append(files, file), append(sizes, info.Size()), total+info.Size()
	}
	b.SetBytes(total)
	for b.Loop() {
		for i, file := range files {
			require.NoError(b, Verify(b.Context(), file.Name(), file, sizes[i]))
		}
	}
}
