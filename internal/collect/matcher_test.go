package collect

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/proptest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// FuzzPathMatcher checks that the index loses no match of the pattern itself.
func FuzzPathMatcher(f *testing.F) {
	for _, seed := range [][2]string{
		{"LIB/x*.jar", "lib/X1.JAR"}, {"{./,a}/c", "c"}, {"a/{/,b}", "a"}, {`*\d`, "x1"}, {"a[{]x,y[}]", "y)"}, {"a{b,c}d", "acd"}, {"[]a]b", "]b"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, filePath string) {
		if !fs.ValidPath(pattern) && !strings.Contains(pattern, "{") || !fs.ValidPath(filePath) {
			t.Skip()
		}
		pattern = strings.TrimPrefix(path.Clean(pattern), "/")
		matcher := pathMatcher{}
		if _, err := matcher.addRule(pattern, true); err != nil {
			t.Skip()
		}
		expected := require.Value(hpath.CompileMatcher(strings.ToLower(pattern)))(t)(strings.ToLower(filePath))
		if actual := len(matcher.findRules(filePath)) == 1; actual != expected {
			t.Errorf("pattern %q, path %q: matched = %t, expected %t", pattern, filePath, actual, expected)
		}
	})
}

func listPaths(entries []safedir.Entry) (paths []string) {
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

// TestScansAndLookupsSelectTheSameFiles compares the daemon's scan, that of jobdrop submit,
// findRefs and IsInScopes with a direct comparison of every pattern with every path.
func TestScansAndLookupsSelectTheSameFiles(t *testing.T) {
	root := t.TempDir()
	allPaths := []string{"A.x", "a/B/a.X", "a/B/b", "a/a.x", "a/b.y", "ab", "b/a/a", "b/ab.x"}
	var list fileList
	for _, filePath := range allPaths {
		localPath := filepath.Join(root, filePath)
		require.NoError(t, os.MkdirAll(filepath.Dir(localPath), 0o755), os.WriteFile(localPath, nil, 0o644))
		list = append(list, &file{name: filePath})
	}
	dropDir := require.Value(safedir.Open(root))(t)
	defer dropDir.Close()

	names := rapid.SampledFrom([]string{"a", "A", "b", "B", "ab", "a.x", "*", "?", "a*", "*.X", "a*x", "[ab]", "{a,b}.?", "{a/b,b}"})
	proptest.Check(t, func(t *rapid.T) {
		var scopes []journal.Scope
		var refs []bundle.Ref
		isExpected := map[string]bool{}
		for _, components := range rapid.SliceOfN(rapid.SliceOfN(names, 1, 3), 1, 4).Draw(t, "patterns") {
			pattern := path.Join(components...)
			isPattern := strings.ContainsAny(pattern, globSyntax)
			scopes, refs = append(scopes, journal.Scope{Path: pattern, Pattern: isPattern}), append(refs, bundle.Ref{Path: pattern, Pattern: isPattern})
			matches, _ := hpath.CompileMatcher(strings.ToLower(pattern)) // the generated patterns are valid
			for _, filePath := range allPaths {
				isExpected[filePath] = isExpected[filePath] || slices.ContainsFunc(listAncestors(strings.ToLower(filePath)), matches)
			}
		}
		expected := slices.DeleteFunc(slices.Clone(allPaths), func(filePath string) bool { return !isExpected[filePath] })

		selections := map[string][]string{"IsInScopes": slices.DeleteFunc(slices.Clone(allPaths), func(filePath string) bool { return !IsInScopes(scopes, filePath) })}
		for label, dir := range map[string]Directory{"daemon": dropDir, "submit": LocalDir(root)} {
			result, err := ScanScopes(dir, resolvePathCase(dir, slices.Clone(scopes)...))
			if selections[label] = listPaths(result.Files); err != nil {
				t.Fatalf("%s: %v", label, err)
			}
		}
		var found []string
		for _, m := range list.findRefs(refs) {
			for _, f := range m.files {
				found = append(found, f.name)
			}
		}
		selections["findRefs"] = slices.Compact(slices.Sorted(slices.Values(found)))
		for label, actual := range selections {
			if !slices.Equal(actual, expected) {
				t.Errorf("%s selected %q, expected %q", label, actual, expected)
			}
		}
	})
}

func TestFindRefsChoosesAmongRoots(t *testing.T) {
	list := fileList{{name: "Data/a"}, {name: "data/a"}, {name: "x/conf/k"}, {name: "y/conf/k"}}
	for ref, expected := range map[bundle.Ref]string{
		{Path: "data"}: "data",
		{Path: "DATA"}: "ambiguous",
		{Location: bundle.ByBaseName, Path: "k", Origin: "/etc/y/conf/k"}: "y/conf/k",
		{Location: bundle.ByBaseName, Path: "k", Origin: "/etc/conf/k"}:   "ambiguous",
		{Location: bundle.ByBaseName, Path: "C*", Pattern: true}:          "x/conf y/conf",
	} {
		m := list.findRefs([]bundle.Ref{ref})[0]
		actual := strings.Join(m.roots, " ")
		if m.err != nil {
			actual = "ambiguous"
		}
		if actual != expected || len(m.files) != len(m.roots) {
			t.Errorf("%+v matched %q with %d files, expected %q", ref, actual, len(m.files), expected)
		}
	}
}

func TestOnlyLocalDirFollowsLinks(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "a"), nil, 0o644), os.Symlink(outside, filepath.Join(root, "data")),
		os.Symlink("missing", filepath.Join(outside, "dangling")))
	dropDir := require.Value(safedir.Open(root))(t)
	defer dropDir.Close()
	// A link that is not followed is listed, so that reading it fails instead of omitting a file.
	for dir, expected := range map[Directory][]string{dropDir: {"data"}, LocalDir(root): {"data/a", "data/dangling"}} {
		if actual := listPaths(require.Value(ScanScopes(dir, []journal.Scope{{Path: "data"}}))(t).Files); !slices.Equal(actual, expected) {
			t.Errorf("%T listed %q, expected %q", dir, actual, expected)
		}
	}
}

func TestLookupRunsOnlyTheRulesThatFit(t *testing.T) {
	const ruleCount = 3000
	matcher, comparisonCount := pathMatcher{}, 0
	for index := range ruleCount {
		pattern := fmt.Sprintf([]string{"data/%d-x.csv", "data/%d-*", "*/%d-x.csv"}[index%3], index)
		rule := require.Value(matcher.addRule(pattern, index%3 > 0))(t)
		matches := rule.matches
		rule.matches = func(lowerPath string) bool { comparisonCount++; return matches(lowerPath) }
	}
	for index := range ruleCount {
		if rules := matcher.findRules(fmt.Sprintf("data/%d-x.csv", index)); len(rules) != 1 {
			t.Fatalf("path %d matched %d rules, expected 1", index, len(rules))
		}
	}
	if comparisonCount != ruleCount {
		t.Errorf("%d lookups made %d comparisons, expected one each", ruleCount, comparisonCount)
	}
}
