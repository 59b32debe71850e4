package jobclass

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// jobCase is a job that is configured and then run by Hadoop. If Configure accepts it, it must succeed with the
// resulting properties. If Configure rejects it, it must fail even as a driver would set it up, with the most
// favourable types.
type jobCase struct {
	expectation
	otherGeneration bool   // compiled against the other generation
	driver          string // the properties of a rejected job
	output          string // the expected output of an accepted job; "" is not checked
}

const (
	caseInput  = "b a\nb\n"
	wordCounts = "a\t1\nb\t2\n"
	newDriver  = "mapred.mapper.new-api=true mapred.reducer.new-api=true map_output_key=~io.Text map_output_value=~io.IntWritable "
)

func newAcceptedCase(job, properties, output string) jobCase {
	return jobCase{expectation: expectation{job: job, properties: properties}, output: output}
}

func newRejectedCase(job string, code fault.Code, message, driver string) jobCase {
	return jobCase{expectation: expectation{job: job, code: code, message: message}, driver: newDriver + driver}
}

func (r jobCase) withOtherGeneration() jobCase {
	r.otherGeneration = true
	return r
}

var jobCases = map[string]jobCase{
	"new API": newAcceptedCase("mapper=jobs.New.Words reducer=jobs.New$Sum",
		"mapreduce.job.map.class=jobs.New$Words map_output_value=~io.IntWritable output_value=~io.LongWritable", wordCounts),
	"old API":                 newAcceptedCase("mapper=jobs.Old$Words combiner=jobs.Old$Sum reducer=jobs.Old$Sum", "mapred.combiner.class=jobs.Old$Sum", wordCounts),
	"old mapper, new reducer": newAcceptedCase("mapper=jobs.Old$Words reducer=jobs.New$Sum", "mapred.mapper.new-api=false mapred.reducer.new-api=true", wordCounts),
	"new mapper, old reducer": newAcceptedCase("mapper=jobs.New$Words reducer=jobs.Old$Sum", "mapred.mapper.new-api=true mapred.reducer.new-api=false", wordCounts),
	"old combiner, new job":   newAcceptedCase("mapper=jobs.New$Words combiner=jobs.Old$Sum reducer=jobs.New$Sum", "mapred.combiner.class=jobs.Old$Sum", wordCounts),
	"generic ancestors":       newAcceptedCase("mapper=jobs.New$Lengths", "map_output_key=jobs.New$Length output_value=~io.NullWritable", "1\n3\n"),
	"types from the reducer":  newAcceptedCase("mapper=jobs.New$UntypedOutput reducer=jobs.New$Sum", "map_output_key=~io.Text", "b\t1\nb a\t1\n"),
	"values never cast":       newAcceptedCase("mapper=jobs.New$Words reducer=jobs.New$Distinct", "", "a\nb\n"),
	"inherited identity":      newAcceptedCase("mapper=jobs.New$InheritedIdentity", "map_output_key=~io.LongWritable", "0\tb a\n4\tb\n"),
	"strings without shuffle": newAcceptedCase("mapper=jobs.New$Strings reducers=0", "output_key=", "b a\tb a\nb\tb\n"),
	"map-only sequence file":  newAcceptedCase("mapper=jobs.New$Words reducers=0 output_format=~mapreduce.lib.output.SequenceFileOutputFormat", "output_key=~io.Text", ""),
	"emits nothing":           {expectation: expectation{job: "mapper=jobs.New$NoOutput", properties: "map_output_key=", message: "cannot be read"}},
	"multiple inputs": newAcceptedCase("input_format=~mapreduce.lib.input.DelegatingInputFormat mapper=~mapreduce.lib.input.DelegatingMapper reducer=jobs.New$Sum "+
		"mapred.input.dir.formats=${input};jobs.New.Plain mapred.input.dir.mappers=${input};jobs.New.Words", "map_output_key=~io.Text", wordCounts),

	"input types":    newRejectedCase("mapper=jobs.New$Pairs", fault.TypeMismatch, "KeyValueTextInputFormat", "mapreduce.map.class=jobs.New$Pairs"),
	"reducer keys":   newRejectedCase("reducer=jobs.New$Sum", fault.TypeMismatch, "takes keys of ~io.Text", "mapreduce.reduce.class=jobs.New$Sum map_output_key=~io.LongWritable map_output_value=~io.Text"),
	"combiner types": newRejectedCase("mapper=jobs.New$Words combiner=jobs.New$Sum", fault.TypeMismatch, "leave the combiner out", "mapreduce.map.class=jobs.New$Words mapreduce.combine.class=jobs.New$Sum"),
	"string keys":    newRejectedCase("mapper=jobs.New$Strings", fault.TypeMismatch, "use ~io.Text", "mapreduce.map.class=jobs.New$Strings map_output_key=java.lang.String map_output_value=~io.Text"),
	"unsorted keys":  newRejectedCase("mapper=jobs.New$Unsorted", fault.TypeMismatch, "cannot be sorted", "mapreduce.map.class=jobs.New$Unsorted map_output_key=~io.MapWritable map_output_value=~io.Text"),
	"inner class":    newRejectedCase("mapper=jobs.New$Inner", fault.BadClass, "static", "mapreduce.map.class=jobs.New$Inner"),
	"abstract class": newRejectedCase("mapper=jobs.New$NullValued", fault.BadClass, "abstract", "mapreduce.map.class=jobs.New$NullValued"),
	"mixed APIs":     newRejectedCase("mapper=jobs.New$Words input_format=jobs.Old$Unsplittable", fault.MixedAPIs, "old API", "mapreduce.map.class=jobs.New$Words mapreduce.inputformat.class=jobs.Old$Unsplittable"),

	"same-generation counters":             newAcceptedCase("mapper=jobs.New$CountsAll reducer=jobs.New$Sum input_format=jobs.New$CustomReader", "", wordCounts),
	"cross-generation new API":             newAcceptedCase("mapper=jobs.New$Words reducer=jobs.New$Sum", "", wordCounts).withOtherGeneration(),
	"cross-generation old counters":        newAcceptedCase("mapper=jobs.Old$Words reducer=jobs.Old$Sum", "", wordCounts).withOtherGeneration(),
	"cross-generation conditional counter": newAcceptedCase("mapper=jobs.New$CountsRare reducer=jobs.New$Sum", "", wordCounts).withOtherGeneration(),
	"cross-generation call with catch":     newAcceptedCase("mapper=jobs.New$CountsWithCatch reducer=jobs.New$Sum", "", wordCounts).withOtherGeneration(),
	"cross-generation counters":            newRejectedCase("mapper=jobs.New$CountsAll", fault.IncompatibleJar, "jobs.New.incrementCounter calls ~mapreduce.Counter.increment", "mapreduce.map.class=jobs.New$CountsAll").withOtherGeneration(),
	"cross-generation reader": newRejectedCase("mapper=jobs.New$Words input_format=jobs.New$CustomReader", fault.IncompatibleJar, "TaskAttemptContext.getConfiguration",
		"mapreduce.map.class=jobs.New$Words mapreduce.inputformat.class=jobs.New$CustomReader").withOtherGeneration(),
}

