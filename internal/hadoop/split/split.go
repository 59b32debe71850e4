// Package split computes a job's input splits, byte for byte as each generation's own client does.
package split

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

// Limits on one job.
const (
	// MaxFiles is the maximum number of input files and directories.
	MaxFiles = 250_000
	// MaxSplits is the maximum number of splits.
	MaxSplits = 250_000
)

// ErrNeedsJava means that only Java code can compute the splits: the job has an input format, a path filter or a codec
// whose rule is not known here, or it counts the lines of an erasure-coded file.
var ErrNeedsJava = errors.New("the splits need Java")

const pathFilterKey = "mapreduce.input.pathFilter.class"

// Request holds the arguments of Compute.
type Request struct {
	FS         hadoop.FileSystem
	Generation hadoop.Generation
	Conf       *conf.Conf // selects the API, the input format and its settings

	// Inputs are absolute patterns with no scheme. MultipleInputs has its own in Conf.
	Inputs []string

	// Rules are by input format class. Hadoop's own formats need no entry.
	Rules map[string]Rule

	// RequireFiles refuses a pattern that matches only directories with no files.
	RequireFiles bool

	// FindServiceCodecs returns the codec classes that the job's jars register as a service, and whether
	// it could read every jar. It may be nil, and is called only if a codec could change a split.
	FindServiceCodecs func() (classes []string, complete bool, err error)
}

// Compute lists the input and computes its splits. It has no side effects.
func Compute(ctx context.Context, req Request) (*Plan, error) {
	if filter := req.Conf.Get(pathFilterKey); filter != "" {
		return nil, fmt.Errorf("%w: path filter %s", ErrNeedsJava, filter)
	}
	p := &planner{
		Request: req,
		newAPI:  usesNewAPI(req.Conf),
		codecs:  getConfiguredCodecs(req.Conf, req.Generation),
		globber: hpath.NewGlobber(req.FS, req.Generation),
	}
	p.getCodecs = sync.OnceValues(p.loadServiceCodecs)
	groups, err := p.groupInputs()
	if err != nil {
		return nil, err
	}
	splits, err := hpath.FlatMapParallel(ctx, groups, p.splitGroup)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(splits, func(a, b fileSplit) int { return cmp.Compare(b.length, a.length) })
	return p.buildPlan(splits)
}

func usesNewAPI(job *conf.Conf) bool { return job.Bool("mapred.mapper.new-api", false) }

// planner is the state of one Compute.
type planner struct {
	Request
	newAPI  bool
	codecs  codecs
	globber *hpath.Globber

	getCodecs func() (codecs, error) // codecs, with those of Request.FindServiceCodecs

	listedCount, fileCount, splitCount atomic.Int64
	nodes                              nodeTable
}

// group is the input that one call of getSplits covers.
type group struct {
	patterns []string
	format   string
	rule     Rule
	mapper   string // only under MultipleInputs, which tags each split with format and mapper
}

// fileSplit is a split before it is serialized.
type fileSplit struct {
	group         *group
	path          string
	start, length int64
	hosts         []string
}

func (p *planner) splitGroup(ctx context.Context, g *group) ([]fileSplit, error) {
	files, err := p.listInputFiles(ctx, g)
	if err != nil {
		return nil, err
	}
	if g.rule.byLines {
		return p.splitByLines(ctx, g, files)
	}
	return p.splitBySize(g, files)
}

// countSplit counts one split, and fails above MaxSplits.
func (p *planner) countSplit(g *group) error {
	if p.splitCount.Add(1) <= MaxSplits {
		return nil
	}
	return fault.New(fault.LimitExceeded, "the input yields more than %d splits", MaxSplits).WithHint("%s", getSplitLimitHint(g))
}

func getSplitLimitHint(g *group) string {
	if g.rule.byLines {
		return "raise " + linesKey
	}
	return "raise " + minSizeKey + ", or merge small files"
}
