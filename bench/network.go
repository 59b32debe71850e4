package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

const addedRoundTrip = 20 * time.Millisecond

// measureNetwork routes the daemon's connections to the NameNode, the DataNode and the master through latency proxies.
func measureNetwork(r *fixture) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	var roundTrip atomic.Int64
	nameNode, master := newProxy(ctx, r.cluster.NameNodes[0], &roundTrip), newProxy(ctx, r.cluster.Scheduler, &roundTrip)
	dataNode := newProxy(ctx, r.hadoop.Site.Get("dfs.datanode.address"), &roundTrip)

	// The NameNode encodes the DataNode's port as text on Hadoop 1, and as a protobuf field in later versions.
	encodePort, masterKey := func(port string) string { return ":" + port }, "jobtracker"
	if r.cluster.Kind != sandbox.JobTracker {
		const transferPortTag = 4 << 3
		encodePort, masterKey = func(port string) string {
			return string(binary.AppendUvarint([]byte{transferPortTag}, valueOrAbort(strconv.ParseUint(port, 10, 16))))
		}, "resourcemanager"
	}
	nameNode.replyRewriter = strings.NewReplacer(encodePort(parsePort(dataNode.target)), encodePort(dataNode.getPort()))
	// The master reads the job's files directly, not through the proxy.
	master.requestRewriter = strings.NewReplacer(":"+nameNode.getPort(), ":"+parsePort(nameNode.target))
	for _, p := range []*proxy{nameNode, dataNode, master} {
		go p.serve(ctx)
	}

	d := r.installDaemon(fmt.Sprintf("fs = 'hdfs://localhost:%s'\n%s = 'localhost:%s'\n", nameNode.getPort(), masterKey, master.getPort()))
	d.start()
	defer d.stop()
	cached, newUncachedJob := d.prepareLibraryJobs()
	if dataNode.sentBytes.Load() < libraryBytes/2 {
		abortOnError(errors.New("the uploads bypassed the DataNode's proxy"))
	}
	// Small libraries keep the transfer time from dominating the round trips.
	newSmallLibraryJob := func(count int) func() job {
		return func() job {
			j := newUncachedJob()
			j.libraries = j.libraries[:count]
			for i := range j.libraries {
				j.libraries[i].content = r.jar
			}
			j.libraries = r.makeUniqueCopies(j.libraries)
			return j
		}
	}
	for _, c := range []struct {
		title string
		job   func() job
	}{
		{"no library", func() job { return smallJob }},
		{"1 new library", newSmallLibraryJob(1)},
		{"40 new libraries", newSmallLibraryJob(libraryCount)},
		{"40 cached libraries", func() job { return cached }},
	} {
		at := func(added time.Duration) func() sample {
			return func() sample {
				roundTrip.Store(int64(added))
				return d.timeSubmit(prepareZip, c.job())
			}
		}
		// Use the fastest samples, in which a JobTracker did not sleep.
		all := collectInterleaved(5, at(0), at(addedRoundTrip))
		baseline, delayed := all[0].sortDurations()[0], all[1].sortDurations()[0]
		r.addMeasurement(fmt.Sprintf("%s of round trip added, %s", addedRoundTrip, c.title), "%s in place of %s: %.1f round trips",
			formatMillis(delayed), formatMillis(baseline), float64(delayed-baseline)/float64(addedRoundTrip))
	}
}
