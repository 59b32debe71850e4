package jobclass

import (
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// source is an input format and the mapper of its records; mapper is nil for Hadoop's identity mapper.
type source struct{ format, mapper *roleClass }

// pathClass is one "path;class" item of MultipleInputs.
type pathClass struct{ path, class string }

func parsePathClasses(job *conf.Conf, key string) []pathClass {
	var pairs []pathClass
	for _, item := range job.List(key) {
		path, class, _ := strings.Cut(item, ";")
		pairs = append(pairs, pathClass{strings.TrimSpace(path), strings.TrimSpace(class)})
	}
	return pairs
}

func (in *inspection) usesMultipleInputs() bool {
	format := in.roleClasses[inputFormat]
	return format != nil && format.name == selectByAPI(in.mapAPI, oldPackage+"lib.", newPackage+"lib.input.")+"DelegatingInputFormat"
}

// findSources sets in.sources to the job's single pair of format and mapper, or to the pairs of MultipleInputs.
func (in *inspection) findSources() error {
	if !in.usesMultipleInputs() {
		format := in.roleClasses[inputFormat]
		if format == nil {
			text := selectByAPI(in.mapAPI, oldPackage, newPackage+"lib.input.") + "TextInputFormat"
			format = &roleClass{hierarchy: in.loadHierarchy(text), role: inputFormat, key: "the default input_format", apis: in.mapAPI}
		}
		in.sources = []source{{format, in.roleClasses[mapper]}}
		return nil
	}
	paths, formats, err := in.resolveDelegates(multipleFormatsKey, inputFormat)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return fault.New(fault.BadDescriptor, "the input format is DelegatingInputFormat, but %s is not set", multipleFormatsKey).
			WithHint("set it to a comma-separated list of path;class")
	}
	_, mappers, err := in.resolveDelegates(multipleMappersKey, mapper)
	if err != nil {
		return err
	}
	jobMapper := in.roleClasses[mapper]
	delegating := jobMapper != nil && jobMapper.isLibrary() && getSimpleName(jobMapper.name) == "DelegatingMapper"
	for _, path := range paths {
		s := source{formats[path], jobMapper}
		if delegating && mappers[path] != nil {
			s.mapper = mappers[path]
		}
		if !slices.Contains(in.sources, s) {
			in.sources = append(in.sources, s)
		}
	}
	return nil
}

// resolveDelegates validates the classes in the MultipleInputs property key, and returns them by path.
func (in *inspection) resolveDelegates(key string, r *role) (paths []string, byPath map[string]*roleClass, err error) {
	byPath = map[string]*roleClass{}
	byName := map[string]*roleClass{}
	var items []string
	for _, pair := range parsePathClasses(in.job, key) {
		if pair.class == "" {
			return nil, nil, fault.New(fault.BadDescriptor, "%s: %q has no class", key, pair.path).WithHint("write each item as path;class")
		}
		p := byName[pair.class]
		if p == nil {
			if p, err = in.validateRoleClass(r, key, pair.class); err != nil {
				return nil, nil, err
			}
			if p.apis&in.mapAPI == 0 {
				return nil, nil, in.newMixedAPIError(p, in.mapAPI, "the job's DelegatingInputFormat")
			}
			p.apis, byName[pair.class] = in.mapAPI, p
		}
		paths, byPath[pair.path], items = append(paths, pair.path), p, append(items, pair.path+";"+p.name)
	}
	if len(items) > 0 {
		in.job.Set(key, strings.Join(items, ","))
	}
	return paths, byPath, nil
}