// build holds the test jobs, compiled against one Hadoop version.
type build struct {
	cluster *sandbox.Cluster
	target  Target
	names   conf.Names
	classes string
	jar     string
}

func TestCompiledJobs(t *testing.T) {
	builds := []*build{
		{cluster: sandboxtest.GetSharedCluster(t, sandbox.JobTracker), target: Target{Generation: hadoop.Hadoop1}, names: conf.Hadoop1Names},
		{cluster: sandboxtest.GetSharedCluster(t, sandbox.YARN), target: Target{Generation: hadoop.Hadoop3}, names: conf.Hadoop2Names},
	}
	for _, b := range builds {
		b.classes = sandboxtest.CompileJava(t, b.cluster, "testdata/*/*.java")
		b.jar = sandboxtest.BuildJar(t, b.classes)
	}
	for i, b := range builds {
		t.Run(b.cluster.Version, func(t *testing.T) {
			t.Parallel()
			t.Run("jobs", func(t *testing.T) { runJobCases(t, b, builds[1-i]) })
			t.Run("formats", func(t *testing.T) { testFormats(t, b) })
			t.Run("invalid classes", func(t *testing.T) { testInvalidClasses(t, b) })
			t.Run("drivers", func(t *testing.T) { testDrivers(t, b, builds[1-i]) })
			t.Run("examples", func(t *testing.T) { testExamples(t, b) })
		})
	}
}

func runJobCases(t *testing.T, own, other *build) {
	dir := t.TempDir()
	input := testfiles.Write(t, filepath.Join(dir, "input.txt"), []byte(caseInput))
	var args []string
	files := map[string]string{}
	for name, r := range jobCases {
		t.Run(name, func(t *testing.T) {
			jar := own.jar
			if r.otherGeneration {
				jar = other.jar
			}
			r.job += " input=" + input
			job, _ := r.assertResult(t, openClasspath(t, jar), own.target)
			if r.code != "" {
				job, _ = parseJob(r.driver)
			}
			if name == "combiner types" && own.target.Generation == hadoop.Hadoop1 {
				return // on Hadoop 1, a map task whose combiner throws hangs until it is killed
			}
			files[name] = filepath.Join(dir, fmt.Sprint(len(files)))
			local, _ := parseJob("fs.default.name=file:/// mapred.job.tracker=local mapreduce.framework.name=local io.sort.mb=1 " +
				"hadoop.tmp.dir=" + dir + " mapred.local.dir=" + dir + "/local mapreduce.jobtracker.staging.root.dir=" + dir + "/staging mapred.system.dir=" + dir + "/system " +
				"mapred.input.dir=" + input + " mapred.output.dir=" + files[name] + ".out")
			job.Overlay(local)
			args = append(args, testfiles.Write(t, files[name], job.EncodeXML(own.names)), jar)
		})
	}

	oracle := t.TempDir() // separate from the job classes, which each case loads from its own jar
	class := require.Value(os.ReadFile(filepath.Join(own.classes, "RunLocally.class")))(t)
	testfiles.Write(t, filepath.Join(oracle, "RunLocally.class"), class)
	outcomes := map[string]string{}
	for line := range strings.Lines(sandboxtest.RunJava(t, own.cluster, oracle, "RunLocally", args...)) {
		file, outcome, _ := strings.Cut(strings.TrimSpace(line), " ")
		outcomes[file] = outcome
	}
	for name, file := range files {
		r, expected := jobCases[name], "succeeded"
		if r.code != "" {
			expected = "failed"
		}
		if !strings.HasPrefix(outcomes[file], expected) {
			t.Errorf("%s: outcome in Hadoop is %q, expected %s", name, cmp.Or(outcomes[file], "never ran"), expected)
		}
		if actual := readOutput(t, file+".out"); r.output != "" && actual != r.output {
			t.Errorf("%s: output %q, expected %q", name, actual, r.output)
		}
	}
}

func readOutput(t *testing.T, dir string) (output string) {
	parts, _ := filepath.Glob(dir + "/part-*")
	for _, part := range parts {
		content := require.Value(os.ReadFile(part))(t)
		output += string(content)
	}
	return output
}
