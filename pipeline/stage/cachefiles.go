package stage

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// uploadCacheFiles writes the libraries, files and archives to HDFS, and lists them in job.
func (s *Stager) uploadCacheFiles(ctx context.Context, job *hadoop.Job, resolved plan.Files, isLauncher bool) ([]bundle.Library, error) {
	libraries, files, archives := slices.Clone(resolved.Libraries), slices.Clone(resolved.Files), slices.Clone(resolved.Archives)
	if isLauncher && len(resolved.Jar) > 0 {
		files = append(files, resolved.Jar[0])
		files[len(files)-1].Link = plan.UserJarLink
	}
	links := plan.NewLinkSet()
	for _, file := range slices.Concat(files, archives) {
		links[file.Link] = true
	}
	receiptLibraries := make([]bundle.Library, len(libraries))
	for index, library := range libraries {
		libraries[index].Link = addUniqueName(links, sanitizeName(library.Link))
		receiptLibraries[index] = bundle.Library{File: journal.ListFiles(library.Item)[0], Cached: library.Item.SHA256 == ""}
	}

	// A driver's jobs use these files too, and may outlive the directory of the driver's own job.
	parent := job.Dir
	if job.Driver {
		parent = s.Plan.GetWorkDir()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(plan.MaxConcurrentFiles)
	for dir, list := range map[string][]plan.File{"libjars": libraries, "files": files, "archives": archives} {
		names := map[string]bool{}
		for index := range list {
			switch file := &list[index]; {
			case file.Item.SHA256 == "":
			case dir == "libjars" && s.UseCache:
				group.Go(func() error {
					return s.Copies.Read(file.Item.SHA256, func(content *io.SectionReader) (err error) {
						file.FileInfo, receiptLibraries[index].Cached, err = s.Conn.Cache.GetOrUpload(ctx, NewLibrary(file.Item.SHA256, content, job.Conf))
						return err
					})
				})
			default:
				target := path.Join(parent, dir, addUniqueName(names, sanitizeName(file.Item.Name)))
				group.Go(func() (err error) {
					file.FileInfo, err = s.uploadCopyWithParent(ctx, file.Item.SHA256, target, getReplication(job.Conf))
					return err
				})
			}
		}
	}
	err := group.Wait()
	job.Libraries, job.Files, job.Archives = plan.ListCacheFiles(libraries), plan.ListCacheFiles(files), plan.ListCacheFiles(archives)
	return receiptLibraries, err
}

var unsafeCharacters = regexp.MustCompile(`^[._-]|[^\w.-]+`)

// sanitizeName returns the base name of file in characters that a TaskTracker can pass to a shell.
func sanitizeName(file string) string { return unsafeCharacters.ReplaceAllString(path.Base(file), "x") }

// addUniqueName adds name to usedNames, with a numeric prefix if it is there already, and returns what it added.
func addUniqueName(usedNames map[string]bool, name string) string {
	uniqueName := name
	for n := len(usedNames); usedNames[uniqueName]; n++ {
		uniqueName = fmt.Sprintf("%d-%s", n, name)
	}
	usedNames[uniqueName] = true
	return uniqueName
}
