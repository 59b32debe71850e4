package collect

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/store"
)

// Collector selects, copies and verifies the files that a descriptor requires.
type Collector struct {
	job         *bundle.Job
	kind        Kind
	rules       Rules
	name        string
	copies      *store.Store
	bundleFiles fileList
	// listSiblings is nil unless the bundle is loose, or was packed from a loose one.
	listSiblings  func() (fileList, error)
	listLibraries func() (fileList, error)

	jar                            *selection
	tmpjars, tmpfiles, tmparchives []selection
	inputFiles                     fileList
	inputs                         map[string][]string
	origins                        map[*file]string
	openJars                       map[*file]*jar.Jar

	// hasSearched is true if a pattern or a search selected uploaded files, so that more may follow.
	hasSearched bool
	// unverifiedFiles holds the scripts and data files, which only a marker can prove complete.
	unverifiedFiles fileList
}

// selection is a local file or, if file is nil, a path in HDFS.
type selection struct {
	*file
	hdfsPath string
	link     string
}

func (c *Collector) collectContents(ctx context.Context) (journal.Contents, error) {
	c.inputs, c.origins, c.openJars = map[string][]string{}, map[*file]string{}, map[*file]*jar.Jar{}
	defer func() {
		for _, opened := range c.openJars {
			_ = opened.Close() // read only
		}
	}()
	if err := c.kind.CollectFiles(ctx, c); err != nil {
		return journal.Contents{}, err
	}
	if err := c.copySelectedFiles(ctx); err != nil {
		return journal.Contents{}, err
	}
	contents := journal.Contents{Tmpfiles: listItems(c.tmpfiles), Tmparchives: listItems(c.tmparchives), Data: listItems(newSelections(c.inputFiles, "")), Inputs: c.inputs}
	isListed := map[string]bool{}
	if c.jar != nil {
		contents.Jar = &listItems([]selection{*c.jar})[0]
		isListed[contents.Jar.SHA256+c.jar.hdfsPath] = true
	}
	for _, library := range listItems(c.tmpjars) {
		key := library.SHA256
		if key == "" {
			key = library.Name
		}
		if !isListed[key] {
			isListed[key] = true
			contents.Tmpjars = append(contents.Tmpjars, library)
		}
	}
	return contents, nil
}

// Rules holds the choices of a job kind for CollectJobFiles.
type Rules struct {
	// DefaultToOnlyJar makes the only jar of a directory or an archive the job jar, if none contains the job's first class.
	DefaultToOnlyJar bool
	// RequireJar makes it an error if no job jar can be selected.
	RequireJar bool
	// NormalizeScript, if set, rewrites each small file that tasks receive, and reports whether it changed it.
	NormalizeScript func(content []byte) ([]byte, bool)
}

