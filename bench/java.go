package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

const (
	submitClass = "bench.Submit"
	warmUpJobs  = 500
)

// newClientCommand returns a command for Hadoop's client, with the JVM's default JIT compilers and garbage collector.
func (r *fixture) newClientCommand(args ...string) *exec.Cmd {
	cmd := r.cluster.NewHadoopCommand(r.ctx, args...)
	cmd.Env = append(cmd.Env, "HADOOP_CLIENT_OPTS=", "HADOOP_USER_NAME="+user)
	return cmd
}

func (r *fixture) timeHadoopJar(j job) sample {
	cmd := r.newClientCommand("jar", r.jarPath, submitClass, r.jarPath, j.input, getOutputDir(r.generateName()))
	r.waitForIdleHost()
	startTime := time.Now()
	id := hadoop.JobID(strings.TrimSpace(valueOrAbort(sandbox.RunCommand(cmd))))
	return sample{duration: r.verifyAccepted(id, j.splits).Sub(startTime)}
}

// warmJVM is a running Submit.java that waits for requests.
type warmJVM struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
	logPath  string
}

// warmUp starts the JVM if it is not running, and submits warmUpJobs jobs to warm up the JVM and the cluster.
func (r *fixture) warmUp() {
	if r.warm != nil {
		return
	}
	cmd := r.newClientCommand(submitClass, r.jarPath)
	cmd.Env = append(cmd.Env, "HADOOP_CLASSPATH="+r.jarPath)
	log := valueOrAbort(os.Create(filepath.Join(r.dir, "java.log")))
	defer log.Close()
	cmd.Stderr = log
	warm := &warmJVM{cmd, valueOrAbort(cmd.StdinPipe()), bufio.NewReader(valueOrAbort(cmd.StdoutPipe())), log.Name()}
	abortOnError(cmd.Start())
	r.warm = warm
	warm.submitJobs(scaleCount(warmUpJobs, *sampleFactor), 16, smallInput, getOutputDir(r.generateName()), "")
}

func (w *warmJVM) submitJobs(jobs, threads int, input, output, tmpjars string) (startTime time.Time, ids []hadoop.JobID) {
	valueOrAbort(fmt.Fprintln(w.requests, jobs, threads, input, output, tmpjars))
	defer time.AfterFunc(waitTimeout, func() { _ = w.cmd.Process.Kill() }).Stop() // the read then fails
	reply, err := w.replies.ReadString('\n')
	fields := strings.Fields(reply)
	if err != nil || len(fields) != 1+jobs || !strings.HasPrefix(fields[1], "job_") {
		abortOnError(fmt.Errorf("the Java client has exited; its log is %s\n%s%s", w.logPath, reply, valueOrAbort(io.ReadAll(w.replies))))
	}
	for _, id := range fields[1:] {
		ids = append(ids, hadoop.JobID(id))
	}
	return time.UnixMicro(valueOrAbort(strconv.ParseInt(fields[0], 10, 64))), ids
}

func (w *warmJVM) stop() {
	_ = w.requests.Close()
	_ = w.cmd.Wait() // submitJobs has already reported any failure
}

func (r *fixture) timeWarm(j job) sample {
	dir := r.newDir()
	defer os.RemoveAll(dir)
	var tmpjars []string
	for _, library := range j.libraries {
		at := filepath.Join(dir, library.name)
		abortOnError(os.WriteFile(at, library.content, 0o644))
		tmpjars = append(tmpjars, "file:"+at)
	}
	r.waitForIdleHost()
	startTime, ids := r.warm.submitJobs(1, 1, j.input, getOutputDir(r.generateName()), strings.Join(tmpjars, ","))
	return sample{duration: r.verifyAccepted(ids[0], j.splits).Sub(startTime)}
}

func (r *fixture) timeWarmBurst(jobs, threads int) sample {
	r.waitForIdleHost()
	reportCPU := r.startClusterCPUTimer(fmt.Sprintf("Burst by Java on %d threads", threads), r.warm.cmd.Process.Pid)
	startTime, ids := r.warm.submitJobs(jobs, threads, smallInput, getOutputDir(r.generateName()), "")
	reportCPU()
	return sample{duration: r.verifyBurstAccepted(ids).Sub(startTime)}
}
