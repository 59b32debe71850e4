package streaming

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var oracleJobs = []struct {
	Commands
	settings []string
}{
	{Commands{"cat", "sort -u", `awk '{print $1 "+${x}%*~"}'`}, nil},
	{Commands{Map: "./map.py", Reduce: "aggregate"}, nil},
	{Commands{Map: "cat", Reduce: "NONE"}, nil},
	{Commands{Map: "cat", Reduce: "org.apache.hadoop.mapred.lib.IdentityReducer"}, nil},
	{Commands{Map: "cat", Reduce: "cat"}, []string{"stream.map.output", "typedbytes", "stream.reduce.input", "TypedBytes", "stream.reduce.output", "rawbytes"}},
}

func TestAgreesWithHadoop(t *testing.T) {
	var script strings.Builder
	for _, job := range oracleJobs {
		script.WriteString("job")
		for pair := range slices.Chunk(job.settings, 2) {
			fmt.Fprintf(&script, "\t-D\t%s=%s", pair[0], pair[1])
		}
		fmt.Fprintf(&script, "\t-input\t/in\t-output\t/out\t-mapper\t%s\t-reducer\t%s", job.Map, job.Reduce)
		if job.Combine != "" {
			script.WriteString("\t-combiner\t" + job.Combine)
		}
		script.WriteString("\n")
	}
	random, commands := rand.New(rand.NewPCG(1, 0)), make([]string, 2000)
	for i := range commands {
		for range random.IntN(12) {
			commands[i] += string(`ab\ '"`[random.IntN(6)])
		}
		script.WriteString("words\t" + commands[i] + "\n")
	}

	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			outputs := runOracle(t, sandboxtest.GetSharedCluster(t, kind), script.String())
			for i, job := range oracleJobs {
				actual := newConf(job.settings...)
				require.NoError(t, Configure(actual, job.Commands))
				compareProperties(t, job.Commands, actual, newConf(strings.Split(strings.TrimSuffix(outputs[i], "\t"), "\t")...))
			}
			for i, command := range commands {
				if actual, expected := strings.Join(splitWords(command), "\t"), outputs[len(oracleJobs)+i]; actual != expected {
					t.Fatalf("%s: actual %q, expected %q", command, actual, expected)
				}
			}
		})
	}
}

func runOracle(t *testing.T, cluster *sandbox.Cluster, script string) []string {
	withStreaming := *cluster
	withStreaming.Classpath += ":" + cluster.StreamingJar
	classes := sandboxtest.CompileJava(t, &withStreaming, "testdata/*.java")
	java := cluster.NewJavaCommand(t.Context(), classes+":"+cluster.StreamingJar, streamingPackage+"Oracle")
	java.Stdin = strings.NewReader(script)
	output := require.Value(sandbox.RunCommand(java))(t)
	return strings.Split(output, "\n")
}

var comparedKeyPattern = regexp.MustCompile(`^stream\.(map|combine|reduce)\.|^mapred\.(mapper|combiner|reducer|map\.runner|\w+\.format)\.class|^mapreduce\.(job|map)\.output\.(key|value)|job\.reduces$`)

// compareProperties checks that actual has every property of expected that matches comparedKeyPattern. It skips
// the reducer for NONE, which Hadoop 1 configures but never runs.
func compareProperties(t *testing.T, commands Commands, actual, expected *conf.Conf) {
	actual.SetDefault(reducesKey, "1")
	checked := 0
	for name := range expected.All() {
		if !comparedKeyPattern.MatchString(name) || commands.Reduce == "NONE" && (name == reduceStep.classKey || name == "stream.reduce.streamprocessor") {
			continue
		}
		actualValue, _ := url.QueryUnescape(actual.Get(name))
		expectedValue, _ := url.QueryUnescape(expected.Get(name))
		if checked++; actualValue != expectedValue {
			t.Errorf("%+v: %s is %q, expected %q", commands, name, actualValue, expectedValue)
		}
	}
	if checked < 10 {
		t.Errorf("%+v: Hadoop set only %d of the properties", commands, checked)
	}
}
