package e2e_test

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// buildVersionedJar returns the jar of testdata/jobs with an entry that makes its digest depend on version.
func (s *testService) buildVersionedJar(version string) string {
	entries := maps.Clone(s.readClassFiles("jobs"))
	entries["version"] = version
	return buildZip(s.t, entries)
}

func TestJarArrivesAfterSubmit(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		oldJar, newJar := s.buildVersionedJar("old"), s.buildVersionedJar("new")
		s.writeHDFSFile("in/a", "a\n")
		getDescriptor := func(name string) string {
			return getMapOnlyKeys("Blocking") + singleJVMKeys + "input = 'in'\nid = '" + name + "'\noutput = '" + name + "'\n'unblock_file' = '" + s.resolveHDFSPath(name+"-unblock") + "'\n"
		}
		// The first job must hold a task slot before the second requests one.
		s.sendFiles(files{"app.jar": oldJar, "ended.job.toml": getDescriptor("ended")})
		firstRuns := map[string]*bundle.Receipt{"ended": s.waitForState("ended", bundle.Running)}
		s.writeDropFile("running.job.toml", getDescriptor("running")+"replace_output = true\n")
		firstRuns["running"] = s.waitForJobID("running", 0)

		// One job succeeds with the old jar before the daemon can stop it.
		s.stopDaemon()
		s.writeHDFSFile("ended-unblock", "")
		s.waitForHDFSFile("ended/_SUCCESS")
		s.writeDropFile("app.jar", newJar)
		s.startDaemon()
		for name, first := range firstRuns {
			s.waitForReceipt(name, func(r *bundle.Receipt) bool { return r.Run > first.Run || r.State.IsFinal() })
		}
		s.writeHDFSFile("running-unblock", "")
		for name := range firstRuns {
			if receipt := s.waitForSuccess(name); receipt.Jar.SHA256 != computeSHA256(newJar) || s.readPartFiles(name) != "a\t0\n" {
				t.Errorf("%s did not run with the new jar: %s", name, formatReceipt(receipt))
			}
		}
		if count := s.queryJournal("SELECT count(*) FROM runs WHERE state = 'killed'"); count != 2 {
			t.Errorf("%d runs were killed, expected the 2 with the old jar", count)
		}
	})
}

// TestAdmissionEvidence starts no job: each run is rejected because its input is missing.
func TestAdmissionEvidence(t *testing.T) {
	t.Parallel()
	c := getDefaultCluster(t)
	const paths = "input = '/missing/${jobdrop.time}'\noutput = 'out'\n"
	const scriptJob = paths + "map_command = 'sh lookup.sh'\n"
	archive := buildZip(t, files{"job.toml": paths + "map_command = 'cat'\n"})
	for name, test := range map[string]func(*testing.T, *testService){
		"scripts and long descriptors need the marker": func(t *testing.T, s *testService) {
			s.startDaemon().sendFiles(files{
				"rates/lookup.sh": "cat rates.csv\n", "rates/rates.csv": "EUR,1.0\nUSD,1.", "rates/job.toml": scriptJob,
				"long.job.toml": paths + "map_command = 'cat'\n# " + strings.Repeat("x", 1<<10),
			})
			s.waitForState("rates", bundle.Waiting, "rates.ready")
			s.waitForState("long", bundle.Waiting, "long.ready")
			s.writeDropFile("long.job.toml", strings.Replace(s.readDropFile("long.job.toml"), "/missing/${jobdrop.time}", s.resolveHDFSPath("in"), 1))
			s.writeHDFSFile("in", "a\n")
			if stdout, _ := s.runCommand(0, "check", s.getDropPath("long.job.toml")); !strings.Contains(stdout, "waits for long.ready") {
				t.Errorf("check printed %s, expected the wait for long.ready", stdout)
			}
		},
		"a leftover temporary file is not data": func(t *testing.T, s *testService) {
			s.writeHDFSFile("out/exists", "")
			s.startDaemon().writeDropFile("data/a.txt.4f2a9c1e.partial", "truncated")
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
			s.sendFiles(files{"data/a.txt": "a\n", "wc.job.toml": "map_command = 'cat'\ninput = './data'\noutput = 'out'\n"}, "wc")
			if receipt := s.waitForFinalReceipt("wc"); len(receipt.Files) != 1 {
				t.Errorf("expected only data/a.txt in %s", formatReceipt(receipt))
			}
		},
		"an old script waits for its replacement": func(t *testing.T, s *testService) {
			s.startDaemon().writeDropFile("lookup.sh", "old")
			temp := require.Value(os.Create(s.getDropPath("lookup.sh.upload-7")))(t)
			defer temp.Close()
			s.sendFiles(files{"wc.job.toml": scriptJob}, "wc")
			s.waitForState("wc", bundle.Waiting, "lookup.sh.upload-7 is still being written")
		},
		"the date is that of the arrival": func(t *testing.T, s *testService) {
			// A whole second passes between the arrival and the start.
			s.writeDropFile("wc.job.zip", archive)
			arrived := require.Value(os.Stat(s.getDropPath("wc.job.zip")))(t).ModTime()
			time.Sleep(time.Until(arrived.Add(1100 * time.Millisecond)))
			if receipt := s.startDaemon().waitForFinalReceipt("wc"); !strings.Contains(receipt.Error.Message, "/missing/"+arrived.Format("150405")) {
				t.Errorf("the bundle arrived at %v: %s", arrived, formatReceipt(receipt))
			}
		},
		"the same archive with its mtime is a request once the flag is deleted": func(t *testing.T, s *testService) {
			mtime := time.Now().Add(-time.Hour)
			s.startDaemon()
			for expectedRun := int64(1); expectedRun <= 2; expectedRun++ {
				s.deleteFlags("wc")
				s.writeDropFile(".wc", archive)
				require.NoError(t, os.Chtimes(s.getDropPath(".wc"), mtime, mtime))
				require.NoError(t, os.Rename(s.getDropPath(".wc"), s.getDropPath("wc.job.zip")))
				if receipt := s.waitForFinalReceipt("wc"); receipt.Run != expectedRun {
					t.Fatalf("expected run %d: %s", expectedRun, formatReceipt(receipt))
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTestService(t, c))
		})
	}
}
