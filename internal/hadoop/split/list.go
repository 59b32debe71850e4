package split

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

const (
	recursiveKey  = "mapreduce.input.fileinputformat.input.dir.recursive"
	ignoreDirsKey = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"

	// locateBatchSize is the number of files whose hadoop.Block lists are in memory at once.
	locateBatchSize = 2000
)

// file holds the fields of a hadoop.FileInfo that splitting needs, in a third of the memory.
type file struct {
	path            string
	isDir           bool
	size, blockSize int64
	blocks          []block
	pattern         *string // the input pattern that matched it or its ancestor
}

// listInputFiles returns a group's input files in the order of Hadoop's listStatus.
func (p *planner) listInputFiles(ctx context.Context, g *group) ([]*file, error) {
	if len(g.patterns) == 0 {
		return nil, fault.New(fault.BadDescriptor, "the job has no input").WithHint("set input")
	}
	files, err := hpath.FlatMapParallel(ctx, g.patterns, func(ctx context.Context, pattern string) ([]*file, error) {
		matches, err := p.matchPattern(ctx, g, pattern)
		for _, match := range matches {
			match.pattern = &pattern
		}
		return matches, err
	})
	if err != nil {
		return nil, err
	}
	recursive := p.Generation != hadoop.Hadoop1 && p.Conf.Bool(recursiveKey, false)
	for hasDirs := true; hasDirs; hasDirs = recursive && slices.ContainsFunc(files, isDir) {
		if files, err = replaceDirs(ctx, g, files, p.listEntries); err != nil {
			return nil, err
		}
	}
	if g.rule.sequence {
		if files, err = replaceDirs(ctx, g, files, p.findMapFileData); err != nil {
			return nil, err
		}
	}
	p.fileCount.Add(int64(len(files)))
	if err := p.requireFiles(ctx, g, files); err != nil {
		return nil, err
	}
	return p.filterNestedDirs(g, files)
}

func isDir(f *file) bool { return f.isDir }

func isHidden(info hadoop.FileInfo) bool {
	name := path.Base(info.Path)
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
}

// matchPattern returns the files and directories that pattern matches.
func (p *planner) matchPattern(ctx context.Context, g *group, pattern string) ([]*file, error) {
	matches, err := p.globber.Glob(ctx, pattern)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		return nil, newNoMatchFault(p.FS, pattern)
	}
	if matches = slices.DeleteFunc(matches, isHidden); len(matches) == 0 {
		return nil, fault.New(fault.InputNotFound, "input %s matches only names that start with _ or a dot", pattern).
			WithHint("Hadoop skips such names: rename them")
	}
	return p.locateFiles(ctx, g, matches)
}

// locateFiles fetches the block locations of infos, and converts them to files.
func (p *planner) locateFiles(ctx context.Context, g *group, infos []hadoop.FileInfo) (files []*file, err error) {
	for batch := range slices.Chunk(infos, locateBatchSize) {
		var toLocate []hadoop.FileInfo
		for _, info := range batch {
			if !g.rule.byLines && !info.IsDir && info.Size > 0 {
				toLocate = append(toLocate, info)
			}
		}
		if len(toLocate) > 0 {
			if err := p.FS.Locate(ctx, toLocate); err != nil {
				return nil, wrapNotExist(err)
			}
		}
		for _, info := range batch {
			if len(toLocate) > 0 && toLocate[0].Path == info.Path {
				info, toLocate = toLocate[0], toLocate[1:]
			}
			if files, err = p.appendFile(files, g, info); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func (p *planner) appendFile(files []*file, g *group, info hadoop.FileInfo) ([]*file, error) {
	if info.Encrypted {
		return nil, fault.New(fault.Unsupported, "input %s is in an encryption zone", info.Path).
			WithHint("copy it out of the zone, or submit this job with Hadoop's own client")
	}
	if g.rule.byLines && info.ErasureCoded && !info.IsDir {
		return nil, fmt.Errorf("%w: the lines of the erasure-coded file %s", ErrNeedsJava, info.Path)
	}
	if p.listedCount.Add(1) > MaxFiles {
		return nil, fault.New(fault.LimitExceeded, "the input has more than %d files and directories", MaxFiles).
			WithHint("narrow the input, or merge small files")
	}
	return append(files, &file{info.Path, info.IsDir, info.Size, info.BlockSize, p.nodes.internBlocks(info), nil}), nil
}

// replaceDirs replaces each directory in files by the result of calling open on it.
func replaceDirs(ctx context.Context, g *group, files []*file, open func(context.Context, *group, string) ([]*file, error)) ([]*file, error) {
	var dirs []string
	for _, f := range files {
		if f.isDir {
			dirs = append(dirs, f.path)
		}
	}
	contents, err := hpath.FlatMapParallel(ctx, dirs, func(ctx context.Context, dir string) ([][]*file, error) {
		content, err := open(ctx, g, dir)
		return [][]*file{content}, err
	})
	if err != nil {
		return nil, err
	}
	var replaced []*file
	for _, f := range files {
		if f.isDir {
			for _, child := range contents[0] {
				child.pattern = f.pattern
			}
			replaced, contents = append(replaced, contents[0]...), contents[1:]
		} else {
			replaced = append(replaced, f)
		}
	}
	return replaced, nil
}

func (p *planner) listEntries(ctx context.Context, g *group, dir string) (files []*file, err error) {
	err = p.FS.List(ctx, dir, hadoop.Detail(!g.rule.byLines), func(page []hadoop.FileInfo) (err error) {
		for _, info := range page {
			if isHidden(info) {
				continue
			}
			if files, err = p.appendFile(files, g, info); err != nil {
				return err
			}
		}
		return nil
	})
	return files, wrapNotExist(err)
}

func (p *planner) findMapFileData(ctx context.Context, g *group, dir string) ([]*file, error) {
	info, err := p.FS.Stat(ctx, path.Join(dir, "data"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
		return nil, p.newNestedDirFault(dir, "a directory that is not a MapFile")
	}
	if err != nil {
		return nil, err
	}
	return p.locateFiles(ctx, g, []hadoop.FileInfo{info})
}

// filterNestedDirs drops or refuses the directories that remain in files.
func (p *planner) filterNestedDirs(g *group, files []*file) ([]*file, error) {
	first := slices.IndexFunc(files, isDir)
	_, isBuiltIn := GetRule(g.format, p.Generation)
	switch {
	case first < 0:
		return files, nil
	case g.rule.byLines:
	case p.ignoresDirectories():
		return slices.DeleteFunc(files, isDir), nil
	case p.newAPI && !isBuiltIn:
		// The new API makes an empty split of a directory, and a user's reader may expect it.
		return files, nil
	}
	return nil, p.newNestedDirFault(files[first].path, "a directory")
}

func (p *planner) newNestedDirFault(dir, what string) error {
	problem := fault.New(fault.BadInput, "the input contains %s, %s", dir, what)
	pattern := hpath.QuotePattern(path.Dir(dir)) + "/*"
	if p.Generation == hadoop.Hadoop1 {
		return problem.WithHint("Hadoop 1 reads one level only: give a pattern such as %s", pattern)
	}
	return problem.WithHint("set %s to true, or give a pattern such as %s", recursiveKey, pattern)
}

// wrapNotExist converts fs.ErrNotExist, for a path that was just listed, into a *fault.Error.
func wrapNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.InputNotFound, "part of the input was removed while it was read: %v", err).
			WithHint("send the job again when its input is no longer changing")
	}
	return err
}
