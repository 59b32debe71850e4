package e2e_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// A daemon that copies or unpacks an oversized bundle exceeds one of these resource limits.
const (
	memoryLimit   = 400 << 20 // of writable mappings, thread stacks included
	fileSizeLimit = 64 << 20
)

func repeatWithIndex(count int, format string) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

// buildOversizedZip declares an entry that is larger than any bundle.
func buildOversizedZip(t testing.TB) string {
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	require.Value(writer.CreateRaw(&zip.FileHeader{Name: "zeros", Method: zip.Deflate, UncompressedSize64: collect.MaxBundleBytes + 1}))(t)
	require.NoError(t, writer.Close())
	return buffer.String()
}

func buildOversizedTar(t testing.TB) string {
	var buffer bytes.Buffer
	gzipWriter := gzip.NewWriter(&buffer)
	require.NoError(t, tar.NewWriter(gzipWriter).WriteHeader(&tar.Header{Name: "zeros", Size: collect.MaxBundleBytes + 1}))
	require.NoError(t, gzipWriter.Close())
	return buffer.String()
}

func TestLimits(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		for resource, limit := range map[int]uint64{unix.RLIMIT_DATA: memoryLimit, unix.RLIMIT_FSIZE: fileSizeLimit} {
			require.NoError(t, unix.Prlimit(s.daemon.Process.Pid, resource, &unix.Rlimit{Cur: limit, Max: limit}, nil))
		}
		s.writeHDFSFile("in", strings.Repeat("\n", split.MaxSplits+10))
		const job = tokenizerKeys + "output = 'out/${jobdrop.name}'\n"
		const validDescriptor = job + "input = 'in'\n"
		sendWithJar := func(name, descriptor string) {
			s.writeDropFile(name+".job.zip", buildZip(t, files{"job.toml": descriptor, "app.jar": s.readExamplesJar()}))
		}
		sendSparseFile := func(name string, size int64) {
			s.writeDropFile(".sparse", "")
			require.NoError(t, os.Truncate(s.getDropPath(".sparse"), size))
			require.NoError(t, os.Rename(s.getDropPath(".sparse"), s.getDropPath(name)))
		}
		excessFiles := files{"job.toml": validDescriptor}
		for i := range collect.MaxBundleFiles + 1 {
			excessFiles[fmt.Sprint(i)] = ""
		}

		sendSparseFile("descriptor.job.toml", 1<<40)
		sendWithJar("packed-descriptor", strings.Repeat("#", bundle.MaxDescriptorBytes+1))
		sendWithJar("properties", validDescriptor+"[conf]\n"+repeatWithIndex(bundle.MaxProperties+1, "'a.%d' = 1\n"))
		sendWithJar("list", job+"input = '"+repeatWithIndex(bundle.MaxListItems, "%d,")+"in'\n")
		sendWithJar("expansion", job+"input = '${a.3}'\n'a.1' = '"+strings.Repeat("x", 100_000)+"'\n'a.2' = '${a.1}${a.1}${a.1}${a.1}'\n'a.3' = '${a.2}${a.2}${a.2}'\n")
		sendWithJar("glob", job+"input = '"+strings.Repeat("{a/,b/}", 40)+"c'\n")
		sendWithJar("long-glob", job+"input = '"+strings.Repeat("?", hpath.MaxPatternBytes+1)+"'\n")
		sendWithJar("splits", validDescriptor+"'mapred.max.split.size' = 1\n")
		sendSparseFile("large.jar", collect.MaxBundleBytes+1)
		sendSparseFile("large-archive.job.zip", collect.MaxBundleBytes+1)
		s.sendFiles(files{
			"large.job.toml": validDescriptor, "zip-bomb.job.zip": buildOversizedZip(t), "tar-bomb.job.tar.gz": buildOversizedTar(t),
			"jar-bomb.jar": buildOversizedZip(t), "jar-bomb.job.toml": validDescriptor, "packed-files.job.zip": buildZip(t, excessFiles),
			"deep/" + strings.Repeat("a/", safedir.MaxDepth) + "b": "", "deep/job.toml": validDescriptor,
		})
		for name, content := range excessFiles {
			s.writeDropFile(".files/"+name, content)
		}
		require.NoError(t, os.Rename(s.getDropPath(".files"), s.getDropPath("files")))

		for _, name := range strings.Fields(`descriptor packed-descriptor properties list glob long-glob splits
			large large-archive zip-bomb tar-bomb jar-bomb packed-files deep files`) {
			s.waitForError(name, bundle.Rejected, fault.LimitExceeded)
		}
		s.waitForError("expansion", bundle.Rejected, fault.BadDescriptor, "1 MiB")
		s.waitForCleanup()
		s.stopDaemon()
	})
}
