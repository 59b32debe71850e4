package plan

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
	"github.com/jobdrop/jobdrop/internal/journal"
)

const (
	// UserJarLink is the name of the user's jar in the task directory of a launcher job.
	UserJarLink = "jobdrop-job-jar"

	// MaxConcurrentFiles is the number of one job's files that are looked up or written concurrently.
	MaxConcurrentFiles = 64
)

// NewLinkSet returns a set of the names that are reserved in a task's directory.
func NewLinkSet() map[string]bool {
	return map[string]bool{"job.jar": true, "job.xml": true, "jobSubmitDir": true, "tmp": true, UserJarLink: true}
}

// File is a file that the tasks get. If Item has a digest, it has yet to be uploaded, and only Link is set in CacheFile.
type File struct {
	hadoop.CacheFile
	Item journal.Item
}

// Files is a job's files, with the patterns in HDFS expanded.
type Files struct {
	Jar                        []File // at most one
	Libraries, Files, Archives []File
}

// ListCacheFiles returns files as the scheduler takes them.
func ListCacheFiles(files []File) []hadoop.CacheFile {
	cacheFiles := make([]hadoop.CacheFile, len(files))
	for index, file := range files {
		cacheFiles[index] = file.CacheFile
	}
	return cacheFiles
}

// ResolveFiles looks up the job's files that are in HDFS, and refuses names that a task could not open.
func (p *Plan) ResolveFiles(ctx context.Context) (Files, error) {
	d := &p.draft
	itemsByKey := map[string][]journal.Item{"tmpjars": d.Contents.Tmpjars, "tmpfiles": d.Contents.Tmpfiles, "tmparchives": d.Contents.Tmparchives}
	if p.HasJar() {
		itemsByKey["jar"] = []journal.Item{*d.Contents.Jar}
	}
	matches, err := d.globRemoteItems(ctx, itemsByKey)
	if err != nil {
		return Files{}, err
	}
	expand := func(key string) []File { return expandItems(itemsByKey[key], matches) }
	files := Files{Jar: expand("jar"), Libraries: expand("tmpjars"), Files: expand("tmpfiles"), Archives: expand("tmparchives")}

	// A task opens files and archives by name, so two cannot share one. Libraries are renamed when they are staged.
	links := NewLinkSet()
	for index, file := range slices.Concat(files.Files, files.Archives) {
		if links[file.Link] {
			key := "tmpfiles"
			if index >= len(files.Files) {
				key = "tmparchives"
			}
			return Files{}, fault.New(fault.AmbiguousBundle, "%s: %s: the name %s is taken in the task's directory", d.Job.File, key, file.Link).
				WithHint("give the file another, as in %s#other", file.Link)
		}
		links[file.Link] = true
	}
	return files, d.addDescriptorName(submitter.CheckCacheFiles(d.Cluster.Generation, submitter.CacheFiles{
		Jar: ListCacheFiles(files.Jar), Libraries: ListCacheFiles(files.Libraries), Files: ListCacheFiles(files.Files),
		Archives: ListCacheFiles(files.Archives), IsStreaming: d.UsesStreamingJar,
	}))
}

// globRemoteItems returns the matches of each item that is a pattern in HDFS, by pattern.
func (d *Draft) globRemoteItems(ctx context.Context, itemsByKey map[string][]journal.Item) (map[string][]hadoop.FileInfo, error) {
	var mu sync.Mutex
	matchesByPattern := map[string][]hadoop.FileInfo{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(MaxConcurrentFiles)
	for key, items := range itemsByKey {
		for _, item := range items {
			if item.SHA256 != "" {
				continue
			}
			group.Go(func() error {
				matches, err := d.globRemoteItem(ctx, key, item.Name)
				mu.Lock()
				defer mu.Unlock()
				matchesByPattern[item.Name] = matches
				return err
			})
		}
	}
	return matchesByPattern, group.Wait()
}

func (d *Draft) globRemoteItem(ctx context.Context, key, pattern string) ([]hadoop.FileInfo, error) {
	matches, err := hpath.Glob(ctx, d.Cluster.FS, d.Cluster.Generation, pattern)
	switch descriptor := d.Job.File; {
	case err != nil:
		return nil, err
	case len(matches) == 0:
		return nil, fault.New(fault.MissingFile, "%s: %s names %s, which is not in HDFS", descriptor, key, pattern).WithHint("put it there, or correct the path")
	case len(matches) > 1 && key == "jar":
		return nil, fault.New(fault.AmbiguousBundle, "%s: jar: %s matches %d files", descriptor, pattern, len(matches)).
			WithHint("name one jar, and put the others in tmpjars")
	case len(matches) > collect.MaxBundleFiles:
		return nil, fault.New(fault.LimitExceeded, "%s: %s: %s matches more than %d files", descriptor, key, pattern, collect.MaxBundleFiles).WithHint("narrow the pattern")
	}
	for _, match := range matches {
		if match.IsDir && key != "tmpfiles" {
			return nil, fault.New(fault.BadDescriptor, "%s: %s names the directory %s", d.Job.File, key, match.Path).WithHint("name files, as in %s/*.jar", match.Path)
		}
	}
	return matches, nil
}

// expandItems replaces each pattern among items with its matches. A file in HDFS is kept once for each link name.
func expandItems(items []journal.Item, matchesByPattern map[string][]hadoop.FileInfo) (files []File) {
	seen := map[journal.Item]bool{}
	for _, item := range items {
		if item.SHA256 != "" {
			files = append(files, File{CacheFile: hadoop.CacheFile{Link: cmp.Or(item.Link, path.Base(item.Name))}, Item: item})
			continue
		}
		for _, match := range matchesByPattern[item.Name] {
			if remote := (journal.Item{Name: match.Path, Link: cmp.Or(item.Link, path.Base(match.Path))}); !seen[remote] {
				seen[remote] = true
				files = append(files, File{CacheFile: hadoop.CacheFile{FileInfo: match, Link: remote.Link}, Item: remote})
			}
		}
	}
	return files
}
