package jobclass

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/streaming"
	"github.com/jobdrop/jobdrop/internal/require"
)

const (
	tokens   = " mapper=~mapreduce.lib.map.TokenCounterMapper "
	oldWords = " mapper=~mapred.lib.TokenCountMapper "
)

func TestJobsWithBuiltInClasses(t *testing.T) {
	for name, e := range map[string]expectation{
		"no classes": {job: "", properties: "mapred.mapper.new-api=true mapred.reducer.new-api=true map_output_key=~io.LongWritable output_value=~io.Text"},
		"new API": {
			job:        tokens + "reducer=~mapreduce.lib.reduce.IntSumReducer",
			properties: "mapreduce.job.map.class=~mapreduce.lib.map.TokenCounterMapper mapred.mapper.class= output_key=~io.Text output_value=~io.IntWritable",
		},
		"old API": {
			job:        oldWords + "reducer=~mapred.lib.LongSumReducer",
			properties: "mapred.mapper.new-api=false mapred.reducer.new-api=false mapred.reducer.class=~mapred.lib.LongSumReducer output_key=~io.Text output_value=~io.LongWritable",
		},
		"type variables follow the input": {job: "mapper=~mapreduce.lib.map.InverseMapper", properties: "map_output_key=~io.Text map_output_value=~io.LongWritable"},
		"the format alone decides":        {job: "input_format=~mapred.KeyValueTextInputFormat", properties: "mapred.reducer.new-api=false output_key=~io.Text"},
		"unknown types": {
			job:        "input_format=~mapred.SequenceFileInputFormat",
			properties: "map_output_key= output_key=", message: "map_output_key cannot be read",
		},
		"output class is the map default":   {job: tokens + "output_key=~io.Text", properties: "map_output_key= map_output_value=~io.IntWritable"},
		"a short key replaces a property":   {job: tokens + "mapred.mapper.class=gone.Mapper", properties: "mapred.mapper.class= mapred.mapper.new-api=true"},
		"a flag chooses between properties": {job: "mapred.mapper.new-api=false mapred.mapper.class=~mapred.lib.IdentityMapper mapreduce.map.class=gone.Mapper", properties: "mapreduce.map.class="},
		"map only":                          {job: tokens + "reducers=0 reducer=gone.Reducer", properties: "output_value=~io.IntWritable map_output_key= mapreduce.reduce.class=", message: "reducer is not used"},
		"other serializations":              {job: "map_output_value=java.lang.String input_format=~mapred.SequenceFileInputFormat output_key=~io.Text io.serializations=~io.serializer.JavaSerialization"},
		"the cluster's committer":           {job: "mapred.output.committer.class=com.vendor.Committer"},
		"path filter":                       {job: "mapred.input.pathFilter.class=~mapred.OutputLogFilter", needsJava: "filtered by"},
		"format with no rule":               {job: "input_format=~mapred.join.CompositeInputFormat output_key=~io.Text output_value=~io.Text", needsJava: "CompositeInputFormat"},
		"Hadoop's own output check":         {job: "output_format=~mapred.SequenceFileAsBinaryOutputFormat", needsJava: "checkOutputSpecs"},

		"format of the other API": {job: tokens + "input_format=~mapred.KeyValueTextInputFormat", code: fault.MixedAPIs, message: `input_format = "~mapreduce.lib.input.KeyValueTextInputFormat"`},
		"map-only output format":  {job: oldWords + "reducers=0 output_format=~mapreduce.lib.output.TextOutputFormat", code: fault.MixedAPIs, message: "~mapred.TextOutputFormat"},
		"partitioner":             {job: oldWords + "partitioner=~mapreduce.lib.partition.HashPartitioner", code: fault.MixedAPIs, message: "~mapred.lib.HashPartitioner"},
		"conflicts with the flag": {job: tokens + "mapred.mapper.new-api=false", code: fault.MixedAPIs, message: "mapred.mapper.new-api = false"},
		"under the wrong key":     {job: "mapred.mapper.class=~mapreduce.lib.map.TokenCounterMapper", code: fault.MixedAPIs, message: "mapreduce.job.map.class"},
		"under both keys":         {job: "mapred.mapper.class=a.B mapreduce.map.class=a.C", code: fault.MixedAPIs, message: "both"},
		"misspelt":                {job: "input_format=~mapred.TextInputFromat", code: fault.ClassNotFound, message: "did you mean ~mapred.TextInputFormat?"},
		"wrong package":           {job: "input_format=~mapreduce.lib.NLineInputFormat", code: fault.ClassNotFound, message: "~mapreduce.lib.input.NLineInputFormat?"},
		"bare type":               {job: "output_key=text", code: fault.ClassNotFound, message: "did you mean ~io.Text?"},
		"misspelt type":           {job: "output_key=~io.IntWriteable", code: fault.ClassNotFound, message: "~io.IntWritable?"},
		"not in any jar":          {job: "mapper=org.example.Gone", code: fault.ClassNotFound, message: "tmpjars"},
		"missing comparator":      {job: "mapred.output.key.comparator.class=org.example.Gone", code: fault.ClassNotFound, message: "comparator"},
		"wrong role":              {job: "mapper=~mapred.lib.LongSumReducer", code: fault.BadClass, message: "the class is valid as reducer"},
		"abstract":                {job: "input_format=~mapred.FileInputFormat", code: fault.BadClass, message: "abstract"},
		"value type mismatch":     {job: tokens + "reducer=~mapreduce.lib.reduce.LongSumReducer", code: fault.TypeMismatch, message: "takes values of ~io.LongWritable"},
		"property type mismatch":  {job: tokens + "map_output_key=~io.IntWritable", code: fault.TypeMismatch, message: "leave map_output_key out"},
		"bad reducers":            {job: "reducers=many", code: fault.BadDescriptor, message: "many"},
		"no multiple inputs":      {job: "input_format=~mapred.lib.DelegatingInputFormat", code: fault.BadDescriptor, message: "path;class"},
		"multiple mappers type mismatch": {
			job: "input_format=~mapred.lib.DelegatingInputFormat mapper=~mapred.lib.DelegatingMapper " +
				"mapred.input.dir.formats=/a;~mapred.TextInputFormat,/b;~mapred.TextInputFormat " +
				"mapred.input.dir.mappers=/a;~mapred.lib.IdentityMapper,/b;~mapred.lib.InverseMapper",
			code: fault.TypeMismatch, message: "all the mappers",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, generation := range []hadoop.Generation{hadoop.Hadoop1, hadoop.Hadoop2, hadoop.Hadoop3} {
				e.assertResult(t, newEmptyClasspath(), Target{Generation: generation})
			}
		})
	}
}

