package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	progressPollInterval = 50 * time.Millisecond

	// minProgressBytes is the file and socket I/O that shows that the process is
	// working, for example copying large bundles in all its workers.
	minProgressBytes = 256 << 10

	// maxProbeStepDuration is how long such I/O excuses a probe that does not advance.
	maxProbeStepDuration = 30 * time.Minute
)

// livenessProbe tracks the one probe of a drop that can be in flight. Its steps are:
// get a worker, read the journal, and acquire the lock of each open run.
type livenessProbe struct {
	mu         sync.Mutex
	done       chan struct{} // nil unless a probe is in flight
	lastStepAt time.Time
}

// start returns the channel that is closed when the probe ends, and whether the probe is new.
func (p *livenessProbe) start() (done <-chan struct{}, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isNew = p.done == nil; isNew {
		p.done, p.lastStepAt = make(chan struct{}), time.Now()
	}
	return p.done, isNew
}

func (p *livenessProbe) recordStep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastStepAt = time.Now()
}

func (p *livenessProbe) getLastStepTime() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastStepAt
}

func (p *livenessProbe) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.done)
	p.done = nil
}

// runProbe runs on a worker. A journal error is a response, so it does not fail the probe.
func (d *drop) runProbe(ctx context.Context) {
	defer d.probe.finish()
	d.probe.recordStep()
	_, _, _ = d.journal.GetCutoffCtime(ctx, d.config.Dir)
	d.probeRuns(d.probe.recordStep)
}

// waitForProgress returns nil as soon as the drop's probe ends or advances, or the process does I/O.
func (d *drop) waitForProgress(ctx context.Context) error {
	done, isNew := d.probe.start()
	firstStepAt := d.probe.getLastStepTime()
	if isNew {
		// The probe outlives this call, so that the next call finds it still blocked.
		d.intake.EnqueueProbe(func() { d.runProbe(context.WithoutCancel(ctx)) })
	}
	var firstByteCount uint64
	for poll := time.Tick(progressPollInterval); ; {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("drop %s: its workers or runs have made no progress for %s; check that its file system responds, then restart the daemon",
				d.config.Dir, time.Since(firstStepAt).Round(time.Second))
		case <-poll:
		}
		byteCount := readProcessIOBytes()
		firstByteCount = cmp.Or(firstByteCount, byteCount)
		if d.probe.getLastStepTime().After(firstStepAt) ||
			byteCount > firstByteCount+minProgressBytes && time.Since(firstStepAt) < maxProbeStepDuration {
			return nil
		}
	}
}

// readProcessIOBytes returns the bytes that this process has read and written, or 0 if the kernel does not count them.
func readProcessIOBytes() uint64 {
	process, err := procfs.Self()
	if err != nil {
		return 0
	}
	counters, _ := process.IO()
	return counters.RChar + counters.WChar
}

// Alive returns an error for each drop that makes no progress until ctx ends.
// A long queue, a full disk and a missing directory are not errors here: a restart would not help.
func (s *Service) Alive(ctx context.Context) error {
	errs := make([]error, len(s.drops))
	var group sync.WaitGroup
	for i, d := range s.drops {
		group.Go(func() { errs[i] = d.waitForProgress(ctx) })
	}
	group.Wait()
	return errors.Join(errs...)
}
