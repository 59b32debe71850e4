package split

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

func newNoMatchFault(fsys hadoop.FileSystem, pattern string) error {
	return fault.New(fault.InputNotFound, "input %s matches nothing on %s", pattern, fsys.URI()).
		WithHint("check the path; data in the bundle is named as ./NAME")
}

// NewEmptyInputFault is the refusal of an input pattern that matches only directories with no files.
func NewEmptyInputFault(pattern string) error {
	return fault.New(fault.InputNotFound, "input %s has no files, apart from names that start with _ or a dot", pattern).
		WithHint("send the job again when its input has arrived, or set allow_empty_input = true")
}

// requireFiles refuses a pattern of g that contributed no file. It makes calls only for a pattern that yielded only
// directories.
func (p *planner) requireFiles(ctx context.Context, g *group, files []*file) error {
	if !p.RequireFiles {
		return nil
	}
	hasFile := map[string]bool{}
	ignoresDirectories := p.ignoresDirectories()
	for _, f := range files {
		if !f.isDir || !ignoresDirectories {
			hasFile[*f.pattern] = hasFile[*f.pattern] || !f.isDir
		}
	}
	for _, pattern := range g.patterns {
		if found, hasEntry := hasFile[pattern]; !hasEntry {
			return NewEmptyInputFault(pattern)
		} else if !found {
			if err := CheckInput(ctx, p.FS, p.Generation, []string{pattern}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) ignoresDirectories() bool {
	return p.Generation == hadoop.Hadoop3 && p.Conf.Bool(ignoreDirsKey, false)
}

var errFileFound = errors.New("a file was found")

// CheckInput refuses a pattern that leads to no file at any depth. It is for jobs whose splits Compute does not
// compute, and stops at each pattern's first file.
func CheckInput(ctx context.Context, fsys hadoop.FileSystem, gen hadoop.Generation, patterns []string) error {
	globber := hpath.NewGlobber(fsys, gen)
	_, err := hpath.FlatMapParallel(ctx, patterns, func(ctx context.Context, pattern string) ([]struct{}, error) {
		matches, err := globber.Glob(ctx, pattern)
		if err != nil {
			return nil, err
		} else if len(matches) == 0 {
			return nil, newNoMatchFault(fsys, pattern)
		}
		if !isHidden(hadoop.FileInfo{Path: path.Base(pattern)}) { // Java code may read a hidden path that it is given by name
			matches = slices.DeleteFunc(matches, isHidden)
		}
		switch err := searchForFile(ctx, fsys, matches); {
		case err == nil:
			return nil, NewEmptyInputFault(pattern)
		case errors.Is(err, errFileFound):
			return nil, nil
		default:
			return nil, err
		}
	})
	return err
}

// searchForFile returns errFileFound if entries has a file, or a directory with a file that is not hidden below it.
func searchForFile(ctx context.Context, fsys hadoop.FileSystem, entries []hadoop.FileInfo) error {
	if slices.ContainsFunc(entries, func(entry hadoop.FileInfo) bool { return !entry.IsDir }) {
		return errFileFound
	}
	for _, dir := range entries {
		err := fsys.List(ctx, dir.Path, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
			return searchForFile(ctx, fsys, slices.DeleteFunc(page, isHidden))
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
