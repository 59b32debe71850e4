package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

const wordCount = `mapper = "org.apache.hadoop.examples.WordCount$TokenizerMapper"
reducer = "org.apache.hadoop.examples.WordCount$IntSumReducer"
`

// installation is a directory with a configuration, a drop directory and the built binary.
type installation struct{ dir string }

func (h installation) getPath(name string) string { return filepath.Join(h.dir, name) }

func (h installation) newCommand(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), h.getPath("jobdrop"), args...)
	command.Dir, command.Env = h.dir, []string{"JOBDROP_CONFIG=config.toml"}
	return command
}

func (h installation) runCLI(t *testing.T, line string) cliResult {
	var stdout, stderr bytes.Buffer
	command := h.newCommand(t, strings.Fields(line)...)
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run()
	return cliResult{exitCode(command.ProcessState.ExitCode()), stdout.String(), stderr.String()}
}

func (h installation) createSymlink(t *testing.T, target, name string) {
	require.NoError(t, os.Symlink(target, h.getPath(name)))
}

func readClusterConfig(t *testing.T, cluster *sandbox.Cluster) string {
	table := require.Value(os.ReadFile(filepath.Join(cluster.Dir, "jobdrop.toml")))(t)
	return "state_dir = 'state'\n" + string(table) + "\n"
}

func startInstallation(t *testing.T, cluster *sandbox.Cluster) installation {
	h := installation{t.TempDir()}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", h.getPath("jobdrop"), ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testfiles.Write(t, h.getPath("drop/.keep"), "")
	testfiles.Write(t, h.getPath("config.toml"), readClusterConfig(t, cluster)+"[[drop]]\ndir = 'drop'\nuser = 'commands'\n")
	daemon := h.newCommand(t, "run")
	daemon.Stderr = t.Output()
	daemon.Cancel = func() error { return daemon.Process.Signal(syscall.SIGTERM) }
	daemon.WaitDelay = 30 * time.Second
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		if _ = daemon.Wait(); !daemon.ProcessState.Success() {
			t.Errorf("after SIGTERM: %v", daemon.ProcessState)
		}
	})
	// The daemon writes .jobdrop after it has created the journal, which doctor and status read.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(h.getPath("drop/.jobdrop")); err == nil {
			return h
		} else if time.Now().After(deadline) {
			t.Fatalf("the daemon did not start: %v", err)
		}
	}
}

