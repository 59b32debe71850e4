package jobtracker

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	originCacheSize  = 8192
	maxOriginReaders = 8
)

// jobOrigin holds the parent token and the directories from a job's configuration.
type jobOrigin struct {
	parent      string // the token of its driver, or ""
	dir, output string
}

// childSearch is the state of one ListChildren call.
type childSearch struct {
	*Scheduler
	driver        jobID
	listDoneFiles func() ([]historyFile, error) // of the jobs after the driver; listed at most once
}

// ListChildren implements hadoop.Scheduler. It reads the configuration of each of the user's jobs after the driver,
// once. That of a finished job is on the JobTracker's web server or in its done directory.
func (s *Scheduler) ListChildren(ctx context.Context, ref hadoop.JobRef) ([]hadoop.JobRef, error) {
	driver, err := s.lookUpJob(ctx, ref)
	if err != nil {
		return nil, err
	}
	q := childSearch{Scheduler: s, driver: driver.id}
	q.listDoneFiles = sync.OnceValues(func() ([]historyFile, error) {
		return s.listDoneHistory(ctx, ref.Issued, func(trackerStart int64, serialDir string) bool {
			return trackerStart <= ref.Issued.UnixMilli() && serialDir >= formatSerialDir(driver.id)
		})
	})
	runs, err := q.listCandidates(ctx, driver.isMatch)
	if err != nil {
		return nil, err
	}

	origins := make([]jobOrigin, len(runs))
	var readers errgroup.Group
	readers.SetLimit(maxOriginReaders)
	for i, run := range runs {
		readers.Go(func() (err error) { origins[i], err = q.readOrigin(ctx, run); return err })
	}
	if err := readers.Wait(); err != nil {
		return nil, fmt.Errorf("find the children of %s: %w", ref.ID, err)
	}

	var children []hadoop.JobRef
	for i, origin := range origins {
		if origin.parent != "" && origin.parent == ref.Token {
			children = append(children, hadoop.JobRef{
				ID: runs[i].id.toJobID(), Token: ref.Token, Child: true,
				Dir: origin.dir, Output: origin.output, Issued: time.UnixMilli(runs[i].started),
			})
		}
	}
	return children, nil
}

// listCandidates returns the jobs with a higher id than the driver's, sorted by id.
func (q childSearch) listCandidates(ctx context.Context, isDriverKnown bool) ([]jobRun, error) {
	jobs, err := q.listJobs(ctx, "getAllJobs")
	if err != nil {
		return nil, err
	}
	var runs []jobRun
	for _, job := range jobs {
		if job.user == q.opts.User {
			runs = append(runs, jobRun{job.id, job.started})
		}
	}
	if !isDriverKnown {
		files, err := q.listDoneFiles()
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			runs = append(runs, file.run)
		}
	}
	runs = slices.DeleteFunc(runs, func(run jobRun) bool {
		return run.id.tracker != q.driver.tracker || run.id.number <= q.driver.number
	})
	slices.SortFunc(runs, func(a, b jobRun) int {
		return cmp.Or(cmp.Compare(a.id.number, b.id.number), cmp.Compare(a.started, b.started))
	})
	return slices.Compact(runs), nil
}

// readOrigin returns the zero value, and does not cache it, if the configuration of run is not found.
func (q childSearch) readOrigin(ctx context.Context, run jobRun) (jobOrigin, error) {
	if cached, ok := q.origins.Get(run); ok {
		return cached, nil
	}
	lookup, err := q.lookUpJob(ctx, hadoop.JobRef{ID: run.id.toJobID(), Child: true, Issued: time.UnixMilli(run.started)})
	if err != nil {
		return jobOrigin{}, err
	}
	job, err := q.findConf(ctx, run, lookup)
	if job == nil {
		return jobOrigin{}, err
	}
	origin := jobOrigin{job.Get(hadoop.ParentKey), q.stripLocalURI(job.Get("mapreduce.job.dir")), q.stripLocalURI(job.Get("mapred.output.dir"))}
	q.origins.Add(run, origin)
	return origin, nil
}

// findConf reads the configuration of run from its staging directory, from the JobTracker's log directory if it has
// finished, or from the done directory if it is retired.
func (q childSearch) findConf(ctx context.Context, run jobRun, lookup jobLookup) (*conf.Conf, error) {
	if lookup.isMatch {
		_, staged, _ := splitHDFS(lookup.profile.jobFile)
		if job, err := readConf(ctx, hdfsStore{q.opts.FS}, staged); job != nil || err != nil {
			return job, err
		}
		if job, err := readConf(ctx, q.getWebStore(), getConfPath("/logs", run.id)); job != nil || err != nil {
			return job, err
		}
	}
	files, err := q.listDoneFiles()
	for _, file := range files {
		if file.run == run {
			return readConf(ctx, file.store, getConfPath(file.dir, run.id))
		}
	}
	return nil, err
}

// stripLocalURI returns name without scheme and authority if it is on this cluster, and otherwise "".
func (s *Scheduler) stripLocalURI(name string) string {
	if authority, bare, qualified := splitHDFS(name); qualified && s.opts.FS.Owns(authority) {
		name = bare
	}
	if !path.IsAbs(name) {
		return ""
	}
	return path.Clean(name)
}
