package jobclass

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// newNotFoundError returns the error for class name, which was not found, or nil if the cluster may still provide it.
func (l *loader) newNotFoundError(key, name string, r *role) error {
	switch {
	case l.target.HasUnreadableJars, isJDKClass(name) && r == nil, strings.HasPrefix(name, hadoopPackage+"streaming."):
		return nil
	case l.otherLibrary[name] != nil && l.target.Generation == hadoop.Hadoop2:
		return nil // the table does not record which version removed it
	case l.otherLibrary[name] != nil:
		faultErr := fault.New(fault.ClassNotFound, "%s: Hadoop %d has no class %s", key, l.target.Generation, name)
		if equivalent := l.findEquivalentClass(name, r, eitherAPI); equivalent != "" {
			return faultErr.WithHint("it has %s, of the %s API", equivalent, r.getSupportedAPIs(l.loadHierarchy(equivalent)))
		}
		return faultErr.WithHint("choose another class, or run the job on another generation of Hadoop")
	case isHadoopClass(name) && r == nil && !hasSimilarName(name, maps.Keys(l.library)):
		return nil // the table is complete only for the roles
	}
	faultErr := fault.New(fault.ClassNotFound, "%s: class %s is in none of the job's jars", key, name)
	if isHadoopClass(name) {
		faultErr.Message += ", nor in Hadoop"
	}
	switch suggestion := l.suggestClass(name, r); {
	case suggestion == "":
		return faultErr.WithHint("give its full name, with the package, and add the jar that holds it to the bundle or to tmpjars")
	case strings.HasSuffix(suggestion, "."+name) && l.isMisplaced(suggestion):
		return faultErr.WithHint("it is under the directory %s; build the jar from inside that directory", strings.ReplaceAll(strings.TrimSuffix(suggestion, name), ".", "/"))
	default:
		return faultErr.WithHint("did you mean %s?", suggestion)
	}
}

// isMisplaced reports whether the path of class file name differs from the class name that it declares.
func (l *loader) isMisplaced(name string) bool {
	_, err := l.readClass(name)
	return fault.As(err) != nil
}

// suggestClass returns the class most similar to name, preferring the job's to Hadoop's, or "" if none is similar.
func (l *loader) suggestClass(name string, r *role) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ReplaceAll(name, "/", "."), ".class"), ".java")
	own, ownScore := findClosestName(name, l.path.ListClassNames())
	if hadoopClass, score := findClosestName(name, slices.Values(l.listCompatibleClasses(r, eitherAPI))); score < ownScore {
		return hadoopClass
	}
	return own
}

// listCompatibleClasses returns Hadoop's classes that implement role r in API a, or all of them if r is nil.
func (l *loader) listCompatibleClasses(r *role, a api) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.library)), func(name string) bool {
		return r != nil && r.getSupportedAPIs(l.loadHierarchy(name))&a == 0
	})
}

// findEquivalentClass returns Hadoop's class for role r in API a that has the same simple name as name, or "".
func (l *loader) findEquivalentClass(name string, r *role, a api) string {
	if r == nil || !isHadoopClass(name) {
		return ""
	}
	for _, candidate := range l.listCompatibleClasses(r, a) {
		if getSimpleName(candidate) == getSimpleName(name) {
			return candidate
		}
	}
	return ""
}

func getSimpleName(class string) string { return class[strings.LastIndexAny(class, ".$")+1:] }

const (
	maxEditDistance     = 2
	otherPackagePenalty = 1 << 20 // exceeds the length of any common prefix
	noMatchScore        = 1 << 30
)

func hasSimilarName(name string, candidates iter.Seq[string]) bool {
	_, score := findClosestName(name, candidates)
	return score <= maxEditDistance
}

// findClosestName returns the candidate with the smallest edit distance from name or, if none is within
// maxEditDistance, one in another package with an equal or similar simple name. A lower score is better.
func findClosestName(name string, candidates iter.Seq[string]) (best string, bestScore int) {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "$", ".")) }
	fullName := fold(name)
	simple := getSimpleName(fullName)
	bestScore = noMatchScore
	for candidate := range candidates {
		folded := fold(candidate)
		score := computeEditDistance(fullName, folded, maxEditDistance)
		if score == noMatchScore {
			distance := computeEditDistance(simple, getSimpleName(folded), min(len(simple)/5, maxEditDistance))
			if distance == noMatchScore {
				continue
			}
			score = (distance+1)*otherPackagePenalty - countCommonPrefix(fullName, folded)
		}
		if score < bestScore {
			best, bestScore = candidate, score
		}
	}
	return best, bestScore
}

// computeEditDistance returns the edit distance between a and b, or noMatchScore if it exceeds limit.
func computeEditDistance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) <= limit {
		if distance := levenshtein.ComputeDistance(a, b); distance <= limit {
			return distance
		}
	}
	return noMatchScore
}

func countCommonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
