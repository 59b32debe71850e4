// Package keymutex provides one mutex for each key. Unlike with singleflight, cancelling one caller does not fail the
// others that wait for the same key.
package keymutex

import (
	"context"
	"sync"
)

// Map is a set of mutexes, indexed by key. The zero value is ready for use.
type Map[Key comparable] struct {
	mu     sync.Mutex
	locked map[Key]chan struct{}
}

// Lock blocks until it acquires the mutex of key, or until ctx ends.
func (m *Map[Key]) Lock(ctx context.Context, key Key) (release func(), err error) {
	for {
		m.mu.Lock()
		released, isLocked := m.locked[key]
		if !isLocked {
			if m.locked == nil {
				m.locked = map[Key]chan struct{}{}
			}
			released = make(chan struct{})
			m.locked[key] = released
			m.mu.Unlock()
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.locked, key)
				close(released)
			}, nil
		}
		m.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
