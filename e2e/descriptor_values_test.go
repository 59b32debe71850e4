package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func TestTaskSeesValuesAsWritten(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t), `conf = { "drop.version" = 3.10 }`)
	expected := s.writeProbeQueries(
		[2]string{"conf drop.version", "3.10"}, [2]string{"conf my.values", "007,1e3,0x10,1_000,2027-01-02 03:04:05.50"},
		[2]string{"conf my.partition", "2025/03/04"}, [2]string{"conf allow_empty_input", "mine"},
	)
	s.startDaemon().writeDropFile("values.job.zip", buildZip(t, files{"app.jar": s.buildJobsJar(), "job.toml": `mapper = 'jobs.Maps$Probe'
reducers = 0
input = 'queries'
fetch_output = true
id = 2027.10
jobdrop.date = 2025-03-04
[conf]
my.values = [007, 1e3, 0x10, 1_000, 2027-01-02 03:04:05.50]
my.partition = '${jobdrop.year}/${jobdrop.month}/${jobdrop.day}'
allow_empty_input = 'mine'
`}))
	if receipt := s.waitForSuccess("values"); receipt.ID != "2027.10" {
		t.Errorf("id = %s", receipt.ID)
	}
	if actual := s.readDropFile("values.output/part-m-00000"); actual != expected {
		t.Errorf("the task saw\n%s\nexpected\n%s", actual, expected)
	}
	for name, expectedMode := range map[string]fs.FileMode{"values.output": 0o700, "values.output/part-m-00000": 0o600} {
		if mode := require.Value(os.Stat(s.getDropPath(name)))(t).Mode().Perm(); mode != expectedMode {
			t.Errorf("mode of %s = %o, expected %o", name, mode, expectedMode)
		}
	}
}

func TestAmbiguousPropertiesAreRejected(t *testing.T) {
	t.Parallel()
	s := newOfflineService(t).startDaemon()
	lines := []string{`output=\reports\w`, "mapred.output.compress=true # gzip", "-Dk=v", "export k=v"}
	for i, line := range lines {
		s.writeDropFile(fmt.Sprint(i, ".job.zip"), buildZip(t, files{"job.properties": "input=/in\n" + line + "\n"}))
	}
	for i := range lines {
		s.waitForError(fmt.Sprint(i), bundle.Rejected, fault.BadDescriptor, "job.properties, line 2", "write ")
	}
}

func TestArchivesHaveTheDirectoryLimits(t *testing.T) {
	t.Parallel()
	s := newOfflineService(t).startDaemon()
	wide := files{"job.toml": invalidDescriptor}
	for i := range collect.MaxBundleFiles + 1 {
		wide[fmt.Sprint(i, "/")] = ""
	}
	s.writeDropFile("wide.job.zip", buildZip(t, wide))
	s.writeDropFile("deep.job.zip", buildZip(t, files{"job.toml": invalidDescriptor, strings.Repeat("a/", safedir.MaxDepth+1) + "file": ""}))
	s.waitForError("wide", bundle.Rejected, fault.LimitExceeded, "20000 directories")
	s.waitForError("deep", bundle.Rejected, fault.LimitExceeded, "32 directories deep")
}

func TestSubmitChoosesJarsAsForLooseFiles(t *testing.T) {
	t.Parallel()
	libraries, sourceDir := t.TempDir(), t.TempDir()
	s := newTestService(t, getDefaultCluster(t), fmt.Sprintf("libraries = [%q]", libraries))
	writeFile(t, filepath.Join(libraries, "greeter.jar"), s.buildGreeterJar(), 0o644)
	outdatedJar := buildZip(t, files{"library/Greeter.class": "outdated"})
	for name, content := range (files{
		"mine.job.toml": probeJobKeys + "classes = ['library.Greeter', 'util.Helper']\n", "mine.jar": s.buildJobsJar(),
		"other.job.toml": probeJobKeys, "other.jar": buildZip(t, files{"library/Greeter.class": "other", "util/Helper.class": "other"}),
		"outdated.jar": outdatedJar, "lib/helper.jar": buildZip(t, files{"util/Helper.class": "helper"}),
	}) {
		writeFile(t, filepath.Join(sourceDir, name), content, 0o644)
	}
	expected := s.writeProbeQueries([2]string{"class library.Greeter$Nested", "hello from the library"})
	s.startDaemon()
	s.runCommand(0, "submit", "--drop", s.dropDir, filepath.Join(sourceDir, "mine.job.toml"))
	receipt := s.waitForSuccess("mine")
	if jars := listLibraryNames(receipt, false); !slices.Equal(jars, []string{"greeter.jar", "lib/helper.jar"}) {
		t.Errorf("tmpjars = %q", jars)
	}
	if actual := s.readDropFile("mine.output.txt"); actual != expected {
		t.Errorf("the task saw %q, expected %q", actual, expected)
	}
}
