package excludelist

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestNodeIsExcludedUntilTTLAfterLastFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set Set[int, string]
		assertNodes := func(nodes ...string) {
			t.Helper()
			if actual := slices.Sorted(slices.Values(set.List())); !slices.Equal(actual, nodes) {
				t.Errorf("actual %q, expected %q", actual, nodes)
			}
		}
		assertNodes()
		set.Add(1, "a")
		set.Add(2, "b")
		time.Sleep(exclusionTTL - time.Second)
		set.Add(2, "b again")
		assertNodes("a", "b again")
		time.Sleep(2 * time.Second)
		assertNodes("b again")
		set.Clear()
		assertNodes()
	})
}
