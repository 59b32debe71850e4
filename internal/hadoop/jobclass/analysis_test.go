package jobclass

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func testFormats(t *testing.T, b *build) {
	rule := func(class string) split.Rule {
		rule, _ := split.GetRule(expandPackage(class), b.target.Generation)
		return rule
	}
	text := rule("~mapreduce.lib.input.TextInputFormat")
	for format, expected := range map[string]split.Rule{
		"jobs.New$Plain":                 text,
		"jobs.New$Overloaded":            text,
		"jobs.New$Unsplittable":          text.WithSplitable(false),
		"jobs.New$InheritedUnsplittable": text.WithSplitable(false),
		"jobs.New$CustomReader":          rule("~mapreduce.lib.input.FileInputFormat"),
		"jobs.Old$Unsplittable":          rule("~mapred.TextInputFormat").WithSplitable(false),
	} {
		_, findings := expectation{job: "input_format=" + format}.assertResult(t, openClasspath(t, b.jar), b.target)
		if actual, ok := findings.Rules[format]; !ok || actual != expected || !findings.FileInput {
			t.Errorf("%s: findings %+v, expected the rule %+v", format, findings, expected)
		}
	}
	for job, reason := range map[string]string{
		"input_format=jobs.New$ConditionalSplit":           "decides in code",
		"input_format=jobs.New$Listing":                    "its own listStatus",
		"input_format=jobs.Old$LargeMinSplit":              "calls setMinSplitSize",
		"input_format=jobs.Old$Reconfigured":               "its own configure",
		"mapred.input.pathFilter.class=jobs.New.AcceptAll": "jobs.New$AcceptAll",
		"output_format=jobs.New$Overwriting":               "its own checkOutputSpecs",
		"output_format=jobs.New$PlainOutput":               "",
		"output_format=jobs.Old$NullOutput":                "",
	} {
		_, findings := expectation{job: job, needsJava: reason}.assertResult(t, openClasspath(t, b.jar), b.target)
		if findings.FileOutput == strings.Contains(job, "NullOutput") {
			t.Errorf("%s: FileOutput is %v", job, findings.FileOutput)
		}
	}
}

// repackClass returns a classpath with one compiled class, modified by change and stored under directory path.
func repackClass(t *testing.T, b *build, class, path string, change func([]byte) []byte) *jar.Classpath {
	content := require.Value(os.ReadFile(filepath.Join(b.classes, "jobs", class+".class")))(t)
	dir := t.TempDir()
	testfiles.Write(t, filepath.Join(dir, path, class+".class"), change(content))
	return openClasspath(t, sandboxtest.BuildJar(t, dir))
}

func testInvalidClasses(t *testing.T, b *build) {
	for job, e := range map[string]expectation{
		"mapper=jobs.New$Wrods":       {code: fault.ClassNotFound, message: "did you mean jobs.New$Words?"},
		"mapper=job.old.words":        {code: fault.ClassNotFound, message: "did you mean jobs.Old$Words?"},
		"mapper=Lengths":              {code: fault.ClassNotFound, message: "did you mean jobs.New$Lengths?"},
		"mapper=jobs/New$Words.class": {code: fault.ClassNotFound, message: "did you mean jobs.New$Words?"},
		"mapper=jobs.Old":             {code: fault.BadClass, message: "did you mean jobs.Old$Words?"},
		"mapper=jobs.New$Sum":         {code: fault.BadClass, message: "the class is valid as reducer"},
	} {
		e.job = job
		e.assertResult(t, openClasspath(t, b.jar), b.target)
	}

	const words = "mapper=jobs.New$Words"
	keepBytes := func(content []byte) []byte { return content }
	truncate := func(content []byte) []byte { return content[:len(content)/2] }
	forJava21 := func(content []byte) []byte { content[7] = 65; return content }
	expectation{job: words, code: fault.ClassNotFound, message: "under the directory target/classes/"}.assertResult(t, repackClass(t, b, "New$Words", "target/classes/jobs", keepBytes), b.target)
	expectation{job: "mapper=New$Words", code: fault.BadClass, message: "name the class jobs.New$Words"}.assertResult(t, repackClass(t, b, "New$Words", ".", keepBytes), b.target)
	expectation{job: words, code: fault.BadClass, message: "not a valid class file"}.assertResult(t, repackClass(t, b, "New$Words", "jobs", truncate), b.target)

	modern := repackClass(t, b, "New$Words", "jobs", forJava21)
	for version, e := range map[int]expectation{0: {job: words}, 21: {job: words}, 17: {job: words, code: fault.JavaVersion, message: "--release 17"}} {
		e.assertResult(t, modern, Target{Generation: b.target.Generation, JavaVersion: version})
	}

	// The cluster may have a superclass that the bundle lacks.
	expectation{job: "mapper=jobs.New$CountsAll", properties: "mapred.mapper.new-api=true", message: "cannot be read"}.assertResult(t, repackClass(t, b, "New$CountsAll", "jobs", keepBytes), b.target)

	// No library is opened for a job whose classes are all in its own jar.
	expectation{job: words + " reducer=jobs.New$Sum"}.assertResult(t, openClasspath(t, b.jar, jar.File{Name: "absent.jar", Path: "/absent.jar"}), b.target)
}