func TestCommandsOnARealCluster(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.JobTracker)
	h := startInstallation(t, cluster)
	hdfs := "/tmp/commands-" + rand.Text()
	testfiles.Write(t, h.getPath("words.txt"), "to be or not to be\n")
	sandboxtest.RunHadoop(t, cluster, "fs", "-put", h.getPath("words.txt"), hdfs+".txt")
	h.createSymlink(t, cluster.ExamplesJar, "examples.jar")
	h.createSymlink(t, cluster.StreamingJar, "library.jar")
	const submit = "submit --wait --timeout 3m "

	t.Run("doctor and check", func(t *testing.T) {
		h.runCLI(t, "doctor").assert(t, exitOK, "Hadoop 1.", "belongs to commands", "written, read back and removed")
		examples, _ := os.ReadFile(cluster.ExamplesJar)
		testfiles.Write(t, h.getPath("peek/peek.jar"), string(examples))
		testfiles.Write(t, h.getPath("peek/job.toml"), wordCount+fmt.Sprintf("input = '%s.txt'\noutput = '%[1]s-peek'", hdfs))
		h.runCLI(t, "check peek").assert(t, exitOK, "Jar peek.jar", "org.apache.hadoop.io.IntWritable", "Splits: 1, with 19 B")
		h.runCLI(t, "check --json peek").assert(t, exitOK, `"length": 19`, `"tmpjars": []`, `"conf": {`)
		testfiles.Write(t, h.getPath("peek/job.toml"), wordCount+"input = '/nowhere'\noutput = '/tmp/never'")
		h.runCLI(t, "check --json peek").assert(t, exitRejected, `"code": "input_not_found"`)
		h.runCLI(t, submit+"peek").assert(t, exitRejected, "peek: rejected", "input_not_found")
	})

	t.Run("a loose bundle, and its id again", func(t *testing.T) {
		t.Parallel()
		testfiles.Write(t, h.getPath("wc.job.toml"), wordCount+"input = './words.txt'\nfetch_output = 'text'\nid = 'once'")
		h.runCLI(t, submit+"wc.job.toml").assert(t, exitOK, "MAP_OUTPUT_RECORDS 6", "wc: succeeded")
		if actual, err := os.ReadFile(h.getPath("drop/wc.output.txt")); string(actual) != "be\t2\nnot\t1\nor\t1\nto\t2\n" {
			t.Errorf("the result is %q, %v", actual, err)
		}
		h.runCLI(t, submit+"--name again wc.job.toml").assert(t, exitOK, "again: succeeded", "was not repeated")
		h.runCLI(t, "status wc").assert(t, exitOK, "drop wc succeeded", "Timeline")
	})

	t.Run("a hadoop jar command line", func(t *testing.T) {
		t.Parallel()
		testfiles.Write(t, h.getPath(".settings"), "x")
		line := fmt.Sprintf("--json -- examples.jar wordcount -libjars library.jar -files .settings -D mapred.reduce.tasks=0 %s.txt %[1]s-out", hdfs)
		var receipt bundle.Receipt
		if err := json.Unmarshal([]byte(h.runCLI(t, submit+line).assert(t, exitOK).stdout), &receipt); err != nil || receipt.Driver == nil {
			t.Fatalf("%v: %+v", err, receipt)
		}
		if len(receipt.Driver.Jobs) != 1 || len(receipt.Tmpjars) != 1 || len(receipt.Files) != 1 {
			t.Errorf("jobs %v, libraries %v, files %v", receipt.Driver.Jobs, receipt.Tmpjars, receipt.Files)
		}
		// With no reducer, the output is the mapper's records in input order.
		if actual := sandboxtest.RunHadoop(t, cluster, "fs", "-cat", hdfs+"-out/part-m-00000"); actual != "to\t1\nbe\t1\nor\t1\nnot\t1\nto\t1\nbe\t1\n" {
			t.Errorf("the output is %q", actual)
		}
		h.runCLI(t, submit+"-- examples.jar wordcount").assert(t, exitFailed, "Usage: wordcount", "driver_failed")
	})

	t.Run("cancel", func(t *testing.T) {
		t.Parallel()
		testfiles.Write(t, h.getPath("slow.job.toml"), "map_command = 'sleep 600'\nreducers = 0\ninput = './words.txt'\nfetch_output = true")
		submitResult := make(chan cliResult)
		go func() { submitResult <- h.runCLI(t, submit+"slow.job.toml") }()
		for {
			if receipt := send.ReadReceipt(h.getPath("drop/slow.receipt.json")); receipt != nil && receipt.State != bundle.Queued && receipt.State != bundle.Waiting {
				break
			}
			select {
			case early := <-submitResult:
				t.Fatalf("submit returned before the cancel: %v", early)
			case <-time.After(50 * time.Millisecond):
			}
		}
		h.runCLI(t, "cancel --wait slow").assert(t, exitOK, "slow: killed")
		(<-submitResult).assert(t, exitKilled, "cancelled")
	})
}

func TestDoctorOnKerberos(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	t.Chdir(t.TempDir())
	testfiles.Write(t, "drop/.keep", "")
	service, keytab := cluster.GetPrincipal(sandbox.ProxyService), cluster.GetKeytabPath(sandbox.ProxyService)
	for _, c := range []struct {
		user, principal, keytab string
		code                    exitCode
		expected                string
	}{
		{sandbox.ProxiedUser, service, keytab, exitOK, "written, read back and removed"},
		{sandbox.PlainUser, service, keytab, exitFailed, "hadoop.proxyuser."},
		{sandbox.ProxiedUser, cluster.GetPrincipal("nobody"), keytab, exitFailed, `"code": "authentication"`},
		{sandbox.ProxiedUser, service, "/no/such.keytab", exitFailed, `"check": "keytab", "status": "fault"`},
	} {
		testfiles.Write(t, "config.toml", readClusterConfig(t, cluster)+fmt.Sprintf("[[drop]]\ndir = 'drop'\nuser = %q\nprincipal = %q\nkeytab = %q\n", c.user, c.principal, c.keytab))
		runCLI(t, "doctor --json -c config.toml").assert(t, c.code, c.expected)
	}
}
