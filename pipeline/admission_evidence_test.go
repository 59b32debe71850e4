package pipeline_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
)

const scriptJob = "map_command = 'sh look.sh'\ninput = '/in'\noutput = '/out'\n"

// startSubmittedRun starts the service with a bundle wc whose run 1 the cluster has accepted.
func (f *admissionFixture) startSubmittedRun(files fileTree, markerNames ...string) *admissionFixture {
	f.t.Helper()
	f.sendFiles(files, markerNames...).startService().waitUntilAccepted("wc", 1)
	f.submitRun("wc")
	return f
}

func (f *admissionFixture) getRun(number int64) *journal.Run {
	f.t.Helper()
	run, err := f.journal.GetRun(f.t.Context(), number)
	require.NoError(f.t, err)
	return run
}

func (f *admissionFixture) waitUntilStopped(number int64) {
	f.t.Helper()
	f.waitUntil("a stop with bundle_changed", func() bool {
		stop := f.getRun(number).Stop
		return stop != nil && stop.Code == fault.BundleChanged
	})
}

func (f *admissionFixture) assertNotStopped() {
	f.t.Helper()
	if stop := f.assertRunCount(1)[0].Stop; stop != nil {
		f.t.Errorf("run 1 was stopped: %v", stop)
	}
}

func setClusterOutcomeSucceeded(run *journal.Run) {
	run.GetAttempt().Outcome, run.GetAttempt().DecidedAt = bundle.Succeeded, time.Now()
}

func TestProvisionalRun(t *testing.T) {
	newJar := fileTree{"wc.jar": buildAppJar("v2")}
	runParallelCases(t, map[string]func(*admissionFixture){
		"a new jar stops it and is a new request": func(f *admissionFixture) {
			f.assertDigest(f.startSubmittedRun(buildLooseBundle()).sendFiles(newJar).waitUntilAccepted("wc", 2).Jar, buildAppJar("v2"))
			f.waitUntilStopped(1)
		},
		"the new request may have the same id": func(f *admissionFixture) {
			f.startSubmittedRun(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + "id = 'x'"}).sendFiles(newJar).waitUntilAccepted("wc", 2)
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v3")}).waitUntilAccepted("wc", 3)
		},
		"a new descriptor stops it": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).sendFiles(fileTree{"wc.job.toml": "reducers = 2\n" + plainJob}).waitUntilAccepted("wc", 2)
			f.waitUntilStopped(1)
		},
		"a rejected descriptor stops it": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).sendFiles(fileTree{"wc.job.toml": "mapper ="}).waitForOutcome("wc", bundle.Rejected, fault.BadDescriptor)
			f.waitUntilStopped(1)
		},
		"a library that appears stops it": func(f *admissionFixture) {
			f.startSubmittedRun(fileTree{"wc/app.jar": buildAppJar("v1"), "wc/job.toml": plainJob}).sendFiles(fileTree{"wc/lib/b.jar": fileTree{"b": ""}.buildZip()}).waitUntilAccepted("wc", 2)
			f.waitUntilStopped(1)
		},
		"a data file that appears stops it before the marker arrives": func(f *admissionFixture) {
			f.startSubmittedRun(fileTree{"wc/job.toml": "map_command = 'cat'"}).sendFiles(fileTree{"wc/rates.csv": "1"}).waitUntilStopped(1)
			f.editRun("wc", setFinalState(bundle.Killed))
			f.startService().assertWaiting("wc", "wc.ready has not arrived")
			f.sendFiles(nil, "wc").waitUntilAccepted("wc", 2)
		},
		"a shared jar stops it": func(f *admissionFixture) {
			job := plainJob + "jar = 'app.jar'"
			f.startSubmittedRun(fileTree{"app.jar": buildAppJar("v1"), "wc.job.toml": job}).sendFiles(fileTree{"other.job.toml": job}, "other").waitUntilAccepted("other", 2)
			f.finishRun("other", bundle.Succeeded)
			f.assertRunCount(2)
			f.assertDigest(f.sendFiles(fileTree{"app.jar": buildAppJar("v2")}).waitUntilAccepted("wc", 3).Jar, buildAppJar("v2"))
			f.waitUntilStopped(1)
			f.waitForOutcome("other", bundle.Succeeded, "")
		},
		"a marker that preceded a file does not protect it": func(f *admissionFixture) {
			f.sendFiles(nil, "wc").startSubmittedRun(buildLooseBundle()).sendFiles(newJar).waitUntilAccepted("wc", 2)
			f.waitUntilStopped(1)
		},
		"the same bytes, an unused file or a deletion do not stop it": func(f *admissionFixture) {
			files := fileTree{"wc/app.jar": buildAppJar("v1"), "wc/job.toml": plainJob}
			f.startSubmittedRun(files).sendFiles(files).sendFiles(fileTree{"wc/README": "text"}).assertNotStopped()
			f.removeFiles("wc/app.jar")
			f.assertNotStopped()
			f.waitForState("wc", bundle.Submitted)
		},
		"a late marker confirms it": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).sendFiles(nil, "wc").assertRunCount(1)
			f.sendFiles(newJar).waitForState("wc", bundle.Submitted, "wc.jar changed")
			f.assertNotStopped()
		},
		"the cluster's success is revoked": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).editRun("wc", setClusterOutcomeSucceeded)
			f.sendFiles(newJar).startService().waitUntilAccepted("wc", 2)
			f.waitUntil("run 1 to be killed", func() bool { return f.getRun(1).GetAttempt().Outcome == bundle.Killed })
		},
		"the outcome waits for a temporary file": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).editRun("wc", setClusterOutcomeSucceeded)
			file := f.writeAndKeepOpen("wc.jar.filepart", buildAppJar("v2"))
			f.startService().assertWaiting("wc", "wc.jar.filepart is still being written")
			require.NoError(f.t, os.Rename(file.Name(), f.getPath("wc.jar")))
			require.NoError(f.t, file.Close())
			f.waitUntilAccepted("wc", 2)
			f.waitUntil("run 1 to be killed", func() bool { return f.getRun(1).GetAttempt().Outcome == bundle.Killed })
		},
		"a cancel ends the changed bundle's request too": func(f *admissionFixture) {
			f.startSubmittedRun(buildLooseBundle()).sendFiles(fileTree{"wc.jar": "PK"}).assertWaiting("wc", "wc.jar")
			f.sendFiles(fileTree{"wc.cancel": ""}).assertRunCount(1)
			f.sendFiles(newJar).assertRunCount(1)
		},
	})
}

