package jobclass

import "github.com/jobdrop/jobdrop/internal/hadoop/conf"

const (
	hadoopPackage = "org.apache.hadoop."
	oldPackage    = hadoopPackage + "mapred."
	newPackage    = hadoopPackage + "mapreduce."
	objectClass   = "java.lang.Object"
)

// Property names, as in Hadoop 2.
const (
	reducersKey        = "mapreduce.job.reduces"
	mapperFlag         = "mapred.mapper.new-api"
	reducerFlag        = "mapred.reducer.new-api"
	mapRunnerKey       = "mapred.map.runner.class"
	inputDirKey        = "mapreduce.input.fileinputformat.inputdir"
	outputDirKey       = "mapreduce.output.fileoutputformat.outputdir"
	pathFilterKey      = "mapreduce.input.pathFilter.class"
	multipleFormatsKey = "mapreduce.input.multipleinputs.dir.formats"
	multipleMappersKey = "mapreduce.input.multipleinputs.dir.mappers"
	lazyFormatKey      = "mapreduce.output.lazyoutputformat.outputformat"
	committerKey       = "mapred.output.committer.class"
	sortComparatorKey  = "mapreduce.job.output.key.comparator.class"
)

// listAuxiliaryKeys returns the properties, other than those of the roles, that name classes that a job loads.
func listAuxiliaryKeys(reducers int64) []string {
	keys := []string{
		"mapreduce.mapper.multithreadedmapper.mapclass", "mapred.map.multithreadedrunner.class", // Hadoop does not alias these two
		mapRunnerKey, pathFilterKey, lazyFormatKey, committerKey,
	}
	if reducers == 0 {
		return keys
	}
	return append(keys, sortComparatorKey, "mapreduce.job.output.group.comparator.class")
}

// api is a set of Hadoop's two MapReduce APIs, because a class can implement both.
type api uint8

const (
	oldAPI api = 1 << iota
	newAPI
	eitherAPI = oldAPI | newAPI
)

func (a api) String() string { return selectByAPI(a, "old", "new") }

// selectByAPI returns oldValue if a is oldAPI, and otherwise newValue.
func selectByAPI(a api, oldValue, newValue string) string {
	if a == oldAPI {
		return oldValue
	}
	return newValue
}

// role is a function that a class has in a job, such as mapper or input format.
type role struct {
	shortKey       string // the descriptor's key
	kind           string // the simple name of its base type in both APIs
	oldKey, newKey string
	needsReducers  bool // a map-only job never loads it
	getClass       func(Roles) string
}

var (
	mapper       = &role{"mapper", "Mapper", "mapred.mapper.class", "mapreduce.job.map.class", false, func(r Roles) string { return r.Mapper }}
	reducer      = &role{"reducer", "Reducer", "mapred.reducer.class", "mapreduce.job.reduce.class", true, func(r Roles) string { return r.Reducer }}
	combiner     = &role{"combiner", "Reducer", "mapred.combiner.class", "mapreduce.job.combine.class", true, func(r Roles) string { return r.Combiner }}
	partitioner  = &role{"partitioner", "Partitioner", "mapred.partitioner.class", "mapreduce.job.partitioner.class", true, func(r Roles) string { return r.Partitioner }}
	inputFormat  = &role{"input_format", "InputFormat", "mapred.input.format.class", "mapreduce.job.inputformat.class", false, func(r Roles) string { return r.InputFormat }}
	outputFormat = &role{"output_format", "OutputFormat", "mapred.output.format.class", "mapreduce.job.outputformat.class", false, func(r Roles) string { return r.OutputFormat }}

	allRoles = []*role{mapper, reducer, combiner, partitioner, inputFormat, outputFormat}
)

func (r *role) getKey(a api) string { return selectByAPI(a, r.oldKey, r.newKey) }

func (r *role) getBaseType(a api) string { return selectByAPI(a, oldPackage, newPackage) + r.kind }

// getSupportedAPIs returns the APIs in which class is known to implement r.
func (r *role) getSupportedAPIs(class *hierarchy) (supported api) {
	for _, a := range []api{oldAPI, newAPI} {
		if class.isSubtypeOf(r.getBaseType(a)) {
			supported |= a
		}
	}
	return supported
}

// SetOldAPI sets the classes under the old API's properties without validating them. It is for a job whose API is
// fixed, such as a streaming job.
func (roles Roles) SetOldAPI(job *conf.Conf) {
	for _, r := range allRoles {
		if class := r.getClass(roles); class != "" {
			job.Set(r.oldKey, class)
			job.Unset(r.newKey)
		}
	}
}
