package yarn

import (
	"context"
	"strings"
	"time"
)

// setupCommitWeight is the share that job setup and job commit each have in the ResourceManager's single progress
// value.
const setupCommitWeight = 0.05

// masterQueryTimeout is short because the ApplicationMaster may exit during the request.
const masterQueryTimeout = 300 * time.Millisecond

// phaseProgress is a job's map and reduce progress.
type phaseProgress struct {
	overall                     float32 // the ResourceManager's progress when the ApplicationMaster was queried
	mapProgress, reduceProgress float64
}

// getPhaseProgress queries the ApplicationMaster, through the ResourceManager's proxy, if app.progress has changed. If
// the query fails, it returns a lower bound.
func (s *Scheduler) getPhaseProgress(ctx context.Context, app application) phaseProgress {
	const epsilon = 1e-4
	tasks := (float64(app.progress) - setupCommitWeight) / (1 - 2*setupCommitWeight)
	if tasks < epsilon {
		return phaseProgress{}
	}
	if tasks > 1-epsilon {
		return phaseProgress{mapProgress: 1, reduceProgress: 1}
	}
	cached, _ := s.progress.Get(app.id.toJobID())
	if cached.overall == app.progress {
		return cached
	}
	// tasks is the map progress, or the mean of the map progress and the lower reduce progress.
	lowerBound := phaseProgress{mapProgress: max(cached.mapProgress, tasks), reduceProgress: cached.reduceProgress}
	if app.unmanaged {
		return lowerBound
	}

	ctx, cancel := context.WithTimeout(ctx, masterQueryTimeout)
	defer cancel()
	var job struct{ MapProgress, ReduceProgress float64 }
	url := strings.TrimSuffix(app.trackingURL, "/") + "/ws/v1/mapreduce/jobs/" + string(app.id.toJobID())
	if err := s.web.getJSON(ctx, url, "job", &job); err != nil {
		return lowerBound
	}
	fraction := func(percent float64) float64 { return min(max(percent/100, 0), 1) }
	cached = phaseProgress{app.progress, fraction(job.MapProgress), fraction(job.ReduceProgress)}
	s.progress.Add(app.id.toJobID(), cached)
	return cached
}
