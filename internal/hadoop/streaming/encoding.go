package streaming

import (
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// encoding is a record format for the pipes of a streaming command.
type encoding struct{ classPrefix, key, value string }

const (
	textClass       = "org.apache.hadoop.io.Text"
	rawBytesClass   = "org.apache.hadoop.io.BytesWritable"
	typedBytesClass = "org.apache.hadoop.typedbytes.TypedBytesWritable"
)

var encodings = map[string]encoding{
	"rawbytes":    {"RawBytes", rawBytesClass, rawBytesClass},
	"typedbytes":  {"TypedBytes", typedBytesClass, typedBytesClass},
	"keyonlytext": {"KeyOnlyText", textClass, "org.apache.hadoop.io.NullWritable"},
}

func getEncoding(job *conf.Conf, key string) encoding {
	if found, ok := encodings[strings.ToLower(job.Get(key))]; ok {
		return found
	}
	return encoding{"Text", textClass, textClass}
}

// setEncodings sets the classes that write to and read from the commands, and the key and value classes of their output.
func setEncodings(job *conf.Conf, reducers int64) error {
	const resolverKey = "stream.io.identifier.resolver.class"
	if resolver := job.Get(resolverKey); resolver != "" && resolver != streamingPackage+"io.IdentifierResolver" {
		return fault.New(fault.Unsupported, "%s names %s, which would have to run on this host", resolverKey, resolver).
			WithHint("leave it out, and set stream.map.input.writer.class, stream.map.output.reader.class and the equivalent keys of the reduce step")
	}
	for _, s := range []step{mapStep, reduceStep} {
		input, output := "stream."+s.name+".input", "stream."+s.name+".output"
		job.SetDefault(input+".writer.class", streamingPackage+"io."+getEncoding(job, input).classPrefix+"InputWriter")
		job.SetDefault(output+".reader.class", streamingPackage+"io."+getEncoding(job, output).classPrefix+"OutputReader")
	}
	setTypes := func(prefix string, e encoding) {
		job.SetDefault(prefix+".key.class", e.key)
		job.SetDefault(prefix+".value.class", e.value)
	}
	if reduceStep.isPiped(job) || reducers != 0 && job.Has("stream.reduce.output") {
		setTypes("mapreduce.job.output", getEncoding(job, "stream.reduce.output"))
	}
	if mapStep.isPiped(job) || job.Has("stream.map.output") {
		mapped := getEncoding(job, "stream.map.output")
		setTypes("mapreduce.map.output", mapped)
		if reducer := job.Get(reduceStep.classKey); reducers == 0 || reducer == "" || hadoopClassPattern.MatchString(reducer) {
			setTypes("mapreduce.job.output", mapped)
		}
	}
	return nil
}
