package runner

import (
	"context"
	"slices"
	"sync"
)

// semaphore is a first-in, first-out semaphore. Unlike x/sync's, its limit can change, it can
// count runs that a restart finds on the cluster already, and waiting needs no goroutine.
type semaphore struct {
	mu          sync.Mutex
	limit       int
	holderCount int
	waiters     []*waiter
}

type waiter struct {
	onAcquired func() // called with the semaphore's lock held
}

func (s *semaphore) setLimit(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = limit
	s.grantPermits()
}

func (s *semaphore) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holderCount >= s.limit
}

// enqueue adds w to the queue, and reports whether it has to wait.
func (s *semaphore) enqueue(w *waiter) (mustWait bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters = append(s.waiters, w)
	s.grantPermits()
	return len(s.waiters) > 0
}

// dequeue removes w from the queue. It returns false if w has a permit already.
func (s *semaphore) dequeue(w *waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := slices.Index(s.waiters, w)
	if index >= 0 {
		s.waiters = slices.Delete(s.waiters, index, index+1)
	}
	return index >= 0
}

// acquire waits for a permit. It calls onWait if none is free at once.
func (s *semaphore) acquire(ctx context.Context, onWait func()) error {
	acquired := make(chan struct{})
	w := &waiter{func() { close(acquired) }}
	if s.enqueue(w) {
		onWait()
	}
	select {
	case <-acquired:
	case <-ctx.Done():
		if s.dequeue(w) {
			return ctx.Err()
		}
	}
	return nil
}

func (s *semaphore) acquireOverLimit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holderCount++
}

func (s *semaphore) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holderCount--
	s.grantPermits()
}

func (s *semaphore) grantPermits() {
	for s.holderCount < s.limit && len(s.waiters) > 0 {
		next := s.waiters[0]
		s.waiters[0], s.waiters = nil, s.waiters[1:]
		s.holderCount++
		next.onAcquired()
	}
}

// stagingPermit is a run's permit of Runner.stagingSlots. The run releases it for every long wait.
type stagingPermit struct {
	slots  *semaphore
	isHeld bool
}

func (p *stagingPermit) acquire(ctx context.Context) (err error) {
	if !p.isHeld {
		err = p.slots.acquire(ctx, func() {})
		p.isHeld = err == nil
	}
	return err
}

func (p *stagingPermit) release() {
	if p.isHeld {
		p.isHeld = false
		p.slots.release()
	}
}
