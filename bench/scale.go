package main

import (
	"fmt"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Each case runs at a tenth of its size and at full size, each with a new daemon so that peak memory is per case.
var scaleFactors = []float64{0.1, 1}

// cpuSampleDuration is the length of one measurement of CPU usage.
const cpuSampleDuration = 10 * time.Second

func measureLarge(r *fixture) {
	measureOnce := func(title string, j job) {
		d := r.startDaemon()
		defer d.stop()
		s := d.timeSubmit(prepareZip, j)
		r.addMeasurement(title, "%s, peak %d MB", formatMillis(s.duration), readMemoryMB(d.getPID(), peakRSSKey))
		r.addStepBreakdown(title, series{s})
	}
	for _, share := range scaleFactors {
		j, entries := smallJob, 0
		j.jar, entries = r.buildFatJar(scaleCount(1_000_000_000, share**sizeFactor))
		measureOnce(fmt.Sprintf("Jar of %d MB and %d entries", len(j.jar)/1e6, entries), j)
	}
	for _, share := range scaleFactors {
		j := job{input: homeDir + "/" + r.generateName(), splits: scaleCount(100_000, share**sizeFactor), extraKeys: fmt.Sprintf("'mapred.max.split.size' = %d", len(inputLine))}
		abortOnError(r.putFile(j.input, generateText(j.splits)))
		measureOnce(fmt.Sprintf("%d splits", j.splits), j)
	}
}

// measureBacklog sends more bundles than a drop directory may run at once, then measures status polling or a restart.
func measureBacklog(r *fixture) {
	for _, share := range scaleFactors {
		func() {
			d, bundles := r.startDaemon(), scaleCount(10_000, share**sizeFactor)
			defer d.stop()
			startTime := d.sendBurst(bundles)
			submitted := 1 // by startDaemon
			for acceptedCount := 0; acceptedCount < bundles; {
				switch d.readEvent().Msg {
				case "bundle taken":
					acceptedCount++
				case "job submitted":
					submitted++
				}
			}
			r.addMeasurement(fmt.Sprintf("Backlog of %d bundles", bundles), "all taken in %s, while %d were submitted; peak %d MB",
				formatMillis(time.Since(startTime)), submitted-1, readMemoryMB(d.getPID(), peakRSSKey))
			if share < 1 {
				for ; submitted < min(bundles, settings.DefaultMaxRunning); submitted++ {
					d.waitForEvent("job submitted")
				}
				d.measureStatusPolling(submitted)
			} else {
				d.measureRestart(bundles)
			}
		}()
	}
}

func (d *daemon) measureStatusPolling(jobs int) {
	duration, master := time.Duration(scaleCount(int(cpuSampleDuration), *sampleFactor)), d.findPID(sandbox.Master)
	time.Sleep(duration / 2) // lets the master initialize the new jobs
	pollingPercent := measureCPUPercent(duration, master, d.getPID())
	d.stop()
	d.addMeasurement(fmt.Sprintf("Following %d waiting jobs", jobs), "the master uses %.1f%% of a core (%.1f%% with no daemon), the daemon %.1f%%",
		pollingPercent[0], measureCPUPercent(duration/2, master)[0], pollingPercent[1])
}

func (d *daemon) measureRestart(bundles int) {
	d.stop()
	startTime := time.Now()
	d.start()
	ready := time.Since(startTime)
	time.Sleep(cpuSampleDuration)
	d.addMeasurement(fmt.Sprintf("Restart with a backlog of %d bundles", bundles), "ready in %s; peak %d MB in the next %s",
		formatMillis(ready), readMemoryMB(d.getPID(), peakRSSKey), cpuSampleDuration)
}