func TestMarkerRequirement(t *testing.T) {
	longComment := "# " + strings.Repeat("x", 1<<10)
	cases := map[string]func(*admissionFixture){}
	for name, files := range map[string]fileTree{
		"a loose script":                 {"look.sh": "cat", "wc.job.toml": scriptJob},
		"a file that no key names":       {"wc/rates.csv": "1,", "wc/job.toml": "map_command = 'cat'"},
		"a subdirectory":                 {"wc/tables/rates.csv": "1,", "wc/job.toml": "map_command = 'cat'"},
		"long TOML with no line end":     {"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + longComment},
		"long properties with none also": {"wc.jar": buildAppJar("v1"), "wc.job.properties": "mapper=app.Map\n" + longComment},
	} {
		cases["required for "+name] = func(f *admissionFixture) {
			f.startService().sendFiles(files).assertWaiting("wc", "wc.ready has not arrived")
			f.sendFiles(nil, "wc").waitUntilAccepted("wc", 1)
		}
	}
	for name, files := range map[string]fileTree{
		"a command with no files":   {"wc.job.toml": "map_command = 'cat'"},
		"a script in an archive":    {"wc.job.zip": fileTree{"look.sh": "cat", "job.toml": scriptJob + longComment}.buildZip()},
		"long TOML with a line end": {"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + longComment + "\r\n"},
		"long XML":                  {"wc.jar": buildAppJar("v1"), "wc.job.xml": "<configuration><!--" + longComment + "--><property><name>mapper</name><value>app.Map</value></property></configuration>"},
	} {
		cases["not required for "+name] = func(f *admissionFixture) { f.startService().sendFiles(files).waitUntilAccepted("wc", 1) }
	}
	runParallelCases(t, cases)
}

func TestTemporaryFiles(t *testing.T) {
	const job = "mapper = 'app.Map'\ninput = './data'\noutput = '/out'\n"
	assertOnlyData := func(f *admissionFixture) {
		if files := f.waitUntilAccepted("wc", 1).Files; len(files) != 1 || files[0].Name != "data/a.txt" {
			f.t.Errorf("the run's files are %v, expected only data/a.txt", files)
		}
	}
	cases := map[string]func(*admissionFixture){
		"a temporary file in an archive is not data": func(f *admissionFixture) {
			f.startService().writeFile("wc.job.zip", fileTree{"app.jar": buildAppJar("v1"), "job.toml": job, "data/a.txt": "a", "data/a.txt.4f2a9c1e.partial": "b"}.buildZip())
			assertOnlyData(f)
		},
		"another sender's upload or an editor delays nothing": func(f *admissionFixture) {
			f.startService()
			for _, name := range []string{"other.csv", "other.jar.filepart", "outlook.sh", ".look.sh.swp"} {
				f.writeAndKeepOpen(name, "text")
			}
			f.sendFiles(fileTree{"look.sh": "cat", "wc.job.toml": scriptJob}, "wc").waitUntilAccepted("wc", 1)
		},
	}
	for _, tempName := range []string{"a.txt.4f2a9c1e.partial", "a.txt.part", "a.txt.crdownload"} {
		cases[tempName+" is not data"] = func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "data/a.txt": "old", "data/" + tempName: "n", "wc.job.toml": job}, "wc").assertWaiting("wc", tempName, "has not ended")
			f.sendFiles(fileTree{"data/a.txt": "new"}, "wc")
			assertOnlyData(f)
		}
	}
	for _, temp := range []string{".look.sh", "look.sh.uploading-7", "~look.sh", "tmp8f3a", "upload-1.tmp", ".pureftpd-upload.5f1c.15.3a"} {
		cases["an old script waits for "+temp] = func(f *admissionFixture) {
			f.startService().writeFile("look.sh", "old")
			file := f.writeAndKeepOpen(temp, "new")
			f.sendFiles(fileTree{"wc.job.toml": scriptJob}, "wc").assertWaiting("wc", temp+" is still being written")
			require.NoError(f.t, os.Rename(file.Name(), f.getPath("look.sh")))
			require.NoError(f.t, file.Close())
			f.assertDigest(&f.sendFiles(nil, "wc").waitUntilAccepted("wc", 1).Files[0], "new")
		}
	}
	runParallelCases(t, cases)
}

