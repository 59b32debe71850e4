package pipeline_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/preview"
)

// checkBundle writes files as the directory bundle wc outside the drop, calls preview.Check on
// relativePath, and requires that the cluster is unchanged.
func (f *lifecycleFixture) checkBundle(relativePath string, files fileTree) (*preview.Preview, error) {
	f.t.Helper()
	for name, content := range files {
		f.writeLocalFile(filepath.Join(f.rootDir, "wc", name), content)
	}
	before := f.cluster.ReadTree("/")
	actual, err := preview.Check(f.t.Context(), f.drop, f.stateDir, filepath.Join(f.rootDir, relativePath))
	f.assertEqual("HDFS after Check", f.cluster.ReadTree("/"), before)
	f.assertEqual("job count after Check", len(f.cluster.ListJobs()), 0)
	return actual, err
}

func TestLifecycleCheck(t *testing.T) {
	cases := lifecycleCases{
		"classes": func(f *lifecycleFixture) {
			f.drop.Conf.Set("db.password", "correct-horse")
			actual := require.Value(f.checkBundle("wc", buildClassesBundle().mergeFiles(fileTree{"lib/util.jar": libraryJarContent})))(f.t)
			f.assertEqual("name, cluster and user", []string{actual.Name, actual.Cluster, actual.User}, []string{"wc", "main", lifecycleUser})
			f.assertEqual("kind", actual.Kind, "classes")
			f.assertEqual("inputs", actual.Inputs, []string{fake.URI + inputDirectory})
			f.assertEqual("output", actual.Output, fake.URI+outputDirectory)
			f.assertEqual("split count", len(actual.Splits), 2)
			f.assertEqual("library count", len(actual.Tmpjars), 1)
			f.assertEqual("mapper", actual.Conf["mapreduce.job.map.class"], "app.Upper")
			f.assertEqual("secret in the preview", strings.Contains(actual.Conf["db.password"], "correct-horse"), false)
		},
		"cluster is down": func(f *lifecycleFixture) {
			f.cluster.Inject(fake.Fault{Method: "Stat", Err: fake.ErrConnectionRefused})
			_, err := f.checkBundle("wc", buildClassesBundle())
			f.assertEqual("error is ErrUnavailable", errors.Is(err, hadoop.ErrUnavailable), true)
		},
	}
	for name, test := range map[string]struct {
		files    fileTree
		kind     string
		notePart string
	}{
		"driver":                {buildDriverBundle(), "driver", "driver"},
		"splits in the cluster": {buildSplitterBundle(), "classes", "getSplits"},
		"streaming with data": {
			buildStreamingBundle().mergeFiles(fileTree{"c.txt": "gamma\n", "job.toml": buildDescriptor(`map_command = "upper.sh"`, `input = "./c.txt"`, outputSetting)}),
			"streaming", "wc.ready",
		},
	} {
		cases[name] = func(f *lifecycleFixture) {
			actual := require.Value(f.checkBundle("wc/job.toml", test.files))(f.t)
			f.assertEqual("kind", actual.Kind, test.kind)
			f.assertEqual("split count", len(actual.Splits), 0)
			f.assertContains("notes", strings.Join(actual.Notes, "\n"), test.notePart)
		}
	}
	for code, files := range map[fault.Code]fileTree{
		fault.InputNotFound:   buildMapperBundle(`input = "/absent"`, outputSetting),
		fault.OutputExists:    buildMapperBundle(inputSetting, `output = "in"`),
		fault.MisnamedBundle:  {"app.jar": applicationJarContent},
		fault.AmbiguousBundle: buildClassesBundle().mergeFiles(fileTree{"job.properties": "mapper=app.Upper\n"}),
	} {
		cases[string(code)] = func(f *lifecycleFixture) {
			if _, err := f.checkBundle("wc", files); fault.As(err) == nil || fault.As(err).Code != code {
				f.t.Errorf("Check returned %v, expected code %s", err, code)
			}
		}
	}
	runLifecycleCases(t, cases)
}
