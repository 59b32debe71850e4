package jobclass

import (
	"fmt"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

const checkOutputSpecs = "checkOutputSpecs"

// splitMethods are the methods through which a subclass of FileInputFormat can change its splits. configure and
// setConf run first, and can change the job's properties.
var splitMethods = []string{
	"getSplits", "listStatus", "addInputPathRecursively", "computeSplitSize", "getFormatMinSplitSize", "setMinSplitSize",
	"makeSplit", "getBlockIndex", "getSplitHosts", "configure", "setConf",
}

// analyzeFormats determines whether the splits and the output check can be computed without Java.
func (in *inspection) analyzeFormats() error {
	for _, s := range in.sources {
		rule, reason := in.findSplitRule(s.format.hierarchy)
		if reason == "" {
			in.Rules[s.format.name] = rule
		} else {
			in.requireJava("input format %s %s", s.format.name, reason)
		}
		if !in.usesMultipleInputs() {
			in.FileInput = reason == "" || in.readsInputPaths(s.format.hierarchy)
		}
	}
	if filter := in.job.Get(pathFilterKey); filter != "" {
		in.requireJava("the input is filtered by %s", filter)
	}
	if format := in.roleClasses[outputFormat]; format != nil {
		return in.analyzeOutputFormat(format)
	}
	in.FileOutput = true
	return nil
}

func (in *inspection) requireJava(format string, args ...any) {
	if in.NeedsJava == "" {
		in.NeedsJava = fmt.Sprintf(format, args...)
	}
}

// findSplitRule returns the split rule that format provably follows, or the reason why there is none.
func (in *inspection) findSplitRule(format *hierarchy) (rule split.Rule, reason string) {
	var splitable *classfile.Method
	name := format.name
	for _, c := range append(slices.Clone(format.chain), nil) {
		if rule, known := split.GetRule(name, in.target.Generation); known {
			if splitable == nil {
				return rule, ""
			}
			if always, constant := splitable.GetConstantResult(); constant {
				return rule.WithSplitable(always), ""
			}
			return split.Rule{}, "decides in code which files can be split"
		}
		if c == nil || c.jar == "" {
			break
		}
		for _, m := range c.Methods {
			if slices.Contains(splitMethods, m.Name) && !m.Flags.Has(classfile.Static) {
				return split.Rule{}, "has its own " + m.Name
			}
			for call := range m.ListCalls() {
				if call.Name == "setMinSplitSize" {
					return split.Rule{}, "calls setMinSplitSize"
				}
			}
			if splitable == nil && m.Name == "isSplitable" && m.Descriptor == getSplitableDescriptor(in.mapAPI) {
				splitable = m
			}
		}
		name = c.Super
	}
	return split.Rule{}, "computes splits in a way that only Java can reproduce"
}

func getSplitableDescriptor(a api) string {
	return "(Lorg/apache/hadoop/" + selectByAPI(a, "fs/FileSystem", "mapreduce/JobContext") + ";Lorg/apache/hadoop/fs/Path;)Z"
}

// readsInputPaths reports whether format requires input paths, or the job has set some.
func (in *inspection) readsInputPaths(format *hierarchy) bool {
	for m, owner := range format.listMethods() {
		if owner.jar != "" && slices.Contains(splitMethods, m.Name) {
			return in.job.Get(inputDirKey) != ""
		}
	}
	return format.isSubtypeOf(selectByAPI(in.mapAPI, oldPackage, newPackage+"lib.input.")+"FileInputFormat") || in.job.Get(inputDirKey) != ""
}

func (in *inspection) analyzeOutputFormat(format *roleClass) error {
	if wrapped := in.job.Get(lazyFormatKey); wrapped != "" && format.isLibrary() && getSimpleName(format.name) == "LazyOutputFormat" {
		var err error
		if format, err = in.validateRoleClass(outputFormat, lazyFormatKey, wrapped); err != nil {
			return err
		}
		if format.apis&in.outputAPI == 0 {
			return in.newMixedAPIError(format, in.outputAPI, "the job's LazyOutputFormat")
		}
	}
	fileFormat := selectByAPI(in.outputAPI, oldPackage, newPackage+"lib.output.") + "FileOutputFormat"
	in.FileOutput = format.isSubtypeOf(fileFormat)
	switch check, owner := findOutputCheck(format.hierarchy, in.outputAPI); {
	case check == nil:
		in.requireJava("the %s of output format %s cannot be read here", checkOutputSpecs, format.name)
	case owner.Name == fileFormat, isNoOpCheck(check, owner) && !in.FileOutput:
		return nil
	default:
		in.requireJava("output format %s has its own %s", format.name, checkOutputSpecs)
	}
	in.FileOutput = in.FileOutput || in.job.Get(outputDirKey) != ""
	return nil
}

// findOutputCheck returns the checkOutputSpecs method that Hadoop's client would call, and its declaring class.
func findOutputCheck(format *hierarchy, a api) (*classfile.Method, *class) {
	descriptor := selectByAPI(a, "(Lorg/apache/hadoop/fs/FileSystem;Lorg/apache/hadoop/mapred/JobConf;)V", "(Lorg/apache/hadoop/mapreduce/JobContext;)V")
	for m, owner := range format.listMethods() {
		if m.Name == checkOutputSpecs && (owner.jar == "" || m.Descriptor == descriptor) {
			return m, owner
		}
	}
	return nil, nil
}

func isNoOpCheck(check *classfile.Method, owner *class) bool {
	return check.IsEmpty() || owner.jar == "" && slices.Contains([]string{"NullOutputFormat", "DBOutputFormat"}, getSimpleName(owner.Name))
}
