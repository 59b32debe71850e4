package jobclass

import (
	"slices"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

const ioPackage = hadoopPackage + "io."

// typeSetting is a property that names a key or value class.
type typeSetting struct{ shortKey, key string }

var (
	mapOutput = [2]typeSetting{{"map_output_key", "mapreduce.map.output.key.class"}, {"map_output_value", "mapreduce.map.output.value.class"}}
	jobOutput = [2]typeSetting{{"output_key", "mapreduce.job.output.key.class"}, {"output_value", "mapreduce.job.output.value.class"}}

	// defaultTypes apply where neither setting is given. Map output defaults to job output.
	defaultTypes = [2]string{ioPackage + "LongWritable", ioPackage + "Text"}

	defaultSerializations = []string{
		ioPackage + "serializer.WritableSerialization",
		ioPackage + "serializer.avro.AvroSpecificSerialization",
		ioPackage + "serializer.avro.AvroReflectSerialization",
	}
)

// inferTypes propagates the record types from the input to the output, checks them between stages, and sets the
// key and value classes that are unset.
func (in *inspection) inferTypes() error {
	for _, s := range slices.Concat(mapOutput[:], jobOutput[:]) {
		if name := in.job.Get(s.key); name != "" {
			class, err := in.requireClass(s.shortKey, name, nil)
			if err != nil {
				return err
			}
			in.job.Set(s.key, class.name)
		}
	}
	output, err := in.inferMapOutput()
	if err == nil && in.reducers != 0 {
		output, err = in.inferReduceOutput(output)
	}
	if err != nil {
		return err
	}
	for part, s := range jobOutput {
		if in.job.Get(s.key) != "" || !in.isUsableType(output[part].class) {
			continue
		}
		if in.reducers != 0 && in.job.Get(mapOutput[part].key) == "" {
			in.job.Set(mapOutput[part].key, defaultTypes[part]) // otherwise it would default to the output class set below
		}
		if err := in.setInferredType(s, output[part].class); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) setInferredType(s typeSetting, class string) error {
	in.job.Set(s.key, class)
	in.Inferred[s.shortKey] = class
	if len(in.loadHierarchy(class).chain) == 0 {
		return nil // the cluster may provide it, like the mapper's other dependencies
	}
	_, err := in.requireClass(s.shortKey, class, nil)
	return err
}

// inferMapOutput returns the key and value types that the mappers emit.
func (in *inspection) inferMapOutput() (out [2]recordType, err error) {
	for _, s := range in.sources {
		input := s.format.getReadTypes()
		if err := in.checkInput(s.mapper, input); err != nil {
			return out, err
		}
		for part, next := range s.mapper.getOutputTypes(input) {
			previous := out[part]
			if in.reducers != 0 && previous.certain && next.certain && in.areDisjoint(previous.class, next.class) {
				return out, fault.New(fault.TypeMismatch, "%s emits %ss of %s, but %s emits %s", previous.origin, partNames[part], previous.class, next.origin, next.class).
					WithHint("make all the mappers emit the same types")
			}
			if previous.class == "" || in.isUsableType(next.class) && (!in.isUsableType(previous.class) || !previous.certain) {
				out[part] = next
			}
		}
	}
	return out, nil
}

// inferReduceOutput resolves the shuffle types, and returns the types that the reducer emits.
func (in *inspection) inferReduceOutput(mapped [2]recordType) (out [2]recordType, err error) {
	var shuffled [2]recordType
	for part := range shuffled {
		if shuffled[part], err = in.resolveShuffleType(part, mapped[part]); err != nil {
			return out, err
		}
	}
	if p := in.roleClasses[combiner]; p != nil {
		if err := in.checkInput(p, shuffled); err != nil {
			return out, err
		}
		for part, combined := range p.getOutputTypes(shuffled) {
			if actual := shuffled[part]; actual.certain && combined.certain && in.areDisjoint(combined.class, actual.class) {
				return out, fault.New(fault.TypeMismatch, "%s emits %ss of %s, but %s emits %s", p, partNames[part], combined.class, actual.origin, actual.class).
					WithHint("leave the combiner out, or use one whose output types are its input types")
			}
		}
	}
	return in.roleClasses[reducer].getOutputTypes(shuffled), in.checkInput(in.roleClasses[reducer], shuffled)
}

// resolveShuffleType resolves the map output class of part. A task compares it with each record's exact class.
func (in *inspection) resolveShuffleType(part int, mapped recordType) (recordType, error) {
	s := mapOutput[part]
	if set := in.job.Get(s.key); set != "" {
		if mapped.certain && in.areDisjoint(set, mapped.class) {
			return recordType{}, fault.New(fault.TypeMismatch, "%s is %s, but %s emits %s", s.shortKey, set, mapped.origin, mapped.class).
				WithHint("leave %s out: it is read from the mapper", s.shortKey)
		}
		actual := recordType{set, s.shortKey, mapped.certain}
		return actual, in.checkShuffleType(part, actual)
	}
	if mapped.certain {
		if err := in.checkShuffleType(part, mapped); err != nil {
			return recordType{}, err
		}
	}
	candidates := []recordType{mapped}
	for _, p := range []*roleClass{in.roleClasses[combiner], in.roleClasses[reducer]} {
		if p != nil {
			candidates = append(candidates, recordType{class: p.getBaseTypeArgument(part).Class, origin: p.String()})
		}
	}
	fallback := in.job.Get(jobOutput[part].key)
	for _, candidate := range candidates {
		if !in.isUsableType(candidate.class) || in.checkShuffleType(part, candidate) != nil {
			continue
		}
		// A driver that sets only the output class may mean a subclass of the declared type.
		if fallback != "" && in.mayExtend(fallback, candidate.class) {
			return recordType{fallback, candidate.origin, candidate.certain}, nil
		}
		return candidate, in.setInferredType(s, candidate.class)
	}
	if fallback == "" {
		in.addWarning("%s cannot be read from the class files, so Hadoop's default, %s, applies", s.shortKey, defaultTypes[part])
	}
	return recordType{class: fallback}, nil
}

func (in *inspection) mayExtend(class, base string) bool {
	g := in.loadHierarchy(class)
	return class == base || g.isSubtypeOf(base) || !g.chainComplete && !in.loadHierarchy(base).isLibrary()
}

// isUsableType reports whether class name can be a key or value class. A class outside the job's jars is assumed
// to be usable.
func (in *inspection) isUsableType(name string) bool {
	if name == "" || isJDKClass(name) && writableByJDKType[name] == "" {
		return false
	}
	return !in.loadHierarchy(name).hasFlag(classfile.Abstract) && !in.isUnserializable(name)
}

func (in *inspection) isUnserializable(name string) bool {
	custom := in.job.Get("avro.reflect.pkgs") != "" ||
		slices.ContainsFunc(in.job.List("io.serializations"), func(s string) bool { return !slices.Contains(defaultSerializations, s) })
	class := in.loadHierarchy(name)
	isAvro := class.isSubtypeOf("org.apache.avro.specific.SpecificRecord") || class.isSubtypeOf(ioPackage+"serializer.avro.AvroReflectSerializable")
	return !custom && !isAvro && class.complete && !class.isSubtypeOf(ioPackage+"Writable")
}

// checkShuffleType returns an error for a type that a map task cannot serialize or, for keys, cannot sort.
func (in *inspection) checkShuffleType(part int, actual recordType) error {
	if actual.class == "" {
		return nil
	}
	switch class := in.loadHierarchy(actual.class); {
	case class.hasFlag(classfile.Abstract):
	case in.isUnserializable(actual.class):
		faultErr := fault.New(fault.TypeMismatch, "%s emits %ss of %s, which is not a Writable", actual.origin, partNames[part], actual.class)
		if writable := writableByJDKType[actual.class]; writable != "" {
			return faultErr.WithHint("use %s", ioPackage+writable)
		}
		return faultErr.WithHint("implement %sWritable, or add its serialization to io.serializations", ioPackage)
	case part == keyPart && class.complete && !class.isSubtypeOf(ioPackage+"WritableComparable") && in.job.Get(sortComparatorKey) == "":
		return fault.New(fault.TypeMismatch, "%s emits keys of %s, which cannot be sorted", actual.origin, actual.class).
			WithHint("implement %sWritableComparable, or set %s", ioPackage, sortComparatorKey)
	}
	return nil
}
