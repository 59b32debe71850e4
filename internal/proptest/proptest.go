// Package proptest runs property tests with a fixed seed, so that their results are reproducible. RAPID_SEED=0
// selects a random seed for each run.
package proptest

import (
	"cmp"
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
}

// Check calls rapid.Check.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