func TestArrivalTime(t *testing.T) {
	// assertArrivedBetween allows for the kernel's coarse clock, which sets ctimes.
	assertArrivedBetween := func(f *admissionFixture, run int64, from, to time.Time) {
		f.waitUntilAccepted("wc", run)
		if arrived := f.getRun(run).LogicalTime; arrived.Before(from.Add(-10*time.Millisecond)) || arrived.After(to) {
			f.t.Errorf("run %d arrived at %v, expected between %v and %v", run, arrived, from, to)
		}
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"is neither the restart nor the mtime": func(f *admissionFixture) {
			from := time.Now()
			f.sendFiles(buildLooseBundle()).runShell("touch -d 2020-01-01 wc.job.toml")
			to := time.Now()
			assertArrivedBetween(f.startService(), 1, from, to)
		},
		"is that of the move for a directory": func(f *admissionFixture) {
			f.sendFiles(fileTree{"../wc/app.jar": buildAppJar("v1"), "../wc/job.toml": plainJob}).startService()
			time.Sleep(50 * time.Millisecond)
			from := time.Now()
			f.runShell("mv ../wc .")
			assertArrivedBetween(f, 1, from, time.Now())
		},
		"is that of the marker for a repeat": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle())
			from := time.Now()
			assertArrivedBetween(f.sendFiles(nil, "wc"), 2, from, time.Now())
		},
		"is kept when the bundle is admitted again": func(f *admissionFixture) {
			yesterday := time.Now().AddDate(0, 0, -1)
			f.startSubmittedRun(buildLooseBundle()).editRun("wc", func(run *journal.Run) { run.LogicalTime = yesterday })
			assertArrivedBetween(f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v2")}), 2, yesterday, yesterday)
		},
	})
}

func TestResendWithPreservedMtime(t *testing.T) {
	cases := map[string]func(*admissionFixture){
		"a slow transfer is a request": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).removeFiles("wc.succeeded")
			f.runShell("cp -p wc.job.toml ../source")
			file := f.writeAndKeepOpen("wc.job.toml", plainJob)
			f.assertWaiting("wc", "still being written")
			f.runShell("touch -r ../source wc.job.toml")
			require.NoError(f.t, file.Close())
			f.waitUntilAccepted("wc", 2)
		},
		"the marker alone is a request": func(f *admissionFixture) {
			f.runToSuccess(buildDataBundle(), "wc").removeFiles("wc.succeeded")
			f.overwriteKeepingMtime("wc.ready", "")
			f.waitUntilAccepted("wc", 2)
		},
		"a chmod is none, even with the flag deleted": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle(), "wc").removeFiles("wc.succeeded")
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock since the service started
			f.runShell("chmod -R u+r .; chmod -R g+w .")
			f.assertRunCount(1)
			f.restartService()
			f.assertRunCount(1)
		},
		"a restore is none, even if the flag is deleted afterwards": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).overwriteKeepingMtime("wc.job.toml", plainJob)
			f.assertSucceededOnce()
			f.removeFiles("wc.succeeded")
			f.assertRunCount(1)
			f.restartService()
			f.assertRunCount(1)
		},
	}
	for entryFile, files := range map[string]fileTree{
		"wc.job.toml": buildLooseBundle(), "wc.job.zip": {"wc.job.zip": buildArchive(plainJob)}, "wc/job.toml": {"wc/app.jar": buildAppJar("v1"), "wc/job.toml": plainJob},
	} {
		cases[entryFile+" is a request"] = func(f *admissionFixture) {
			f.runToSuccess(files).removeFiles("wc.succeeded")
			f.runShell("cp -p " + entryFile + " ../source; cp -p ../source " + entryFile)
			f.waitUntilAccepted("wc", 2)
			f.finishRun("wc", bundle.Failed)
			f.shutDown()
			f.removeFiles("wc.failed")
			f.overwriteKeepingMtime(entryFile, files[entryFile])
			f.startService().waitUntilAccepted("wc", 3)
			f.assertRunCount(3)
		}
	}
	runParallelCases(t, cases)
}
