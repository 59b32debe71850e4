package collect

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/watcher"
)

// Directory is a tree of files to scan. A *safedir.Dir follows no symbolic link, and a LocalDir follows all.
type Directory interface {
	Stat(name string) (safedir.FileStat, error)
	ForEachName(dir string, visit func(name string) error) error
	Walk(name string, visit func(safedir.Entry) error) error
}

// ScanResult lists the files that some scopes include in a directory, without control files.
type ScanResult struct {
	Files        []safedir.Entry // sorted by path
	HiddenFiles  []safedir.Entry // dot-files and temporary files, which show that an upload is in progress
	IsIncomplete bool            // an error ended the scan
}

// scanner holds the state of one scan.
type scanner struct {
	ScanResult
	dir            Directory
	maxFiles       int // also the limit on directories
	visited        map[string]bool
	directoryCount int
	totalBytes     int64
}

// ScanScopes lists the files of scopes in dir. With an error it returns those found until then.
func ScanScopes(dir Directory, scopes []journal.Scope) (ScanResult, error) {
	return scanWithLimit(dir, scopes, MaxBundleFiles)
}

func scanWithLimit(dir Directory, scopes []journal.Scope, maxFiles int) (ScanResult, error) {
	s := &scanner{dir: dir, maxFiles: maxFiles, visited: map[string]bool{}}
	err := s.scanScopes(scopes)
	s.IsIncomplete = err != nil
	slices.SortFunc(s.Files, func(a, b safedir.Entry) int { return strings.Compare(a.Path, b.Path) })
	return s.ScanResult, err
}

// scanScopes lists each directory once for all the patterns that have it as their root.
func (s *scanner) scanScopes(scopes []journal.Scope) (err error) {
	matchers, depths := map[string]pathMatcher{}, map[string]int{}
	for _, scope := range scopes {
		if scope = expandRootScope(scope); scope.Pattern {
			root := scope.GetRoot()
			if matchers[root] == nil {
				matchers[root] = pathMatcher{}
			}
			depths[root] = max(depths[root], min(strings.Count(scope.Path, "/"), safedir.MaxDepth))
			_, err = matchers[root].addRule(scope.Path, true)
		} else {
			err = s.dir.Walk(scope.Path, s.addEntry)
		}
		if err != nil {
			return err
		}
	}
	for _, root := range slices.Sorted(maps.Keys(matchers)) {
		if err := s.searchDirectory(root, matchers[root], depths[root]); err != nil {
			return err
		}
	}
	return nil
}

// expandRootScope turns the scope ".", which is the whole drop directory, into a pattern.
func expandRootScope(scope journal.Scope) journal.Scope {
	if scope.Path == "." {
		return journal.Scope{Path: "*", Pattern: true}
	}
	return scope
}

