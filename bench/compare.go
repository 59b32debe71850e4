package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

func compareSmall(r *fixture) {
	r.warmUp()
	d := r.startDaemon()
	defer d.stop()
	r.timeHadoopJar(smallJob) // fills the page cache

	// A new JVM is slow, so it gets one sample for every ten of each other sampler.
	baseline := r.newBareClient()
	samplers := []func() sample{
		func() sample { return d.timeSubmit(prepareZip, smallJob) }, func() sample { return r.timeWarm(smallJob) }, func() sample { return baseline.timeBurst(1) },
	}
	all := collectInterleaved(15, append(slices.Repeat(samplers, 10), func() sample { return r.timeHadoopJar(smallJob) })...)
	var jobdropSamples, warm, bare series
	cold := all[len(all)-1]
	for batch := range slices.Chunk(all[:len(all)-1], len(samplers)) {
		jobdropSamples, warm, bare = append(jobdropSamples, batch[0]...), append(warm, batch[1]...), append(bare, batch[2]...)
	}
	r.addComparison("Small job, against `hadoop jar`", jobdropSamples, cold, targetRatio{jobTracker: 20, yarn: 20})
	r.addComparison("Small job, against warm", jobdropSamples, warm, targetRatio{jobTracker: 3, yarn: 2, byMean: true})
	r.addMeasurement("Small job, by a bare client", "%s", bare)
	r.addStepBreakdown("Small job", jobdropSamples)
}

// prepareLibraryJobs returns a job whose libraries the daemon has cached, and a factory of jobs with uncached libraries.
func (d *daemon) prepareLibraryJobs() (cached job, newUncachedJob func() job) {
	cached = smallJob
	cached.libraries = d.selectLibraries()
	d.timeSubmit(prepareZip, cached)
	cached.isCached = true
	return cached, func() job {
		j := smallJob
		j.libraries = d.makeUniqueCopies(cached.libraries)
		return j
	}
}

func compareLibraries(r *fixture) {
	r.warmUp()
	d := r.startDaemon()
	defer d.stop()
	cached, newUncachedJob := d.prepareLibraryJobs()
	r.timeWarm(cached)

	// Java uploads the libraries for every job, so one Java series is the baseline of all four cases.
	all := collectInterleaved(11,
		func() sample { return d.timeSubmit(prepareZip, newUncachedJob()) },
		func() sample { return d.timeSubmit(prepareLooseFiles, newUncachedJob()) },
		func() sample { return d.timeSubmit(prepareZip, cached) },
		func() sample { return d.timeSubmit(prepareLooseFiles, cached) },
		func() sample { return r.timeWarm(cached) },
	)
	uncached, cachedTarget := targetRatio{jobTracker: 5, yarn: 2}, targetRatio{jobTracker: 30, yarn: 10}
	for i, g := range []targetRatio{uncached, uncached, cachedTarget, cachedTarget} {
		title := fmt.Sprintf("%d libraries, %.0f MB, %s", libraryCount, sumMegabytes(cached.libraries),
			[]string{"never seen, archive", "never seen, loose", "cached, archive", "cached, loose"}[i])
		r.addComparison(title, all[i], all[4], g)
		r.addStepBreakdown(title, all[i])
	}
}

// burstThreads is the number of runs of one drop directory that stage concurrently.
const burstThreads = 16

func compareBurst(r *fixture) {
	r.warmUp()
	jobs := scaleCount(500, *sizeFactor)
	// The master slows down as jobs accumulate, so Java's faster configuration runs first.
	all := collectInterleaved(1,
		func() sample { return r.timeWarmBurst(jobs, jobs) },
		func() sample {
			d := r.startDaemon() // a new daemon, because a drop directory limits its running jobs and these never end
			defer d.stop()
			return d.timeBurst(jobs)
		},
		func() sample { return r.timeWarmBurst(jobs, burstThreads) },
		func() sample { return r.newBareClient().timeBurst(jobs) },
	)
	burstTarget := targetRatio{jobTracker: 2, yarn: 2}
	r.addComparison(fmt.Sprintf("Burst of %d, against %[1]d threads", jobs), all[1], all[0], burstTarget)
	r.addComparison(fmt.Sprintf("Burst of %d, against %d threads", jobs, burstThreads), all[1], all[2], burstTarget)
	r.addMeasurement(fmt.Sprintf("Burst of %d, by a bare client", jobs), "%s", formatMillis(all[3].computeMean()))
}

func compareFiles(r *fixture) {
	r.warmUp()
	j := job{input: homeDir + "/many", splits: scaleCount(10_000, *sizeFactor)}
	abortOnError(r.hadoop.FS.Mkdirs(r.ctx, j.input, 0o755))
	var uploads errgroup.Group
	uploads.SetLimit(64)
	for i := range j.splits {
		uploads.Go(func() error { return r.putFile(fmt.Sprintf("%s/part-%05d", j.input, i), generateText(1)) })
	}
	abortOnError(uploads.Wait())

	d := r.startDaemon()
	defer d.stop()
	d.timeSubmit(prepareZip, j)
	r.timeWarm(j)
	title := fmt.Sprintf("%d input files", j.splits)
	all := collectInterleaved(11, func() sample { return d.timeSubmit(prepareZip, j) }, func() sample { return r.timeWarm(j) })
	r.addComparison(title, all[0], all[1], targetRatio{jobTracker: 8, yarn: 2})
	r.addStepBreakdown(title, all[0])
	r.addMeasurement(title+", processor time (means)", "NameNode %s, daemon %s",
		formatMillis(all[0].computeMeanOf(func(s sample) time.Duration { return s.nameNodeCPU })), formatMillis(all[0].computeMeanOf(func(s sample) time.Duration { return s.daemonCPU })))
}