func testDrivers(t *testing.T, own, other *build) {
	path := openClasspath(t, own.jar)
	for _, class := range []string{"jobs.New", "jobs.Old.Driver", "jobs.Old$InheritedMain"} {
		if err := CheckMain(class, path, own.target); err != nil {
			t.Errorf("%s: %v", class, err)
		}
	}
	assertFault(t, CheckMain("jobs.Old", path, own.target), fault.BadClass, "no public static void main")
	assertFault(t, CheckMain("jobs.New$Words", path, own.target), fault.BadClass, "no public static void main")
	assertFault(t, CheckMain("jobs.Nw", path, own.target), fault.ClassNotFound, "jobs.New?")
	assertFault(t, CheckMain("jobs.New", path, Target{Generation: own.target.Generation, JavaVersion: 7}), fault.JavaVersion, "Java 7")
	assertFault(t, CheckMain("jobs.Old$Driver", openClasspath(t, other.jar), own.target), fault.IncompatibleJar, "Counter.getValue")
}

func testExamples(t *testing.T, b *build) {
	path := openClasspath(t, b.cluster.ExamplesJar)
	wordCount := expectation{
		job:        "mapper=~examples.WordCount.TokenizerMapper combiner=~examples.WordCount$IntSumReducer reducer=~examples.WordCount$IntSumReducer",
		properties: "mapred.mapper.new-api=true map_output_key=~io.Text map_output_value=~io.IntWritable output_key=~io.Text output_value=~io.IntWritable",
	}
	for _, generation := range []hadoop.Generation{hadoop.Hadoop1, hadoop.Hadoop3} {
		wordCount.assertResult(t, path, Target{Generation: generation, JavaVersion: 8})
	}
	if err := CheckMain(expandPackage("~examples.ExampleDriver"), path, b.target); err != nil {
		t.Error(err)
	}

	// Every example class that implements a role must pass validation for that role.
	l, validatedCount := newLoader(path, b.target), 0
	for name := range path.ListClassNames() {
		for _, r := range allRoles {
			if class := l.loadHierarchy(name); r.getSupportedAPIs(class) != 0 && !class.hasFlag(classfile.Abstract) {
				validatedCount++
				in := &inspection{loader: l}
				if _, err := in.validateRoleClass(r, r.shortKey, name); l.preferLoadError(err) != nil || len(in.Warnings) > 0 {
					t.Errorf("%s as %s: %v %q", name, r.shortKey, l.preferLoadError(err), in.Warnings)
				}
			}
		}
	}
	if validatedCount < 20 {
		t.Errorf("only %d classes of the examples have a role", validatedCount)
	}
}

func BenchmarkConfigureWordCount(b *testing.B) {
	examples := jar.File{Name: "examples.jar", Path: sandboxtest.GetSharedCluster(b, sandbox.YARN).ExamplesJar}
	for b.Loop() {
		path := jar.NewClasspath(examples)
		job, roles := parseJob("mapper=~examples.WordCount$TokenizerMapper reducer=~examples.WordCount$IntSumReducer")
		if _, err := Configure(job, roles, path, Target{Generation: hadoop.Hadoop3}); err != nil {
			b.Fatal(err)
		}
		path.Close()
	}
}