// searchDirectory calls stat only for names that match, since a drop may contain very many others.
func (s *scanner) searchDirectory(dir string, matcher pathMatcher, maxDepth int) error {
	err := s.dir.ForEachName(dir, func(name string) error {
		switch filePath := path.Join(dir, name); {
		case dir == "." && (IsResultFile(name) || strings.HasPrefix(name, OwnerFileName)):
		case len(matcher.findRules(watcher.GetFinalName(filePath))) > 0:
			return s.dir.Walk(filePath, s.addEntry)
		case strings.Count(filePath, "/") < maxDepth:
			return s.searchDirectory(filePath, matcher, maxDepth)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *scanner) addEntry(entry safedir.Entry) error {
	switch _, isControlFile := ParseControlFile(entry.Path); {
	case isControlFile:
		return nil
	case s.visited[entry.Path]:
		return fs.SkipDir
	case entry.IsDir() && s.directoryCount < s.maxFiles:
		s.directoryCount++
	case entry.IsDir() || len(s.visited)-s.directoryCount == s.maxFiles:
		return fault.New(fault.LimitExceeded, "the bundle has more than %d files or directories", s.maxFiles).WithHint("pack small files into tmparchives, or put data in HDFS")
	case watcher.IsHidden(entry.Path):
		s.HiddenFiles = append(s.HiddenFiles, entry)
	case !utf8.ValidString(entry.Path):
		return NewEncodingError(entry.Path)
	default:
		s.Files = append(s.Files, entry)
		s.totalBytes += entry.Size
	}
	s.visited[entry.Path] = true
	if s.totalBytes > MaxBundleBytes {
		return fault.New(fault.LimitExceeded, "with %s the bundle is larger than %d GiB", entry.Path, MaxBundleBytes>>30).WithHint(largeFileHint)
	}
	return nil
}

// NewEncodingError returns the error for a file name that is not valid UTF-8.
func NewEncodingError(name string) *fault.Error {
	return fault.New(fault.MisnamedBundle, "the name %q is not UTF-8", name).WithHint("rename it, or set the uploader to send names in UTF-8")
}

// listLooseScopes returns the scopes that a loose descriptor names in its directory, without the default NAME.jar.
func listLooseScopes(job *bundle.Job, kind Kind) (scopes []journal.Scope) {
	refs := slices.Concat(job.Tmpjars, job.Tmpfiles, job.Tmparchives, job.Inputs)
	if job.Jar != nil {
		refs = append(refs, *job.Jar)
	}
	for _, ref := range refs {
		if ref.Location != bundle.OnCluster {
			scopes = append(scopes, journal.Scope{Path: ref.Path, Pattern: ref.Pattern})
		}
		if ref.Location == bundle.ByBaseName && IsJar(ref.Path) {
			scopes = append(scopes, journal.Scope{Path: "lib/" + ref.Path, Pattern: ref.Pattern})
		}
	}
	for _, commandPath := range kind.ListCommandPaths() {
		topName, _, _ := strings.Cut(commandPath, "/")
		scopes = append(scopes, journal.Scope{Path: topName})
	}
	return scopes
}

// maxCaseSearchNames bounds the names that are read from a directory to find a file in another letter case.
const maxCaseSearchNames = 2000

// caseResolver finds the letter case that paths have in a directory.
type caseResolver struct {
	dir      Directory
	listings map[string]map[string]string // for each directory, its names by their lower case
}

// resolvePathCase rewrites the literal root of each of scopes, in place, to the letter case that it has in dir.
func resolvePathCase(dir Directory, scopes ...journal.Scope) []journal.Scope {
	resolver := caseResolver{dir: dir, listings: map[string]map[string]string{}}
	for index, scope := range scopes {
		if rest, ok := strings.CutPrefix(scope.Path, scope.GetRoot()); ok {
			scopes[index].Path = resolver.resolvePath(scope.GetRoot()) + rest
		}
	}
	return scopes
}

func (r caseResolver) resolvePath(filePath string) string {
	exists := func(filePath string) bool {
		_, err := r.dir.Stat(filePath)
		return !errors.Is(err, fs.ErrNotExist)
	}
	if filePath == "." || exists(filePath) {
		return filePath
	}
	dir, base := r.resolvePath(path.Dir(filePath)), path.Base(filePath)
	extension := path.Ext(base)
	// The common variants need no listing, so they are found in a directory of any size.
	for _, name := range []string{base, strings.ToLower(base), strings.ToUpper(base), strings.TrimSuffix(base, extension) + strings.ToUpper(extension)} {
		if exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return path.Join(dir, cmp.Or(r.getListing(dir)[strings.ToLower(base)], base))
}

func (r caseResolver) getListing(dir string) map[string]string {
	names, isListed := r.listings[dir]
	if !isListed {
		names = map[string]string{}
		nameCount := 0
		_ = r.dir.ForEachName(dir, func(name string) error { // a file that cannot be listed is reported as missing
			if lower := strings.ToLower(name); lower != name {
				names[lower] = name
			}
			if nameCount++; nameCount == maxCaseSearchNames {
				return fs.SkipAll
			}
			return nil
		})
		r.listings[dir] = names
	}
	return names
}
