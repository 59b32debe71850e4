package collect

import (
	"context"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Sibling jars are the jars beside a loose descriptor, and in lib/, that it does not name. They are
// searched for a class that neither the bundle nor the drop's libraries contain.
//
// `jobdrop submit` does not know the drop's libraries. So it packs sibling jars apart from the
// bundle's own files, and the daemon resolves the archive as the loose bundle that it was.
const (
	// SiblingPrefix starts the path of each sibling jar in such an archive.
	SiblingPrefix = ".jobdrop-siblings/"

	// LooseMarkerPath is an empty file in such an archive, even if it has no sibling jar.
	LooseMarkerPath = SiblingPrefix + "loose"

	// maxSiblingJars is the number of sibling jars above which none is searched.
	maxSiblingJars = 200
)

// listSiblingJars returns the sibling jars of the loose bundle bundleName. It omits a jar that is
// named after another bundle: that must not replace this bundle's jar, which may be about to arrive.
func listSiblingJars(dir Directory, bundleName string) ([]safedir.Entry, error) {
	scopes := resolvePathCase(dir, journal.Scope{Path: "*.jar", Pattern: true}, journal.Scope{Path: "lib/*.jar", Pattern: true})
	result, err := scanWithLimit(dir, scopes, maxSiblingJars)
	if fault.As(err) != nil {
		return nil, nil //nolint:nilerr // too many jars, or an invalid file that may be another bundle's
	}
	return slices.DeleteFunc(result.Files, func(entry safedir.Entry) bool {
		name, _ := bundle.CutSuffix(entry.Path, ".jar")
		if name == bundleName || strings.Contains(name, "/") {
			return false
		}
		other, _ := FindControlFiles(dir, name, nil)
		_, err := dir.Stat(name + bundle.ReceiptSuffix)
		return len(other.EntryFiles) > 0 || err == nil
	}), err
}

// setArchiveFiles divides an archive's files into the bundle's own and its sibling jars.
func (c *Collector) setArchiveFiles(files fileList) {
	var siblings fileList
	for _, f := range files {
		if name, isSibling := strings.CutPrefix(f.name, SiblingPrefix); isSibling {
			f.name, siblings = name, append(siblings, f)
		} else {
			c.bundleFiles = append(c.bundleFiles, f)
		}
	}
	if len(siblings) > 0 {
		c.listSiblings = func() (fileList, error) { return siblings, nil }
	}
}

// listValidSiblings skips a damaged jar: it may be another bundle's, so it is no reason to wait.
func (c *Collector) listValidSiblings(ctx context.Context) (fileList, error) {
	siblings, err := c.listSiblings()
	c.hasSearched = true
	return slices.DeleteFunc(siblings.filterByName(IsJar), func(f *file) bool {
		_, err := c.openJar(ctx, f)
		return err != nil
	}), err
}

func newSiblingScope(jarPath string) journal.Scope {
	return journal.Scope{Path: jarPath, Sibling: true}
}

// UpdateSiblingScopes adds to u.Scopes the sibling jars that Read selected, so that they are awaited
// and watched like the files that the descriptor names. It reports whether they differ from u.SiblingScopes.
func (u *Upload) UpdateSiblingScopes() bool {
	var selected []journal.Scope
	for _, f := range u.collector.listClasspath() {
		if f.isSibling {
			selected = append(selected, newSiblingScope(f.dropPath))
		}
	}
	u.Scopes = append(slices.DeleteFunc(u.Scopes, func(scope journal.Scope) bool { return scope.Sibling }), selected...)
	return !slices.Equal(selected, u.SiblingScopes)
}
