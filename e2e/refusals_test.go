package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/pipeline/preview"
)

func TestRefusals(t *testing.T) {
	const paths = "input = 'in'\noutput = 'out/${jobdrop.name}'\n"
	const echo = "mapper = 'jobs.Maps$Echo'\n"
	cases := map[string]struct {
		descriptor string
		code       fault.Code
		words      []string
	}{
		"syntax":      {"mapper = \n", fault.BadDescriptor, []string{"job.toml", "line 1"}},
		"key":         {echo + paths + "reducr = 'x'\n", fault.UnknownKey, []string{"reducr", "reducer"}},
		"nothing":     {paths, fault.BadDescriptor, []string{"mapper"}},
		"misspelt":    {"mapper = 'jobs.Maps$Ecoh'\n" + paths, fault.ClassNotFound, []string{"jobs.Maps$Ecoh", "jobs.Maps$Echo"}},
		"nowhere":     {echo + paths + "classes = ['com.example.Absent']\n", fault.ClassNotFound, []string{"com.example.Absent"}},
		"mixed":       {echo + paths + "input_format = 'org.apache.hadoop.mapred.TextInputFormat'\n", fault.MixedAPIs, nil},
		"types":       {echo + paths + "reducer = 'org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer'\n", fault.TypeMismatch, []string{"IntWritable"}},
		"no-input":    {echo + "output = 'out/no-input'\n", fault.BadDescriptor, []string{"input"}},
		"no-output":   {echo + "input = 'in'\n", fault.BadDescriptor, []string{"output"}},
		"absent":      {echo + "input = 'absent/*'\noutput = 'out/absent'\n", fault.InputNotFound, []string{"absent"}},
		"exists":      {echo + "input = 'in'\noutput = 'theirs'\n", fault.OutputExists, []string{"theirs"}},
		"begun":       {echo + "input = 'in'\noutput = 'begun'\n", fault.OutputInUse, []string{"begun to write"}},
		"empty":       {echo + "input = 'in'\noutput = 'empty'\n", fault.OutputExists, []string{"empty"}},
		"spark":       {echo + "input = 'in'\noutput = 'spark'\n", fault.OutputInUse, []string{"begun to write"}},
		"below-file":  {echo + "input = 'in'\noutput = 'theirs/part-0/x'\n", fault.OutputExists, []string{"part-0"}},
		"not-ours":    {echo + "input = 'in'\noutput = 'theirs'\nreplace_output = true\n", fault.OutputExists, []string{"only what this drop wrote"}},
		"own-input":   {echo + "input = 'th*/part-0'\noutput = 'theirs'\nreplace_output = true\n", fault.Forbidden, []string{"replace_output"}},
		"remote-jar":  {echo + paths + "tmpjars = 'hdfs:///absent.jar'\n", fault.MissingFile, []string{"/absent.jar"}},
		"missing-jar": {echo + paths + "tmpjars = 'absent.jar'\n", fault.MissingFile, []string{"absent.jar"}},
		"user":        {echo + paths + "'user.name' = 'hdfs'\n", fault.Forbidden, []string{"hdfs"}},
		"elsewhere":   {echo + "input = 'hdfs://localhost:1/in'\noutput = 'out/x'\n", fault.Forbidden, []string{"localhost:1"}},
		"link":        {echo + paths + "tmpfiles = ['app.jar#same', 'lib/a.jar#same']\n", fault.AmbiguousBundle, []string{"same"}},
		"binary":      {echo + "input = 'in'\nfetch_output = 'text'\n'mapred.output.compress' = true\n", fault.BadDescriptor, []string{"fetch_output"}},
		"no-main":     {"main = 'jobs.Maps'\n", fault.BadClass, []string{"main"}},
		"no-script":   {paths + "map_command = 'python3 map.py'\n", fault.MissingFile, []string{"map.py"}},
	}
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in/a", "a\n")
		s.writeHDFSFile("theirs/part-0", "another writer's\n")
		s.makeHDFSDirectory("empty")
		s.writeHDFSFile("spark/_temporary/0/task_202701021200_0000_m_000000/part-0", "")
		s.makeHDFSDirectory("begun/_temporary/1")
		for name, test := range cases {
			content := files{"job.toml": test.descriptor, "app.jar": s.buildJobsJar()}
			if name == "link" {
				content["lib/a.jar"] = buildLetterJar(t, "A")
			}
			s.writeDropFile(name+".job.zip", buildZip(t, content))
		}
		for name, test := range cases {
			s.waitForError(name, bundle.Rejected, test.code, test.words...)
		}
		s.waitForCleanup()
		if s.existsInHDFS("out") || s.existsInHDFS(s.getStagingArea()+"/jobdrop/cache") || s.readPartFiles("theirs") != "another writer's\n" {
			t.Error("a rejected bundle has changed HDFS")
		}
	})
}

func TestCheckChangesNothing(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		s.writeHDFSFile("in/a", strings.Repeat("0123456789\n", 20))
		s.sendFiles(files{
			"wc/job.toml":     wordCountKeys + "input = 'in'\noutput = 'out'\n[conf]\n'mapred.max.split.size' = 100\n'db.password' = 'hunter22'\n",
			"wc/examples.jar": s.readExamplesJar(), "wc/lib/a.jar": buildLetterJar(t, "A"), "wc/lib/b.jar": buildLetterJar(t, "A"),
		})
		out, _ := s.runCommand(0, "check", "--json", s.getDropPath("wc"))
		var report preview.Preview
		require.NoError(t, json.Unmarshal([]byte(out), &report))
		var lengths []int64
		for _, split := range report.Splits {
			if lengths = append(lengths, split.Length); split.Path != c.FS+s.resolveHDFSPath("in/a") || len(split.Hosts) != 1 {
				t.Errorf("unexpected split %+v", split)
			}
		}
		if !slices.Equal(lengths, []int64{100, 100, 20}) || len(report.Tmpjars) != 1 || strings.Contains(out, "hunter22") ||
			report.Conf["mapred.output.value.class"] != "org.apache.hadoop.io.IntWritable" || report.Conf["mapred.output.dir"] != c.FS+s.resolveHDFSPath("out") {
			t.Errorf("check printed %s", out)
		}
		if len(s.listHDFSDir(".")) != 1 || s.hasDropFile("wc.receipt.json") {
			t.Error("check has written something")
		}
	})
}
