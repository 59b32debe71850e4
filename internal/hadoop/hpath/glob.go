package hpath

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// MaxMatches is the maximum number of paths that wildcards may match, including intermediate directories.
const MaxMatches = 250_000

// maxConcurrentCalls is high enough to hide the round-trip latency, and low enough not to fill the NameNode's call queue.
const maxConcurrentCalls = 32

// Glob returns the paths that an absolute pattern matches, including hidden ones, in the order of the Java client
// of generation gen. An empty result is not an error.
func Glob(ctx context.Context, fsys hadoop.FileSystem, gen hadoop.Generation, pattern string) ([]hadoop.FileInfo, error) {
	return NewGlobber(fsys, gen).Glob(ctx, pattern)
}

// Globber matches several patterns, which share one MaxMatches limit. It is safe for concurrent use.
type Globber struct {
	fs         hadoop.FileSystem
	gen        hadoop.Generation
	matchCount atomic.Int64
}

// NewGlobber returns a Globber with a match count of zero.
func NewGlobber(fsys hadoop.FileSystem, gen hadoop.Generation) *Globber {
	return &Globber{fs: fsys, gen: gen}
}

// Glob is like the Glob function, but counts its matches toward the limit of g.
func (g *Globber) Glob(ctx context.Context, pattern string) ([]hadoop.FileInfo, error) {
	alternatives, err := parsePattern(pattern)
	if err != nil {
		return nil, err
	}
	matches, err := FlatMapParallel(ctx, alternatives, g.matchComponents)
	if g.gen != hadoop.Hadoop1 && len(alternatives) > 1 {
		sortAsURIs(matches)
	}
	return matches, err
}

// FlatMapParallel calls find concurrently for each of items and concatenates the results in the order of items. The first
// error cancels the other calls.
func FlatMapParallel[Item, Result any](ctx context.Context, items []Item, find func(context.Context, Item) ([]Result, error)) ([]Result, error) {
	if len(items) == 1 {
		return find(ctx, items[0])
	}
	results := make([][]Result, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	for i, item := range items {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = find(ctx, item)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}

// matchComponents matches one alternative, component by component. Literal components need no RPC of their own.
func (g *Globber) matchComponents(ctx context.Context, components []component) ([]hadoop.FileInfo, error) {
	found := []hadoop.FileInfo{{Path: "/", IsDir: true}}
	literal := "." // the components since the last wildcard
	var err error
	for _, part := range components {
		if part.wildcard == nil {
			literal += "/" + part.name
			continue
		}
		found, err = FlatMapParallel(ctx, found, func(ctx context.Context, parent hadoop.FileInfo) ([]hadoop.FileInfo, error) {
			return g.matchChildren(ctx, parent, literal, part)
		})
		if err != nil {
			return nil, err
		}
		literal = "."
	}
	if literal != "." || len(components) == 0 {
		found, err = FlatMapParallel(ctx, found, func(ctx context.Context, parent hadoop.FileInfo) ([]hadoop.FileInfo, error) {
			if !parent.IsDir {
				return nil, nil
			}
			return g.statPath(ctx, path.Join(parent.Path, literal))
		})
	}
	if len(found) > 1 {
		sortAsURIs(found)
	}
	return found, err
}

// matchChildren returns the entries of parent/literal that the wildcard of part matches.
func (g *Globber) matchChildren(ctx context.Context, parent hadoop.FileInfo, literal string, part component) ([]hadoop.FileInfo, error) {
	if !parent.IsDir {
		if literal != "." {
			return nil, nil
		}
		return g.matchBelowFile(parent, part), nil
	}
	dir := path.Join(parent.Path, literal)
	var matches []hadoop.FileInfo
	entryCount := 0
	err := g.fs.List(ctx, dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		entryCount += len(page)
		for _, child := range page {
			if !part.wildcard.MatchString(path.Base(child.Path)) {
				continue
			}
			if g.matchCount.Add(1) > MaxMatches {
				return fault.New(fault.LimitExceeded, "the input's patterns match more than %d paths, the last of them in %s", MaxMatches, dir).
					WithHint("narrow the patterns, or merge small files")
			}
			matches = append(matches, child)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if literal != "." && entryCount <= 1 && !errors.Is(err, hadoop.ErrUnavailable) {
		// The literal components have not been checked, and listing a file returns one entry, so dir may be a file.
		found, err := g.statPath(ctx, dir)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, nil
		}
		if !found[0].IsDir {
			return g.matchBelowFile(found[0], part), nil
		}
	}
	return matches, err
}

// matchBelowFile returns what a wildcard matches one level below file. Hadoop 1 treats a file as its own only entry.
func (g *Globber) matchBelowFile(file hadoop.FileInfo, part component) []hadoop.FileInfo {
	if g.gen == hadoop.Hadoop1 && part.wildcard.MatchString(path.Base(file.Path)) {
		return []hadoop.FileInfo{file}
	}
	return nil
}

func (g *Globber) statPath(ctx context.Context, name string) ([]hadoop.FileInfo, error) {
	info, err := g.fs.Stat(ctx, name)
	if errors.Is(err, fs.ErrPermission) && name != "/" {
		// HDFS also returns a permission error for a path below a file. Treat that path as nonexistent.
		if parent, err := g.statPath(ctx, path.Dir(name)); err == nil && (len(parent) == 0 || !parent[0].IsDir) {
			return nil, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return []hadoop.FileInfo{info}, nil
}
