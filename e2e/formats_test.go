package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// Each line is numbered within its split, so equal output means equal splits.
func TestInputFormatsAgainstJava(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in/a", "a1\na2\na3\n")
		s.writeHDFSFile("in/b", "b1\n")

		s.writeDropFile("app.jar", s.buildJobsJar())
		formats := map[string]struct {
			class, input string
			splits       int
		}{
			"whole": {"jobs.Formats$Unsplittable", "in/a", 1},
			"nline": {"org.apache.hadoop.mapreduce.lib.input.NLineInputFormat", "in/a", 2},
			"own":   {"jobs.Formats$FirstFile", "in", 1},
		}
		const settings = "'mapreduce.input.lineinputformat.linespermap' = 2\n'mapred.max.split.size' = 6\n"
		args := []string{"jobs.Maps$Numbered"}
		for name, format := range formats {
			s.writeDropFile(name+".job.toml", getMapOnlyKeys("Numbered")+settings+"input = '"+format.input+"'\noutput = '"+name+"'\ninput_format = '"+format.class+"'\n")
			args = append(args, format.class, s.resolveHDFSPath(format.input), "/tmp/"+s.user+"/"+name)
		}
		sandboxtest.RunJava(t, c, s.getDropPath("app.jar"), "jobs.Drivers$Oracle", args...)
		for name, format := range formats {
			receipt := s.waitForSuccess(name)
			if actual, expected := s.readPartFiles(name), s.readPartFiles("/tmp/"+s.user+"/"+name); actual != expected || expected == "" || *receipt.Splits != format.splits {
				t.Errorf("%s: the output of %d splits is\n%s\nand that of Hadoop's client\n%s", name, *receipt.Splits, actual, expected)
			}
		}
		s.waitForCleanup()
	})
}

func TestMultipleInputsWithNoHadoopFiles(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		if c.Kind != sandbox.SecureYARN {
			s.clusterTable = fmt.Sprintf("[cluster.main]\nfs = %q\n%s = %q\n", c.FS, getMasterKey(c), c.Scheduler)
		}
		s.startDaemon()
		s.writeHDFSFile("a", "x\ny\n")
		s.writeHDFSFile("b", "z\n")
		const lib = "org.apache.hadoop.mapreduce.lib.input."
		a, b := s.resolveHDFSPath("a"), s.resolveHDFSPath("b")
		s.sendFiles(files{"multi.jar": s.buildJobsJar(), "multi.job.properties": strings.Join([]string{
			"mapreduce.inputformat.class=" + lib + "DelegatingInputFormat",
			"mapreduce.map.class=" + lib + "DelegatingMapper",
			"mapred.input.dir.formats=" + a + ";" + lib + "TextInputFormat," + b + ";jobs.Formats$Unsplittable",
			"mapred.input.dir.mappers=" + a + ";jobs.Maps$Echo," + b + ";jobs.Maps$Numbered",
			"reducers=0", "output_key=org.apache.hadoop.io.Text", "output_value=org.apache.hadoop.io.Text", "fetch_output=text",
		}, "\r\n")})
		if s.waitForSuccess("multi"); s.readDropFile("multi.output.txt") != "x\t0\ny\t2\nz\tline 0\n" {
			t.Errorf("the output is %q", s.readDropFile("multi.output.txt"))
		}
	})
}

func TestStreamingFromWindows(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "b\na\n")
		const job = "input = 'in'\r\nreducers = 0\r\n'mapred.map.tasks' = 1\r\nfetch_output = 'text'\r\n"
		s.sendFiles(files{
			"good/JOB.TOML": "\ufeff" + job + "map_command = 'tag.sh'\r\n", "good/words/tag.txt": "seen",
			"bad.job.toml": job + singleAttemptKey + "map_command = 'sh bad.sh'\r\n", "bad.sh": "echo no such table >&2; exit 7\n",
		}, "bad")
		s.waitForState("good", bundle.Waiting, "tag.sh")
		s.writeDropFile("good/tag.sh", "#!/bin/sh\r\ntag=$(cat words/tag.txt)\r\nsed \"s/$/\t$tag/\"\r\n")
		s.sendFiles(nil, "good")
		if s.waitForSuccess("good"); s.readDropFile("good.output.txt") != "b\tseen\na\tseen\n" {
			t.Errorf("the output is %q", s.readDropFile("good.output.txt"))
		}
		if bad := s.waitForError("bad", bundle.Failed, fault.JobFailed, "code 7"); bad.Failure == nil || !strings.Contains(bad.Failure.Stderr, "no such table") {
			t.Errorf("the receipt lacks the script's stderr: %s", formatReceipt(bad))
		}
	})
}
