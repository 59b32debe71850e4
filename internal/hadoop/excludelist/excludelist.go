// Package excludelist records the DataNodes that failed recently, so that other writes exclude them instead of
// waiting for a node that the NameNode still considers live.
package excludelist

import (
	"maps"
	"sync"
	"time"
)

// exclusionTTL is how long a node is excluded. A NameNode takes ten minutes to detect a dead node.
const exclusionTTL = 2 * time.Minute

// Set holds excluded nodes by id. The zero value is an empty set. It is safe for concurrent use.
type Set[ID comparable, Node any] struct {
	mu   sync.Mutex
	byID map[ID]entry[Node]
}

type entry[Node any] struct {
	node      Node
	expiresAt time.Time
}

// Add excludes node for exclusionTTL from now.
func (s *Set[ID, Node]) Add(id ID, node Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[ID]entry[Node]{}
	}
	s.byID[id] = entry[Node]{node, time.Now().Add(exclusionTTL)}
}

// List returns the nodes whose exclusion has not expired, in unspecified order.
func (s *Set[ID, Node]) List() (nodes []Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byID, func(_ ID, excluded entry[Node]) bool { return time.Now().After(excluded.expiresAt) })
	for _, excluded := range s.byID {
		nodes = append(nodes, excluded.node)
	}
	return nodes
}

// Clear removes all nodes.
func (s *Set[ID, Node]) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.byID)
}
