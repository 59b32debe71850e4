package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// clockTick is the unit of the CPU times in /proc.
const clockTick = 10 * time.Millisecond

func readProcFields(file string) []string {
	return strings.Fields(string(valueOrAbort(os.ReadFile(file))))
}

func sumTicks(fields ...string) (total time.Duration) {
	for _, field := range fields {
		total += time.Duration(valueOrAbort(strconv.Atoi(field))) * clockTick
	}
	return total
}

// waitForIdleHost syncs the disk and waits up to a second for idle CPUs, so that one sample's background work does
// not delay the next.
func (r *fixture) waitForIdleHost() {
	dir := valueOrAbort(os.Open(r.dir))
	defer dir.Close()
	abortOnError(unix.Syncfs(int(dir.Fd())))
	readBusyTime := func() time.Duration { return sumTicks(readProcFields("/proc/stat")[1:4]...) }
	for range 25 {
		before := readBusyTime()
		if time.Sleep(4 * clockTick); readBusyTime()-before <= clockTick {
			return
		}
	}
}

// startCPUTimer returns a function that returns the CPU time that each of pids has used since this call.
func startCPUTimer(pids ...int) func() []time.Duration {
	subtract := func(before []time.Duration) (used []time.Duration) {
		for i, pid := range pids {
			used = append(used, sumTicks(readProcFields(fmt.Sprintf("/proc/%d/stat", pid))[13:15]...)-before[i])
		}
		return used
	}
	before := subtract(make([]time.Duration, len(pids)))
	return func() []time.Duration { return subtract(before) }
}

// measureCPUPercent returns the percentage of one core that each of pids uses during duration.
func measureCPUPercent(duration time.Duration, pids ...int) (percentages []float64) {
	getCPUTimes := startCPUTimer(pids...)
	time.Sleep(duration)
	for _, used := range getCPUTimes() {
		percentages = append(percentages, 100*float64(used)/float64(duration))
	}
	return percentages
}

// startClusterCPUTimer returns a function that reports the CPU time of the master, HDFS and client since this call.
func (r *fixture) startClusterCPUTimer(title string, client int) (note func()) {
	getCPUTimes := startCPUTimer(r.findPID(sandbox.Master), r.findPID(sandbox.NameNode), r.findPID(sandbox.DataNode(1)), client)
	return func() {
		used := getCPUTimes()
		r.addMeasurement(title+", processor time", "master %s, HDFS %s, client %s", formatMillis(used[0]), formatMillis(used[1]+used[2]), formatMillis(used[3]))
	}
}

// The keys of resident memory in /proc/PID/status.
const (
	rssKey     = "VmRSS:"
	peakRSSKey = "VmHWM:"
)

func readMemoryMB(pid int, key string) int {
	_, rest, _ := strings.Cut(string(valueOrAbort(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), key)
	return valueOrAbort(strconv.Atoi(strings.Fields(rest)[0])) * 1024 / 1e6
}

// findPID returns the id of the child process whose standard output is the log of daemon name.
func (r *fixture) findPID(name sandbox.Daemon) int {
	for _, list := range valueOrAbort(filepath.Glob("/proc/self/task/*/children")) {
		for _, child := range readProcFields(list) {
			if output, _ := os.Readlink("/proc/" + child + "/fd/1"); output == r.cluster.GetLogPath(name) {
				return valueOrAbort(strconv.Atoi(child))
			}
		}
	}
	panic(abortError{fmt.Errorf("no process writes %s", r.cluster.GetLogPath(name))})
}
