// Package streaming sets up a Hadoop Streaming job: one whose mapper, combiner
// or reducer is a command.
package streaming

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	streamingPackage = "org.apache.hadoop.streaming."
	aggregatePackage = "org.apache.hadoop.mapred.lib.aggregate."
	textInputFormat  = "org.apache.hadoop.mapred.TextInputFormat"

	inputFormatKey = "mapred.input.format.class"
	reducesKey     = "mapreduce.job.reduces"
)

// Commands are a job's commands. For an empty command, the step uses the class in the job's properties. Reduce may
// also be NONE or aggregate.
type Commands struct{ Map, Combine, Reduce string }

// step is a job stage that can run a command: map, combine or reduce.
type step struct{ name, classKey, newAPIKey, pipeClass string }

var (
	mapStep     = step{"map", "mapred.mapper.class", "mapreduce.job.map.class", "PipeMapper"}
	combineStep = step{"combine", "mapred.combiner.class", "mapreduce.job.combine.class", "PipeCombiner"}
	reduceStep  = step{"reduce", "mapred.reducer.class", "mapreduce.job.reduce.class", "PipeReducer"}
)

// Configure sets the properties that Hadoop's StreamJob would set. The job's other classes must already be set
// under the old API's keys.
func Configure(job *conf.Conf, commands Commands) error {
	for _, key := range []string{
		mapStep.newAPIKey, combineStep.newAPIKey, reduceStep.newAPIKey,
		"mapreduce.job.inputformat.class", "mapreduce.job.outputformat.class", "mapreduce.job.partitioner.class",
	} {
		if class := job.Get(key); class != "" {
			return fault.New(fault.MixedAPIs, "a streaming job cannot use %s (%s)", class, key).
				WithHint("name a class of the old API, org.apache.hadoop.mapred")
		}
	}
	job.Set("mapred.mapper.new-api", "false")
	job.Set("mapred.reducer.new-api", "false")
	job.SetDefault("mapred.output.format.class", "org.apache.hadoop.mapred.TextOutputFormat")
	job.SetDefault("stream.addenvironment", "")
	if job.Get("stream.recordreader.class") != "" {
		job.SetDefault(inputFormatKey, streamingPackage+"StreamInputFormat")
	}
	job.SetDefault(inputFormatKey, textInputFormat)

	if commands.Map == "" && job.Get(mapStep.classKey) == "" && job.Get(inputFormatKey) == textInputFormat {
		// The identity mapper would emit offsets where a command's text keys are expected.
		commands.Map = "cat"
	}
	switch reduce := strings.TrimSpace(commands.Reduce); {
	case reduce == "NONE":
		job.Set(reducesKey, "0")
	case strings.EqualFold(reduce, "aggregate"):
		if commands.Combine != "" {
			return fault.New(fault.BadDescriptor, "the reducer aggregate sets its own combiner").WithHint("leave combine_command out")
		}
		commands.Combine, commands.Reduce = aggregatePackage+"ValueAggregatorCombiner", aggregatePackage+"ValueAggregatorReducer"
	}
	reducers, err := job.Int(reducesKey, 1)
	if err != nil {
		return err
	}
	if reducers == 0 {
		commands.Reduce = ""
	}
	for _, err := range []error{mapStep.setCommand(job, commands.Map), combineStep.setCommand(job, commands.Combine), reduceStep.setCommand(job, commands.Reduce)} {
		if err != nil {
			return err
		}
	}
	if mapStep.isPiped(job) {
		job.Set("mapred.map.runner.class", streamingPackage+"PipeMapRunner")
	}
	return setEncodings(job, reducers)
}

// hadoopClassPattern matches a command that names a class such as IdentityReducer.
var hadoopClassPattern = regexp.MustCompile(`^org\.apache\.hadoop\.[\w.$]+$`)

func (s step) setCommand(job *conf.Conf, command string) error {
	if command == "" {
		return nil
	}
	command = strings.TrimSpace(command)
	if len(splitWords(command)) == 0 {
		return fault.New(fault.BadDescriptor, "%s_command names no program", s.name).WithHint("give a command, or leave the key out")
	}
	class := command
	if !hadoopClassPattern.MatchString(command) {
		class = streamingPackage + s.pipeClass
		job.Set("stream."+s.name+".streamprocessor", url.QueryEscape(command))
	}
	if other := job.GetOr(s.classKey, class); other != class {
		return fault.New(fault.BadDescriptor, "the %s step has both a command and the class %s", s.name, other).WithHint("give one of them")
	}
	job.Set(s.classKey, class)
	return nil
}

func (s step) isPiped(job *conf.Conf) bool {
	return job.Get(s.classKey) == streamingPackage+s.pipeClass
}
