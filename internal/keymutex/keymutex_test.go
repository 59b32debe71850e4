package keymutex

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestLockIsExclusivePerKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mutexes Map[int]
		var waitGroup sync.WaitGroup
		startTime := time.Now()
		for i := range 10 {
			waitGroup.Go(func() {
				release, _ := mutexes.Lock(t.Context(), i%2)
				defer release()
				time.Sleep(time.Second)
			})
		}
		if waitGroup.Wait(); time.Since(startTime) != 5*time.Second || len(mutexes.locked) != 0 {
			t.Errorf("five locks of each of two keys took %v; keys still locked: %v", time.Since(startTime), mutexes.locked)
		}
	})
}

func TestCancelledLockDoesNotAffectOtherCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mutexes Map[string]
		release, _ := mutexes.Lock(t.Context(), "key")
		time.AfterFunc(time.Minute, release)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := mutexes.Lock(ctx, "key"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("actual %v", err)
		}
		if _, err := mutexes.Lock(t.Context(), "key"); err != nil {
			t.Error(err)
		}
	})
}
