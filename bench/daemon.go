package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// daemon is the jobdrop binary with one drop directory. It has default settings, except for a listen address from
// which step durations are read.
type daemon struct {
	*fixture
	configPath, dropDir, stateDir string

	cmd           *exec.Cmd
	events        chan event
	listenAddress string
}

// event is a line of the daemon's log.
type event struct {
	Msg, Name, Listen string
	JobID             hadoop.JobID `json:"job_id"`
}

// installDaemon writes the configuration of a new daemon. clusterKeys are extra lines of its [cluster] table.
func (r *fixture) installDaemon(clusterKeys string) *daemon {
	dir := r.newDir()
	d := &daemon{fixture: r, configPath: filepath.Join(dir, "config.toml"), dropDir: filepath.Join(dir, "drop"), stateDir: filepath.Join(dir, "state")}
	abortOnError(os.Mkdir(d.dropDir, 0o755))
	cluster := valueOrAbort(os.ReadFile(filepath.Join(r.cluster.Dir, "jobdrop.toml")))
	abortOnError(os.WriteFile(d.configPath, fmt.Appendf(nil, "state_dir = %q\nlisten = '127.0.0.1:0'\n%s%s\n[[drop]]\ndir = %q\nuser = %q\n",
		d.stateDir, cluster, clusterKeys, d.dropDir, user), 0o644))
	return d
}

// startDaemon returns a new daemon that has submitted one job, so that its connections are open.
func (r *fixture) startDaemon() *daemon {
	d := r.installDaemon("")
	d.start()
	d.timeSubmit(prepareZip, smallJob)
	return d
}

func (d *daemon) newCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.ctx, *binaryPath, append(args, "-c", d.configPath)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (d *daemon) start() {
	d.cmd = d.newCommand("run", "--json")
	log := valueOrAbort(os.OpenFile(filepath.Join(filepath.Dir(d.configPath), "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	lines := bufio.NewScanner(io.TeeReader(valueOrAbort(d.cmd.StderrPipe()), log))
	events := make(chan event, 4*settings.MaxBacklog)
	abortOnError(d.cmd.Start())
	go func() {
		defer log.Close()
		defer close(events)
		for lines.Scan() {
			var e event
			if json.Unmarshal(lines.Bytes(), &e) == nil {
				events <- e
			}
		}
	}()
	d.events = events
	d.listenAddress = d.waitForEvent("ready").Listen
}

func (d *daemon) stop() {
	_ = d.cmd.Process.Signal(syscall.SIGTERM) // fails if it has already exited
	_ = d.cmd.Wait()
}

func (d *daemon) getPID() int { return d.cmd.Process.Pid }

func (d *daemon) readEvent() event {
	select {
	case e, isOpen := <-d.events:
		if !isOpen {
			abortOnError(errors.New("the daemon has exited"))
		}
		return e
	case <-time.After(waitTimeout):
		panic(abortError{fmt.Errorf("timed out waiting for a daemon log event; run with -keep and see the receipts in %s", d.dropDir)})
	}
}

// waitForEvent returns the next event whose message is msg. It aborts if a run ends first, which means a rejection.
func (d *daemon) waitForEvent(msg string) event {
	for {
		switch e := d.readEvent(); e.Msg {
		case msg:
			return e
		case "run ended":
			abortOnError(fmt.Errorf("%s has ended: %w", e.Name, d.waitForReceipt(e.Name, bundle.State.IsFinal).Error))
		}
	}
}

// waitForReceipt polls the receipt of bundle name until isExpected accepts its state.
func (d *daemon) waitForReceipt(name string, isExpected func(bundle.State) bool) (receipt bundle.Receipt) {
	d.waitUntil("the receipt of "+name, func() bool {
		content, err := os.ReadFile(filepath.Join(d.dropDir, name+bundle.ReceiptSuffix))
		return err == nil && json.Unmarshal(content, &receipt) == nil && isExpected(receipt.State)
	})
	return receipt
}

func (d *daemon) fetchPage(page string) []byte {
	reply := valueOrAbort(http.DefaultClient.Do(valueOrAbort(http.NewRequestWithContext(d.ctx, http.MethodGet, "http://"+d.listenAddress+page, nil)))) //nolint:bodyclose // the linter cannot follow valueOrAbort
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		abortOnError(fmt.Errorf("%s: %s", page, reply.Status))
	}
	return valueOrAbort(io.ReadAll(reply.Body))
}

var stepSumPattern = regexp.MustCompile(`jobdrop_step_seconds_sum{.*step="(\w+)".*} (\S+)`)

// getStepDurations returns the daemon's cumulative time in each step.
func (d *daemon) getStepDurations() map[settings.Step]time.Duration {
	durations := map[settings.Step]time.Duration{}
	for _, match := range stepSumPattern.FindAllStringSubmatch(string(d.fetchPage("/metrics")), -1) {
		durations[settings.Step(match[1])] = time.Duration(valueOrAbort(strconv.ParseFloat(match[2], 64)) * float64(time.Second))
	}
	return durations
}

// timeSubmit sends j in the given format, and measures from the bundle's completion to the master's acceptance.
func (d *daemon) timeSubmit(format bundleFormat, j job) sample {
	name := d.generateName()
	send, before := d.prepareBundle(format, name, j), d.getStepDurations()
	d.waitForIdleHost()
	getCPUTimes := startCPUTimer(d.findPID(sandbox.NameNode), d.getPID())
	completedAt := send()
	id, used := d.waitForEvent("job submitted").JobID, getCPUTimes()
	s := sample{duration: d.verifyAccepted(id, j.splits).Sub(completedAt), steps: d.getStepDurations(), nameNodeCPU: used[0], daemonCPU: used[1]}
	for step := range s.steps {
		s.steps[step] -= before[step]
	}
	matchCount := 0
	for _, library := range d.waitForReceipt(name, func(state bundle.State) bool { return state == bundle.Submitted }).Tmpjars {
		if library.Cached == j.isCached {
			matchCount++
		}
	}
	if matchCount != len(j.libraries) {
		abortOnError(fmt.Errorf("%s has %d libraries with cached = %t, not %d", name, matchCount, j.isCached, len(j.libraries)))
	}
	return s
}

// sendBurst renames the given number of small archives into the drop directory, and returns the start time.
func (d *daemon) sendBurst(jobs int) time.Time {
	sends := make([]func() time.Time, jobs)
	for i := range sends {
		sends[i] = d.prepareBundle(prepareZip, d.generateName(), smallJob)
	}
	d.waitForIdleHost()
	startTime := time.Now()
	for _, send := range sends {
		send()
	}
	return startTime
}

func (d *daemon) timeBurst(jobs int) sample {
	reportCPU := d.startClusterCPUTimer("Burst by jobdrop", d.getPID())
	startTime, ids := d.sendBurst(jobs), make([]hadoop.JobID, jobs)
	for i := range ids {
		ids[i] = d.waitForEvent("job submitted").JobID
	}
	reportCPU()
	return sample{duration: d.verifyBurstAccepted(ids).Sub(startTime)}
}
