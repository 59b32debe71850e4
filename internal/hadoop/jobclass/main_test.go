package jobclass

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func newEmptyClasspath() *jar.Classpath { return jar.NewClasspath(jar.File{}) }

func openClasspath(t testing.TB, job string, libraries ...jar.File) *jar.Classpath {
	path := jar.NewClasspath(jar.File{Name: "job.jar", Path: job}, libraries...)
	t.Cleanup(func() { path.Close() })
	return path
}

// expandPackage replaces each ~ in s with Hadoop's package prefix.
func expandPackage(s string) string { return strings.ReplaceAll(s, "~", hadoopPackage) }

// parseJob builds a job from "key=value" words, whose keys are short keys or properties.
func parseJob(words string) (*conf.Conf, Roles) {
	var roles Roles
	short := map[string]*string{
		"mapper": &roles.Mapper, "combiner": &roles.Combiner, "reducer": &roles.Reducer,
		"partitioner": &roles.Partitioner, "input_format": &roles.InputFormat, "output_format": &roles.OutputFormat,
	}
	aliases := map[string]string{"reducers": reducersKey}
	for _, s := range append(mapOutput[:], jobOutput[:]...) {
		aliases[s.shortKey] = s.key
	}
	job := conf.New()
	for word := range strings.FieldsSeq(expandPackage(words)) {
		switch key, value, _ := strings.Cut(word, "="); {
		case short[key] != nil:
			*short[key] = value
		case aliases[key] != "":
			job.Set(aliases[key], value)
		default:
			job.Set(key, value)
		}
	}
	return job, roles
}

// expectation is a job and the expected result of Configure.
type expectation struct {
	job        string
	properties string // "key=value" words; an empty value means unset
	code       fault.Code
	message    string // a substring of the error or of a warning
	needsJava  string
}

func (e expectation) assertResult(t *testing.T, path *jar.Classpath, target Target) (*conf.Conf, Analysis) {
	t.Helper()
	job, roles := parseJob(e.job)
	findings, err := Configure(job, roles, path, target)
	if e.code != "" || err != nil {
		assertFault(t, err, e.code, e.message)
		return job, findings
	}
	expectedConf, _ := parseJob(e.properties)
	for key, expected := range expectedConf.All() {
		if actual := job.Get(key); actual != expected {
			t.Errorf("%s = %q, expected %q", key, actual, expected)
		}
	}
	if warnings := strings.Join(findings.Warnings, "\n"); !containsText(warnings, e.message) {
		t.Errorf("warnings %q, expected %q", warnings, e.message)
	}
	if !containsText(findings.NeedsJava, e.needsJava) {
		t.Errorf("NeedsJava %q, expected %q", findings.NeedsJava, e.needsJava)
	}
	// Configure must be idempotent, because a job.xml dumped from this run would hold its result.
	again := job.Clone()
	if _, err := Configure(again, Roles{}, path, target); err != nil {
		t.Errorf("Configure rejected its own result: %v", err)
	} else if diff := cmp.Diff(maps.Collect(job.All()), maps.Collect(again.All())); diff != "" {
		t.Errorf("a second Configure call changed the job:\n%s", diff)
	}
	return job, findings
}

// containsText is strings.Contains, except that an empty part matches only an empty text.
func containsText(text, part string) bool {
	return strings.Contains(text, expandPackage(part)) && (part != "" || text == "")
}

func assertFault(t *testing.T, err error, code fault.Code, message string) {
	t.Helper()
	if f := fault.As(err); f == nil || f.Code != code || f.Hint == "" || !strings.Contains(f.Error(), expandPackage(message)) {
		t.Errorf("actual %#v, expected a %q fault containing %q", err, code, message)
	}
}
