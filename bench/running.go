package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
)

const (
	driverDescriptor = "main = 'org.apache.hadoop.examples.ExampleDriver'\nargs = ['wordcount', %q, %q]\n"

	// With Hadoop's identity mapper, the output is the input with each line's offset.
	copyDescriptor = "mapper = 'org.apache.hadoop.mapreduce.Mapper'\nreducers = 0\ninput = %q\nfetch_output = true\n"
	fetchLines     = 3_500_000
)

// finishedRun is a successful run, with the times of the bundle's completion and of its flag file.
type finishedRun struct {
	bundle.Receipt
	completedAt, flaggedAt time.Time
}

func (d *daemon) runToEnd(descriptor func(name string) string) (f finishedRun) {
	name := d.generateName()
	send := prepareZip(d.dropDir, bundleContent{name: name, descriptor: descriptor(name), jar: d.jar})
	d.waitForIdleHost()
	f.completedAt = send()
	d.waitUntil("the flag of "+name, func() bool {
		_, notSucceeded := os.Stat(filepath.Join(d.dropDir, name+bundle.SucceededSuffix))
		_, notFailed := os.Stat(filepath.Join(d.dropDir, name+bundle.FailedSuffix))
		return notSucceeded == nil || notFailed == nil
	})
	f.flaggedAt = time.Now()
	if f.Receipt = d.waitForReceipt(name, bundle.State.IsFinal); f.State != bundle.Succeeded {
		abortOnError(fmt.Errorf("%s has not succeeded: %w", name, f.Error))
	}
	return f
}

// measureRunning measures the cases that need jobs to run on workers.
func measureRunning(r *fixture) {
	d := r.installDaemon("")
	d.start()
	defer d.stop()
	getFlagLatency := func(f finishedRun) sample {
		return sample{duration: f.flaggedAt.Sub(r.waitForLogTime(r.log.ended, f.JobID))}
	}

	var flagLatencies series
	plain := collectSamples(4, func() sample {
		f := d.runToEnd(smallJob.formatDescriptor)
		if len(f.Counters) == 0 {
			abortOnError(fmt.Errorf("the receipt of %s has no counters", f.Name))
		}
		flagLatencies = append(flagLatencies, getFlagLatency(f))
		return sample{duration: f.flaggedAt.Sub(f.completedAt)}
	})
	r.addMeasurement("From the job's end to its flag", "%s", flagLatencies)
	r.addMeasurement("Word count, from the bundle to its flag", "%s", plain)

	driverRun := d.runToEnd(func(name string) string { return fmt.Sprintf(driverDescriptor, smallInput, getOutputDir(name)) })
	r.addMeasurement("The same by its driver", "its job accepted after %s, the flag after %s",
		formatMillis(r.waitForLogTime(r.log.accepted, driverRun.Driver.Jobs[0].JobID).Sub(driverRun.completedAt)), formatMillis(driverRun.flaggedAt.Sub(driverRun.completedAt)))

	helperRun := d.runToEnd(job{input: smallInput, extraKeys: "input_format = 'bench.Submit$OwnSplits'"}.formatDescriptor)
	r.addMeasurement("The same with the split helper", "the job accepted after %s, the flag after %s",
		formatMillis(r.waitForLogTime(r.log.accepted, helperRun.JobID).Sub(helperRun.completedAt)), formatMillis(helperRun.flaggedAt.Sub(helperRun.completedAt)))

	input := homeDir + "/large"
	abortOnError(r.putFile(input, generateText(scaleCount(fetchLines, *sizeFactor))))
	fetched := d.runToEnd(func(string) string { return fmt.Sprintf(copyDescriptor, input) })
	var byteCount int64
	for _, partFile := range valueOrAbort(filepath.Glob(filepath.Join(d.dropDir, fetched.Fetched, "part-*"))) {
		byteCount += valueOrAbort(os.Stat(partFile)).Size()
	}
	r.addMeasurement(fmt.Sprintf("From the job's end to its flag, with `fetch_output` of %d MB", byteCount/1e6), "%s", formatMillis(getFlagLatency(fetched).duration))
}
