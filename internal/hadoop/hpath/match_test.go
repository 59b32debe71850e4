package hpath

import (
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
)

func TestMatcherAndOverlaps(t *testing.T) {
	matches := require.Value(CompileMatcher("lib/{a,b/c}*.jar"))(t)
	for path, expected := range map[string]bool{"lib/a1.jar": true, "lib/b/c.jar": true, "lib/b.jar": false, "lib/a/x.jar": false, "lib": false} {
		if matches(path) != expected {
			t.Errorf("%s matches: %v", path, !expected)
		}
	}
	for pattern, expected := range map[string]bool{
		"/data/out": true, "/data": true, "/data/o*/part-*": true, "/{tmp,data/out}/x": true, "/data/output": false, "/data/in/*": false,
	} {
		if actual, err := OverlapsDir(pattern, "/data/out"); actual != expected || err != nil {
			t.Errorf("%s overlaps: %v, %v", pattern, actual, err)
		}
	}
}
