package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// idleDuration approximates the rescan interval of a drop directory with 100,000 bundles.
const idleDuration = 90 * time.Second

func measureIdle(r *fixture) {
	bundles := scaleCount(100_000, *sizeFactor)
	full := r.installDaemon("")
	full.createFinishedBundles(bundles)
	r.waitForIdleHost()
	startTime := time.Now()
	full.start()
	defer full.stop()
	r.waitUntil("the end of the first scan", func() bool { return measureCPUPercent(time.Second, full.getPID())[0] <= 2 })
	title := fmt.Sprintf("%d finished bundles", bundles)
	r.addMeasurement(title+", start", "first scan done in %.0f s, peak %d MB", time.Since(startTime).Seconds()-1, readMemoryMB(full.getPID(), peakRSSKey))
	share := measureCPUPercent(time.Duration(scaleCount(int(idleDuration), *sampleFactor)), full.getPID())[0]
	r.addMeasurement(title+", idle", "%.2f%% of a core, %d MB", share, readMemoryMB(full.getPID(), rssKey))
	if len(full.events) > 0 {
		abortOnError(fmt.Errorf("the idle daemon has logged %+v", full.readEvent()))
	}

	full.timeCommand(title+", `jobdrop status`", "status")
	full.timeCall(title+", the status page's data", func() { full.fetchPage("/overview.json") })
	full.timeCall(title+", `/metrics`", func() { full.fetchPage("/metrics") })

	empty := r.startDaemon()
	defer empty.stop()
	full.timeSubmit(prepareZip, smallJob)
	all := collectInterleaved(15, func() sample { return full.timeSubmit(prepareZip, smallJob) }, func() sample { return empty.timeSubmit(prepareZip, smallJob) })
	r.addMeasurement(title+", a new small job", "%s; in an empty drop %s", all[0], all[1])
}

// createFinishedBundles has the daemon finish one bundle, then copies its files and journal records. The bundle is
// a rejected one, because no other run can finish without workers.
func (d *daemon) createFinishedBundles(bundles int) {
	const templateName = "model"
	suffixes := []string{".job.zip", bundle.ReceiptSuffix, bundle.FailedSuffix}
	d.start()
	d.prepareBundle(prepareZip, templateName, job{input: homeDir + "/missing"})()
	d.waitUntil("the template bundle's flag file", func() bool {
		_, err := os.Stat(filepath.Join(d.dropDir, templateName+bundle.FailedSuffix))
		return err == nil
	})
	d.stop()

	db := valueOrAbort(journal.Open(d.ctx, d.stateDir))
	defer func() { abortOnError(db.Close()) }()
	record := valueOrAbort(db.GetBundle(d.ctx, d.dropDir, templateName))
	run, digest := valueOrAbort(db.GetRun(d.ctx, record.Run)), record.Snapshot.EntryFiles[record.Snapshot.Source].SHA256
	for i := range bundles - 1 {
		name := fmt.Sprintf("finished-%06d", i)
		for _, suffix := range suffixes {
			// Empty files suffice: the daemon only stats them, and would log an error if it read one.
			abortOnError(os.WriteFile(filepath.Join(d.dropDir, name+suffix), nil, 0o644))
		}
		archive := name + suffixes[0]
		run.Name, run.Archive.Name, record.Name, record.Snapshot.Source = name, archive, name, archive
		record.Snapshot.EntryFiles = map[string]journal.FileVersion{archive: {FileStat: valueOrAbort(safedir.StatPath(filepath.Join(d.dropDir, archive))), SHA256: digest}}
		abortOnError(db.CreateRun(d.ctx, run, record))
		abortOnError(db.SaveRun(d.ctx, run, safedir.Volatile))
	}
}
