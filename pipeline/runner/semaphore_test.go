package runner

import (
	"context"
	"testing"
)

func TestSemaphoreIsFIFOAndCountsPermitsOverItsLimit(t *testing.T) {
	var slots semaphore
	slots.setLimit(1)
	slots.acquireOverLimit()
	slots.acquireOverLimit()
	returned := make(chan string, 3)
	cancelledCtx, cancel := context.WithCancel(t.Context())
	for _, waiter := range []struct {
		name string
		ctx  context.Context
	}{{"cancelled", cancelledCtx}, {"first", t.Context()}, {"second", t.Context()}} {
		blocked := make(chan struct{})
		go func() {
			_ = slots.acquire(waiter.ctx, func() { close(blocked) })
			returned <- waiter.name
		}()
		<-blocked
	}
	cancel()
	slots.release() // one of the two permits over the limit is still held
	for _, expected := range []string{"cancelled", "first", "second"} {
		if actual := <-returned; actual != expected || len(returned) > 0 {
			t.Fatalf("%s returned instead of %s", actual, expected)
		}
		slots.release()
	}
}
