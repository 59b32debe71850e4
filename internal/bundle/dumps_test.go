package bundle_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// dumpedJob is the hand-written descriptor for the job of testdata/Dumps.java.
const dumpedJob = `
name = "dumped"
input = ["%[1]s/in/a,b"]
output = "%[1]s/out"
reducers = 2
tmpjars = ["%[2]s", "hdfs:%[1]s/lib.jar"]
tmpfiles = "hdfs:%[1]s/dict#words"

[conf]
mapreduce.map.class = "org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper"
mapred.mapper.new-api = true
mapred.reducer.new-api = true
mapred.child.java.opts = "-Xmx99m"
dfs.replication = 2
my.text = '<词 & "x">'
`

func loadClusterOptions(t *testing.T, c *sandbox.Cluster) bundle.ResolveOptions {
	t.Helper()
	site, err := conf.LoadDir(c.ConfDir)
	if err != nil {
		t.Fatal(err)
	}
	s := newOptions()
	s.Site, s.User = site, c.User
	s.OwnsFS = func(authority string) bool { return "hdfs://"+authority == c.FS }
	return s
}

func TestHadoopsOwnXMLGivesTheCleanJob(t *testing.T) {
	kinds := []sandbox.Kind{sandbox.JobTracker, sandbox.YARN}
	for i, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			c := sandboxtest.GetSharedCluster(t, kind)
			dir, base := t.TempDir(), "/tmp/dumps-"+rand.Text()
			sandboxtest.RunJava(t, c, sandboxtest.CompileJava(t, c, "testdata/Dumps.java"), "Dumps", dir, base, c.ExamplesJar, c.FS, c.Scheduler)
			dump := func(name string) string {
				data, err := os.ReadFile(filepath.Join(dir, name))
				if err != nil {
					t.Fatal(err)
				}
				return string(data)
			}
			check := func(s bundle.ResolveOptions, name, text string) {
				expected := resolveValidJob(t, s, "job.toml", fmt.Sprintf(dumpedJob, base, c.ExamplesJar))
				if diff := diffJobs(expected, resolveValidJob(t, s, name, text)); diff != "" {
					t.Errorf("%s: %s", name, diff)
				}
			}

			sourceOptions := loadClusterOptions(t, c)
			for _, name := range []string{"submitted.xml", "history.xml", "defaults.xml", "pointed.xml"} {
				check(sourceOptions, name, dump(name))
			}

			other := sandboxtest.GetSharedCluster(t, kinds[1-i])
			targetOptions := loadClusterOptions(t, other)
			check(targetOptions, "defaults.xml", dump("defaults.xml"))
			repoint := strings.NewReplacer(c.FS, other.FS, c.Scheduler, other.Scheduler)
			check(targetOptions, "pointed.xml", repoint.Replace(dump("pointed.xml")))
			_, err := resolveText(targetOptions, "submitted.xml", dump("submitted.xml"))
			assertFault(t, err, fault.Forbidden, "not this drop's")

			// Only the tuning properties of the first cluster's site files are carried over.
			for _, name := range []string{"submitted.xml", "history.xml"} {
				expected := resolveValidJob(t, targetOptions, "job.toml", fmt.Sprintf(dumpedJob, base, c.ExamplesJar))
				actual := resolveValidJob(t, targetOptions, name, repoint.Replace(dump(name)))
				for key, value := range actual.Conf.All() {
					if strings.HasPrefix(key, "mapreduce.") && !strings.Contains(value, "/") && !strings.Contains(value, ":") && sourceOptions.Site.Get(key) == value {
						expected.Conf.Set(key, value)
					}
				}
				if diff := diffJobs(expected, actual); diff != "" {
					t.Errorf("%s on the other generation: %s", name, diff)
				}
			}
		})
	}
}