func TestClassOfAnotherGeneration(t *testing.T) {
	e := expectation{job: "mapper=~mapreduce.lib.map.RegexMapper"}
	e.assertResult(t, newEmptyClasspath(), Target{Generation: hadoop.Hadoop3})
	e.code, e.message = fault.ClassNotFound, "it has ~mapred.lib.RegexMapper, of the old API"
	e.assertResult(t, newEmptyClasspath(), Target{Generation: hadoop.Hadoop1})
}

func TestOpaqueClasspathAllowsMissingClasses(t *testing.T) {
	for _, e := range []expectation{
		{job: "mapper=a.Map", properties: "mapreduce.job.map.class=a.Map", message: "set mapred.mapper.new-api"},
		{job: "mapper=a.Map reducer=~mapred.lib.IdentityReducer", properties: "mapred.mapper.class=a.Map", message: "cannot be read"},
		{job: "mapper=a.Map mapred.mapper.new-api=false output_key=a.Key output_value=a.Value", properties: "mapred.mapper.class=a.Map"},
		{job: tokens + "input_format=a.Format", needsJava: "a.Format"},
	} {
		e.assertResult(t, newEmptyClasspath(), Target{Generation: hadoop.Hadoop3, HasUnreadableJars: true})
	}
}

func TestRequiredPaths(t *testing.T) {
	for job, expected := range map[string][2]bool{
		"": {true, true},
		"output_format=~mapred.lib.NullOutputFormat":                                                                        {true, false},
		"input_format=~mapreduce.lib.db.DBInputFormat output_format=~mapreduce.lib.db.DBOutputFormat":                       {false, false},
		"input_format=~mapred.lib.DelegatingInputFormat mapred.input.dir.formats=/a;~mapred.TextInputFormat":                {false, true},
		"output_format=~mapreduce.lib.output.LazyOutputFormat " + lazyFormatKey + "=~mapreduce.lib.output.TextOutputFormat": {true, true},
	} {
		conf, roles := parseJob(job)
		findings, err := Configure(conf, roles, newEmptyClasspath(), Target{Generation: hadoop.Hadoop3})
		if actual := [2]bool{findings.FileInput, findings.FileOutput}; err != nil || actual != expected || strings.Contains(findings.NeedsJava, "output") {
			t.Errorf("%s: input and output %v, expected %v (%v, %q)", job, actual, expected, err, findings.NeedsJava)
		}
	}
}

func TestStreamingJobIsUnchanged(t *testing.T) {
	job, roles := parseJob("input_format=~mapred.KeyValueTextInputFormat partitioner=~mapred.lib.KeyFieldBasedPartitioner")
	roles.SetOldAPI(job)
	require.NoError(t, streaming.Configure(job, streaming.Commands{Map: "cat", Reduce: "wc"}))
	before := maps.Collect(job.All())
	findings, err := Configure(job, Roles{}, newEmptyClasspath(), Target{Generation: hadoop.Hadoop3})
	if err != nil || findings.NeedsJava != "" || len(findings.Warnings) > 0 || !findings.FileInput || !findings.FileOutput {
		t.Errorf("findings %+v, error %v", findings, err)
	}
	if diff := cmp.Diff(before, maps.Collect(job.All())); diff != "" {
		t.Error(diff)
	}
}

func TestListRequiredClasses(t *testing.T) {
	for job, expected := range map[string]string{
		"reducer=a.R combiner=a.R mapper=a.M output_key=a.K output_value=~io.Text map_output_key=java.lang.String":               "a.M a.R a.K",
		"mapreduce.map.class=~examples.Map mapred.output.value.groupfn.class=a.G":                                                "~examples.Map a.G",
		"mapper=a.M mapred.mapper.class=a.Replaced reducers=0 reducer=a.Unused":                                                  "a.M",
		"reducer=a.R mapper=~mapred.lib.DelegatingMapper mapred.input.dir.mappers=/a;a.M,/b;a.N mapred.input.dir.formats=/a;a.F": "a.M a.N a.R a.F",
	} {
		if actual := ListRequiredClasses(parseJob(job)); !slices.Equal(actual, strings.Fields(expandPackage(expected))) {
			t.Errorf("%s: actual %q, expected %s", job, actual, expected)
		}
	}
}
