package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

const (
	uploadRate  = 50_000_000
	fatJarBytes = 100_000_000
	nLineFormat = `input_format = "org.apache.hadoop.mapreduce.lib.input.NLineInputFormat"
"mapreduce.input.lineinputformat.linespermap" = 1000`
)

// measureFormats measures the time from bundle to accepted job for the other bundle formats.
func measureFormats(r *fixture) {
	d := r.startDaemon()
	defer d.stop()
	measureRow := func(title string, samples int, format bundleFormat, next func() job) {
		s := collectSamples(samples, func() sample { return d.timeSubmit(format, next()) })
		r.addMeasurement(title, "%s", s)
		r.addStepBreakdown(title, s)
	}
	small := func() job { return smallJob }
	for range scaleCount(30, *sampleFactor) {
		d.timeSubmit(prepareZip, smallJob) // warms up the cluster's JIT compilers
	}
	measureRow("Small job, zip", 9, prepareDeflatedZip, small)
	measureRow("Small job, tar.gz", 9, prepareTarGz, small)
	measureRow("Small job, directory and marker", 9, prepareDirectory, small)
	measureRow("Small job, loose and marker", 9, prepareLooseFiles, small)
	measureRow("Small job, directory with no marker", 2, prepareUnmarkedDirectory, small)

	_, newUncachedJob := d.prepareLibraryJobs()
	measureRow("40 new libraries, deflated zip", 3, prepareDeflatedZip, newUncachedJob)
	measureRow("40 new libraries, tar.gz", 3, prepareTarGz, newUncachedJob)
	measureRow(fmt.Sprintf("40 new libraries, loose and marker, sent at %d MB/s", uploadRate/1_000_000), 3, newLooseFormat(uploadRate), newUncachedJob)
	measureRow("40 new libraries, directory with `lib/`, which waits out `settle`", 2, prepareDirectory, newUncachedJob)

	fat, entries := r.buildFatJar(scaleCount(fatJarBytes, *sizeFactor))
	measureRow(fmt.Sprintf("Fat jar, %d MB and %d entries, never seen, zip", len(fat)/1e6, entries), 3, prepareZip, func() job {
		j := smallJob
		j.jar = r.makeUniqueCopies([]file{{content: fat}})[0].content
		return j
	})

	lines := job{input: homeDir + "/lines", splits: scaleCount(1000, *sizeFactor), extraKeys: nLineFormat}
	abortOnError(r.putFile(lines.input, generateText(1000*lines.splits)))
	measureRow(fmt.Sprintf("NLine splits of %d lines", 1000*lines.splits), 5, prepareZip, func() job { return lines })

	stopped := r.installDaemon("")
	stopped.prepareBundle(prepareZip, "small", smallJob)()
	stopped.timeCommand("`jobdrop check`, small job", "check", filepath.Join(stopped.dropDir, "small.job.zip"))
}

func (r *fixture) timeCall(title string, call func()) {
	r.addMeasurement(title, "%s", collectSamples(9, func() sample {
		startTime := time.Now()
		call()
		return sample{duration: time.Since(startTime)}
	}))
}

func (d *daemon) timeCommand(title string, args ...string) {
	d.waitForIdleHost()
	d.timeCall(title, func() { valueOrAbort(sandbox.RunCommand(d.newCommand(args...))) })
}
