package split

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

const (
	formatsKey = "mapreduce.input.multipleinputs.dir.formats"
	mappersKey = "mapreduce.input.multipleinputs.dir.mappers"
)

// Source is one path of MultipleInputs.
type Source struct {
	Pattern        string // absolute, with no scheme
	Format, Mapper string
}

// ListSources returns the paths of a job that uses MultipleInputs, and nothing for
// any other. It refuses a path that is not on the file system.
func ListSources(job *conf.Conf, fsys hadoop.FileSystem) ([]Source, error) {
	if format := getInputFormat(job); format != newPackage+"DelegatingInputFormat" && format != oldPackage+"lib.DelegatingInputFormat" {
		return nil, nil
	}
	paths, formats, err := parseClassesByPath(job, formatsKey)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fault.New(fault.BadDescriptor, "the input format is that of MultipleInputs, but %s is not set", formatsKey).
			WithHint("set it to a list of path;class pairs")
	}
	_, mappers, err := parseClassesByPath(job, mappersKey)
	if err != nil {
		return nil, err
	}
	jobMapper := job.GetOr("mapred.mapper.class", oldPackage+"lib.IdentityMapper")
	if usesNewAPI(job) {
		jobMapper = job.GetOr("mapreduce.job.map.class", "org.apache.hadoop.mapreduce.Mapper")
	}
	sources := make([]Source, len(paths))
	for i, name := range paths {
		pattern, err := resolvePattern(name, job, fsys)
		if err != nil {
			return nil, err
		}
		mapper := cmp.Or(mappers[name], jobMapper)
		if strings.HasPrefix(mapper, "org.apache.hadoop.") && strings.HasSuffix(mapper, ".DelegatingMapper") {
			return nil, fault.New(fault.BadDescriptor, "%s names no mapper for %s", mappersKey, name).
				WithHint("add %s;CLASS, with the path spelt as in %s", name, formatsKey)
		}
		sources[i] = Source{Pattern: pattern, Format: formats[name], Mapper: mapper}
	}
	return sources, nil
}

func getInputFormat(job *conf.Conf) string {
	if usesNewAPI(job) {
		return job.GetOr("mapreduce.job.inputformat.class", newPackage+"TextInputFormat")
	}
	return job.GetOr("mapred.input.format.class", oldPackage+"TextInputFormat")
}

// parseClassesByPath reads a list of path;class pairs. For a repeated path the last pair wins.
func parseClassesByPath(job *conf.Conf, key string) (paths []string, classes map[string]string, err error) {
	classes = map[string]string{}
	for _, pair := range job.List(key) {
		name, class, _ := strings.Cut(pair, ";")
		name, class = strings.TrimSpace(name), strings.TrimSpace(class)
		if name == "" || class == "" {
			return nil, nil, fault.New(fault.BadDescriptor, "%s has the entry %q", key, pair).
				WithHint("write each entry as path;class, with no comma in the path")
		}
		if len(name) > 1 {
			name = strings.TrimSuffix(name, "/")
		}
		if classes[name] == "" {
			paths = append(paths, name)
		}
		classes[name] = class
	}
	return paths, classes, nil
}

// uriParts splits a path as Hadoop does, with no percent decoding.
var uriParts = regexp.MustCompile(`(?s)^(?:([^/:]*):)?(?://([^/]*))?(.*)$`)

func resolvePattern(name string, job *conf.Conf, fsys hadoop.FileSystem) (string, error) {
	parts := uriParts.FindStringSubmatch(name)
	scheme, authority, pattern := parts[1], parts[2], parts[3]
	if scheme != "" && !strings.EqualFold(scheme, "hdfs") || authority != "" && !fsys.Owns(authority) {
		return "", fault.New(fault.Forbidden, "%s names %s, which is not on this drop's cluster", formatsKey, name).
			WithHint("give a path on %s", fsys.URI())
	}
	if path.IsAbs(pattern) || authority != "" {
		return path.Join("/", pattern), nil
	}
	workDir := job.GetOr("mapreduce.job.working.dir", hpath.GetHomeDir(job, job.Get("mapreduce.job.user.name")))
	return path.Join("/", uriParts.FindStringSubmatch(workDir)[3], pattern), nil
}

// groupInputs divides the input as MultipleInputs does: the paths that share a format and a mapper are split together.
func (p *planner) groupInputs() ([]*group, error) {
	sources, err := ListSources(p.Conf, p.FS)
	if err != nil {
		return nil, err
	}
	var groups []*group
	if sources == nil {
		groups = append(groups, &group{patterns: p.Inputs, format: getInputFormat(p.Conf)})
	}
	byClasses := map[[2]string]*group{}
	for _, source := range sources {
		classes := [2]string{source.Format, source.Mapper}
		if byClasses[classes] == nil {
			byClasses[classes] = &group{format: source.Format, mapper: source.Mapper}
			groups = append(groups, byClasses[classes])
		}
		byClasses[classes].patterns = append(byClasses[classes].patterns, source.Pattern)
	}
	for _, g := range groups {
		if g.rule, err = p.findRule(g.format); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (p *planner) findRule(format string) (Rule, error) {
	rule, known := p.Rules[format]
	if !known {
		rule, known = GetRule(format, p.Generation)
	}
	if !known {
		return Rule{}, fmt.Errorf("%w: input format %s", ErrNeedsJava, format)
	}
	if rule.newAPI != p.newAPI {
		return Rule{}, fault.New(fault.MixedAPIs, "the input format %s and the mapper are of different APIs", format).
			WithHint("take both from org.apache.hadoop.mapred or both from org.apache.hadoop.mapreduce")
	}
	return rule, nil
}
