package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

func TestFileNamesArriveAsSent(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		names := []string{
			"rates$2027.csv", "Outer.class", "Outer$Inner.class", "a$(pwd)b", "a${HOME}b", "a`pwd`b", `a"b`, "a'b", `a\b`, `a\$b`, `a\`,
			"a{{HOME}}b", "a<CPS>b", "a<LOG_DIR>b", "a*b", "a,b", "a#b", "a%41b", "a%", "a?b", "a;b&c|d", "a!b", "a+b", "a$", "a$.csv",
		}
		if c.Kind != sandbox.JobTracker {
			names = append(names, "a b", "a $b ")
		}
		content := files{
			"streaming/job.toml": "map_command = 'list.sh'\nreducers = 0\n'mapred.map.tasks' = 1\ninput = 'queries'\nfetch_output = 'text'\ntmpfiles = 'files/*'\n",
			"streaming/list.sh":  "#!/bin/sh\ncat >/dev/null\nfor name in a* rates* Outer*; do printf '%s\\t%s\\n' \"$name\" \"$(cat \"$name\")\"; done\n",
		}
		var expectedLines []string
		for index, name := range names {
			content["streaming/files/"+name] = fmt.Sprint(index)
			expectedLines = append(expectedLines, fmt.Sprintf("%s\t%d", name, index))
		}
		expectedAnswers := s.writeProbeQueries([2]string{"file Outer.class", "outer"}, [2]string{"file Outer$Inner.class", "inner"}, [2]string{"file a%41{{b}}.txt", "text"})
		maps.Copy(content, files{
			"driver/job.toml": plainDriverKeys + "args = ['jobs.Maps$Probe', 'queries', 'results']\ntmpfiles = 'files/*'\n", "driver/app.jar": s.buildJobsJar(),
			"driver/files/Outer.class": "outer", "driver/files/Outer$Inner.class": "inner", "driver/files/a%41{{b}}.txt": "text",
		})
		s.sendFiles(content, "streaming", "driver")

		s.waitForSuccess("streaming")
		lines := strings.Split(strings.TrimSuffix(s.readDropFile("streaming.output.txt"), "\n"), "\n")
		if slices.Sort(lines); !slices.Equal(lines, slices.Sorted(slices.Values(expectedLines))) {
			t.Errorf("the task has the files\n%q, expected\n%q", lines, slices.Sorted(slices.Values(expectedLines)))
		}
		if s.waitForSuccess("driver"); s.readPartFiles("results") != expectedAnswers {
			t.Errorf("the task of the driver's job read %q, expected %q", s.readPartFiles("results"), expectedAnswers)
		}
	})
}

func TestUnusableFileNamesAreRefused(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "a\n")
		type refusal struct{ name, descriptor, file, expectedText string }
		inBundle := func(name, file string) refusal { return refusal{name, "tmpfiles = 'files/*'", file, file} }
		inHDFS := func(name, key, file string) refusal {
			s.writeHDFSFile(name+"/"+file, buildLetterJar(t, "A"))
			return refusal{name, fmt.Sprintf("%s = 'hdfs://%s/*'", key, s.resolveHDFSPath(name)), "unused", file}
		}
		cases := []refusal{
			{"name$HOME", "'mapred.child.env' = 'NAME=${jobdrop.name}'", "unused", "name$HOME"},
			inHDFS("archive", "tmparchives", "it's.tar"),
		}
		if c.Kind == sandbox.JobTracker {
			cases = append(cases, inBundle("space", "a b"), inHDFS("library", "tmpjars", "it's.jar"))
		} else {
			twice := fmt.Sprintf("tmpfiles = ['hdfs://%[1]s#a', 'hdfs://%[1]s#b']", s.resolveHDFSPath("in"))
			cases = append(cases, inBundle("java", "rates$2027.csv"), inBundle("colon", "a:b"), inBundle("wildcard", "*"), inBundle("script", "launch_container.sh"),
				inHDFS("remote", "tmpfiles", "rates$2027.class"), inHDFS("library", "tmpjars", "a$b.jar"), refusal{"twice", twice, "unused", "listed twice"})
		}
		for _, test := range cases {
			s.sendFiles(files{
				test.name + "/job.toml": getMapOnlyKeys("Echo") + "input = 'in'\noutput = 'out-" + computeSHA256(test.name) + "'\n" + test.descriptor + "\n",
				test.name + "/app.jar":  s.buildJobsJar(), test.name + "/files/" + test.file: "content",
			}, test.name)
		}
		for _, test := range cases {
			if output, err := s.newCommand("check", s.getDropPath(test.name)).CombinedOutput(); err == nil || !strings.Contains(string(output), test.expectedText) {
				t.Errorf("check of %s: expected a refusal with %q, got %v: %s", test.name, test.expectedText, err, output)
			}
			s.waitForError(test.name, bundle.Rejected, fault.Unsupported, test.expectedText)
		}
	})
}
