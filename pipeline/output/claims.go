package output

import (
	"sync"

	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

// Claims has the output that each unfinished run, of any drop, will write. The zero value is ready to use.
type Claims[Run comparable] struct {
	mu      sync.Mutex
	outputs map[Run]string // qualified paths
}

// Claim records that run will write uri, unless it overlaps the claim of another run, which it then returns.
func (c *Claims[Run]) Claim(run Run, uri string) (conflicting Run, isClaimed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other, otherURI := range c.outputs {
		if other != run && (hpath.IsWithin(uri, otherURI) || hpath.IsWithin(otherURI, uri)) {
			return other, false
		}
	}
	c.setClaim(run, uri)
	return conflicting, true
}

// Restore is Claim without the check, for a run that was submitted before a restart. An empty uri is no claim.
func (c *Claims[Run]) Restore(run Run, uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setClaim(run, uri)
}

// Release removes the claim of run.
func (c *Claims[Run]) Release(run Run) { c.Restore(run, "") }

func (c *Claims[Run]) setClaim(run Run, uri string) {
	if c.outputs == nil {
		c.outputs = map[Run]string{}
	}
	if c.outputs[run] = uri; uri == "" {
		delete(c.outputs, run)
	}
}