// CollectJobFiles selects the files that the descriptor names, the job jar, and the jars that contain the job's classes.
func (c *Collector) CollectJobFiles(ctx context.Context, rules Rules) error {
	c.rules = rules
	for _, step := range []func(context.Context) error{c.collectNamedFiles, c.copySelectedFiles, c.collectClasses} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func newSelections(files fileList, link string) []selection {
	all := make([]selection, len(files))
	for i, f := range files {
		all[i] = selection{file: f, link: link}
	}
	return all
}

func listItems(selections []selection) []journal.Item {
	var all []journal.Item
	seen := map[journal.Item]bool{}
	for _, selected := range selections {
		item := journal.Item{Name: selected.hdfsPath, Link: selected.link}
		if selected.file != nil {
			item.Name, item.SHA256 = selected.name, selected.digest
		}
		if !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}

func (c *Collector) collectNamedFiles(ctx context.Context) (err error) {
	if ref := c.job.Jar; ref != nil {
		found, err := c.selectRefs(ctx, []bundle.Ref{*ref}, selectJars)
		if err != nil {
			return err
		}
		if len(found) != 1 {
			return fault.New(fault.AmbiguousBundle, "%s: %s matches %d jars", ref.Key, ref.Path, len(found)).WithHint("name one jar, and put the others in tmpjars")
		}
		c.jar = &found[0]
	}
	if c.tmpjars, err = c.selectRefs(ctx, c.job.Tmpjars, selectJars); err != nil {
		return err
	}
	if c.tmpfiles, err = c.selectRefs(ctx, c.job.Tmpfiles, c.selectFiles); err != nil {
		return err
	}
	for _, item := range c.tmpfiles {
		if item.file != nil && item.dropPath != "" {
			c.unverifiedFiles = append(c.unverifiedFiles, item.file)
		}
	}
	archives, err := c.selectRefs(ctx, c.job.Tmparchives, c.selectFiles)
	if err != nil {
		return err
	}
	for _, item := range archives {
		if item.file != nil && getArchiveVerifier(item.name) == nil {
			c.unverifiedFiles = append(c.unverifiedFiles, item.file)
		}
	}
	c.tmparchives = append(archives, c.tmparchives...)
	inputs := slices.DeleteFunc(slices.Clone(c.job.Inputs), func(ref bundle.Ref) bool { return ref.Location == bundle.OnCluster })
	for index, found := range c.bundleFiles.findRefs(inputs) {
		if err := c.checkMatch(inputs[index], found, false); err != nil {
			return err
		}
		c.inputs[inputs[index].Path], c.inputFiles = found.roots, append(c.inputFiles, found.files...)
	}
	c.unverifiedFiles = append(c.unverifiedFiles, c.inputFiles...)
	return nil
}

// selectRefs looks up each of refs in the bundle, then in the drop's libraries, and passes its match to
// selectFromMatch.
func (c *Collector) selectRefs(ctx context.Context, refs []bundle.Ref, selectFromMatch func(context.Context, bundle.Ref, match) ([]selection, error)) ([]selection, error) {
	localRefs := slices.DeleteFunc(slices.Clone(refs), func(ref bundle.Ref) bool { return ref.Location == bundle.OnCluster })
	inBundle := c.bundleFiles.findRefs(localRefs)
	findInLibraries := sync.OnceValues(func() ([]match, error) {
		libraries, err := c.listLibraries()
		return libraries.findRefs(localRefs), err
	})
	var all []selection
	localIndex := -1
	for _, ref := range refs {
		if ref.Location == bundle.OnCluster {
			all = append(all, selection{hdfsPath: ref.Path, link: ref.Link})
			continue
		}
		localIndex++
		found := inBundle[localIndex]
		isLibrary := found.err == nil && len(found.files) == 0
		if isLibrary {
			inLibraries, err := findInLibraries()
			if err != nil {
				return nil, err
			}
			found = inLibraries[localIndex]
		}
		if err := c.checkMatch(ref, found, isLibrary); err != nil {
			return nil, err
		}
		selected, err := selectFromMatch(ctx, ref, found)
		if err != nil {
			return nil, err
		}
		all = append(all, selected...)
	}
	return all, nil
}

// selectJars returns a file that ref names, whatever its extension, or else the jars of a directory or a pattern.
func selectJars(_ context.Context, ref bundle.Ref, found match) ([]selection, error) {
	if !ref.Pattern && found.isSingleFile() {
		return newSelections(found.files[:1], ref.Link), nil
	}
	return newSelections(found.files.filterByName(IsJar), ""), nil
}

// selectFiles returns the matched files. It adds each matched directory to tmparchives, from which tasks get the
// directory.
func (c *Collector) selectFiles(ctx context.Context, ref bundle.Ref, found match) ([]selection, error) {
	if ref.Link != "" && len(found.roots) > 1 {
		return nil, fault.New(fault.AmbiguousBundle, "%s: %s matches %d files, and only one can be called %s", ref.Key, ref.Path, len(found.roots), ref.Link).
			WithHint("name each file, or leave out the #name")
	}
	filesByRoot := map[string]fileList{}
	for _, f := range found.files {
		for _, root := range listAncestors(f.name) {
			filesByRoot[root] = append(filesByRoot[root], f)
		}
	}
	var all []selection
	for _, root := range found.roots {
		rootFiles := filesByRoot[root]
		if rootFiles[0].name == root {
			all = append(all, selection{file: rootFiles[0], link: ref.Link})
			continue
		}
		c.unverifiedFiles = append(c.unverifiedFiles, rootFiles...)
		if err := c.addDirectoryArchive(ctx, root, ref.Link, rootFiles); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkMatch returns an error if found, the match of ref, is empty or ambiguous.
// isLibrary is true if the bundle had no match, so that found comes from the drop's libraries.
func (c *Collector) checkMatch(ref bundle.Ref, found match, isLibrary bool) error {
	if found.err != nil {
		return found.err
	}
	if len(found.files) == 0 {
		searchPath := "the bundle"
		if isLibrary {
			searchPath += " or the drop's libraries"
		}
		missing := fault.New(fault.MissingFile, "%s: %s names %s, which is not in %s", c.job.File, ref.Key, ref.Path, searchPath)
		if ref.Location == bundle.ByBaseName && strings.HasPrefix(ref.Origin, "/") {
			return missing.WithHint("upload it, or write hdfs://%s if it is in HDFS", ref.Origin)
		}
		return missing.WithHint("upload it, or correct the name")
	}
	if !isLibrary && (ref.Pattern || !found.isSingleFile()) {
		c.hasSearched = true
	}
	if ref.Location == bundle.ByBaseName && !ref.Pattern {
		if other, isUsed := c.origins[found.files[0]]; isUsed && other != ref.Origin {
			return fault.New(fault.AmbiguousBundle, "%s: both %s and %s would mean %s", ref.Key, other, ref.Origin, found.roots[0]).
				WithHint("send a directory bundle with each file under the name of its own parent directory, or name the file once")
		}
		c.origins[found.files[0]] = ref.Origin
	}
	return nil
}
