package intake

import (
	"context"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/retry"
)

// maxScanBacklog is how many keys addWhenIdle may queue, so that events never wait behind a scan.
const maxScanBacklog = 2

// workQueue is a FIFO of keys. A key is queued at most once, and is processed by one worker at a time.
type workQueue struct {
	mu    sync.Mutex
	keys  []string
	items map[string]*workItem

	hasKeys chan struct{} // signalled when keys may be non-empty
	hasRoom chan struct{} // signalled when keys may be shorter than maxScanBacklog
	probes  chan func()   // called ahead of all keys
}

type workItem struct {
	isQueued, isProcessing bool
	isDirty                bool // added again while it was being processed
	timer                  *time.Timer
}

func newWorkQueue() *workQueue {
	return &workQueue{items: map[string]*workItem{}, hasKeys: make(chan struct{}, 1), hasRoom: make(chan struct{}, 1), probes: make(chan func(), 1)}
}

func (q *workQueue) add(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.items[key] == nil {
		q.items[key] = &workItem{}
	}
	if item := q.items[key]; item.isProcessing {
		item.isDirty = true
	} else {
		q.pushLocked(key, item)
	}
}

// addWhenIdle blocks until the workers have caught up, and then adds key.
func (q *workQueue) addWhenIdle(ctx context.Context, key string) {
	for ctx.Err() == nil {
		q.mu.Lock()
		isIdle := len(q.keys) < maxScanBacklog
		q.mu.Unlock()
		if isIdle {
			q.add(key)
			retry.Signal(q.hasRoom)
			return
		}
		select {
		case <-q.hasRoom:
		case <-ctx.Done():
		}
	}
}

// serve calls process for each key until ctx ends. process returns the delay after which to add the key again, or 0.
func (q *workQueue) serve(ctx context.Context, process func(ctx context.Context, key string) time.Duration) {
	for ctx.Err() == nil {
		if len(q.probes) == 0 {
			if key, ok := q.pop(); ok {
				q.finish(key, process(ctx, key))
				continue
			}
		}
		select {
		case probe := <-q.probes:
			retry.Signal(q.hasKeys) // this worker may have consumed the signal without popping a key
			probe()
		case <-q.hasKeys:
		case <-ctx.Done():
		}
	}
}

func (q *workQueue) pushLocked(key string, item *workItem) {
	if item.timer != nil {
		item.timer.Stop()
		item.timer = nil
	}
	if !item.isQueued {
		item.isQueued = true
		q.keys = append(q.keys, key)
		retry.Signal(q.hasKeys)
	}
}

func (q *workQueue) pop() (string, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.keys) == 0 {
		return "", false
	}
	key := q.keys[0]
	if q.keys = q.keys[1:]; len(q.keys) > 0 {
		retry.Signal(q.hasKeys)
	}
	retry.Signal(q.hasRoom)
	*q.items[key] = workItem{isProcessing: true}
	return key, true
}

func (q *workQueue) finish(key string, requeueDelay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	item := q.items[key]
	item.isProcessing = false
	switch {
	case item.isDirty:
		q.pushLocked(key, item)
	case requeueDelay > 0:
		item.timer = time.AfterFunc(requeueDelay, func() { q.add(key) })
	default:
		delete(q.items, key)
	}
}
