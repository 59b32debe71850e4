package pipeline_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// runShell runs a script in the drop.
func (f *admissionFixture) runShell(script string) {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", script)
	cmd.Dir = f.drop.Dir
	if output, err := cmd.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestChangesThatAreNoRequest(t *testing.T) {
	cases := map[string]func(*admissionFixture){
		"a deleted receipt and flag stay deleted": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).removeFiles("wc.receipt.json", "wc.succeeded")
			f.restartService()
			if f.assertRunCount(1); f.hasFile("wc.receipt.json") || f.hasFile("wc.succeeded") {
				f.t.Error("they have come back")
			}
		},
		"a request that is withdrawn restores the flag": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).overwriteKeepingMtime("wc.jar", "PK")
			f.assertWaiting("wc", "wc.jar has changed")
			f.overwriteKeepingMtime("wc.jar", buildAppJar("v1"))
			f.assertSucceededOnce()
		},
		"unless the sender had deleted it": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).removeFiles("wc.succeeded")
			f.overwriteKeepingMtime("wc.jar", "PK")
			f.assertWaiting("wc")
			f.overwriteKeepingMtime("wc.jar", buildAppJar("v1"))
			f.waitForState("wc", bundle.Succeeded)
			if f.assertRunCount(1); f.hasFile("wc.succeeded") {
				f.t.Error("the last run's flag has come back")
			}
		},
		"or a rejection came in between": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.job.toml": "mapper ="}).waitForOutcome("wc", bundle.Rejected, fault.BadDescriptor)
			f.sendFiles(fileTree{"wc.job.toml": ""}).assertWaiting("wc")
			f.removeFiles("wc.job.toml")
			f.waitForOutcome("wc", bundle.Rejected, fault.MissingFile, "the upload stopped")
		},
		"a new jar that another bundle uses, even after a restore": func(f *admissionFixture) {
			job := plainJob + `jar = "app.jar"`
			f.runToSuccess(fileTree{"app.jar": buildAppJar("v1"), "wc.job.toml": job}, "wc").sendFiles(fileTree{"other.job.toml": job}).waitUntilAccepted("other", 2)
			f.finishRun("other", bundle.Succeeded)
			f.writeFile("app.jar", buildAppJar("v2"))
			f.shutDown()
			f.overwriteKeepingMtime("wc.ready", "")
			f.startService().assertRunCount(2)
			f.waitForOutcome("wc", bundle.Succeeded, "")
		},
	}
	for caseName, script := range map[string]string{
		"a restart":                "true",
		"chmod":                    "chmod -R g+w .",
		"chmod to the same mode":   "chmod -R u+r .",
		"a restore in place":       "cp -a . ../backup; rm ../backup/wc.receipt.json ../backup/wc.succeeded; cp -a ../backup/* .",
		"a restore to new files":   "cp -a . ../backup; rm ../backup/wc.receipt.json ../backup/wc.succeeded; cp -a --remove-destination ../backup/* .",
		"a backup by hard links":   "cp -al . ../backup; sleep 0.2; rm -r ../backup",
		"a move away and back":     "mkdir ../away; mv wc.j* wc.ready ../away; sleep 0.2; mv ../away/* .",
		"a deleted marker and jar": "rm -f wc.ready wc.jar",
	} {
		for form, files := range map[string]fileTree{"loose": buildDataBundle(), "archive": {"wc.job.zip": buildArchive(plainJob)}} {
			cases[caseName+", "+form] = func(f *admissionFixture) {
				f.runToSuccess(files, "wc").runShell(script)
				f.assertSucceededOnce()
				f.shutDown()
				f.runShell("rm -rf ../backup ../away; " + script)
				f.startService().assertSucceededOnce()
			}
		}
	}
	runParallelCases(t, cases)
}

func TestChangesThatAreRequests(t *testing.T) {
	rejectForMissingClass := func(f *admissionFixture, ago time.Duration) *admissionFixture {
		f.sendFiles(buildLooseBundle()).startService().waitUntilAccepted("wc", 1)
		f.editRun("wc", func(run *journal.Run) {
			setFinalState(bundle.Rejected)(run)
			run.Error.Code, run.Times.Finished = fault.ClassNotFound, time.Now().Add(-ago)
		})
		f.startService().waitForOutcome("wc", bundle.Rejected, fault.ClassNotFound)
		return f
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"a descriptor with a new mtime": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.job.toml": plainJob}).waitUntilAccepted("wc", 2)
		},
		"a descriptor with new bytes alone": func(f *admissionFixture) {
			other := plainJob[:len(plainJob)-3] + "T\"\n"
			f.runToSuccess(buildLooseBundle()).overwriteKeepingMtime("wc.job.toml", other)
			f.assertDigest(f.waitUntilAccepted("wc", 2).Descriptor, other)
		},
		"an archive with a new mtime": func(f *admissionFixture) {
			f.runToSuccess(fileTree{"wc.job.zip": buildArchive(plainJob)}).sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob)}).waitUntilAccepted("wc", 2)
		},
		"a marker with a new mtime": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle(), "wc").sendFiles(nil, "wc").waitUntilAccepted("wc", 2)
		},
		"another form of the name": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob)}).waitUntilAccepted("wc", 2)
		},
		"other files, with a marker that keeps its mtime": func(f *admissionFixture) {
			f.runToSuccess(buildDataBundle(), "wc").shutDown()
			f.overwriteKeepingMtime("words.txt", "friday")
			f.startService().assertWaiting("wc", "words.txt has changed", "wc.ready")
			f.overwriteKeepingMtime("wc.ready", "")
			f.assertDigest(&f.waitUntilAccepted("wc", 2).Files[0], "friday")
		},
		"the same data again, with that marker, once the flag is deleted": func(f *admissionFixture) {
			f.runToSuccess(buildDataBundle(), "wc").removeFiles("wc.succeeded")
			f.writeFile("words.txt", "monday")
			f.shutDown()
			f.overwriteKeepingMtime("wc.ready", "")
			f.startService().waitUntilAccepted("wc", 2)
		},
		"a new jar soon after a missing class": func(f *admissionFixture) {
			rejectForMissingClass(f, 0).sendFiles(fileTree{"wc.jar": buildAppJar("v2")}).waitUntilAccepted("wc", 2)
		},
		"but not long after": func(f *admissionFixture) {
			rejectForMissingClass(f, time.Hour).sendFiles(fileTree{"wc.jar": buildAppJar("v2")}).assertWaiting("wc", "wc.ready")
		},
		"other files during the run leave it its flag, and later ones do not": func(f *admissionFixture) {
			f.sendFiles(buildDataBundle(), "wc").startService().waitUntilAccepted("wc", 1)
			f.submitRun("wc")
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v2")}).waitForState("wc", bundle.Submitted, "wc.jar changed", "wc.ready")
			f.finishRun("wc", bundle.Succeeded)
			f.sendFiles(fileTree{"words.txt": "tuesday"}).assertWaiting("wc", "words.txt has changed")
		},
	})
}

func TestWhileTheRunIsUnfinished(t *testing.T) {
	startQueuedRun := func(f *admissionFixture, files fileTree, markerNames ...string) *admissionFixture {
		f.sendFiles(files, markerNames...).startService().waitUntilAccepted("wc", 1)
		return f
	}
	yesterday := func(run *journal.Run) { run.LogicalTime = run.LogicalTime.AddDate(0, 0, -1) }
	runParallelCases(t, map[string]func(*admissionFixture){
		"the same bundle is the same run": func(f *admissionFixture) {
			startQueuedRun(f, buildDataBundle(), "wc").sendFiles(buildDataBundle(), "wc").assertRunCount(1)
			f.waitUntilAccepted("wc", 1)
		},
		"even if the run ends before the upload does": func(f *admissionFixture) {
			startQueuedRun(f, buildDataBundle(), "wc").sendFiles(buildDataBundle()).assertWaiting("wc", "wc.ready")
			f.editRun("wc", setFinalState(bundle.Succeeded))
			f.startService().assertWaiting("wc", "wc.ready")
			f.sendFiles(nil, "wc").assertSucceededOnce()
		},
		"or before the daemon has seen it": func(f *admissionFixture) {
			startQueuedRun(f, buildLooseBundle()).stopService()
			f.sendFiles(buildLooseBundle()).editRun("wc", setFinalState(bundle.Succeeded))
			f.startService().assertSucceededOnce()
		},
		"or on the next day": func(f *admissionFixture) {
			files := fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + "name = 'load ${jobdrop.date}'"}
			startQueuedRun(f, files).editRun("wc", yesterday)
			f.startService().sendFiles(files).assertRunCount(1)
		},
		"unless the day is part of the job": func(f *admissionFixture) {
			files := fileTree{"wc.job.zip": buildArchive("mapper = 'app.Map'\noutput = '/out/${jobdrop.date}'")}
			startQueuedRun(f, files).submitRun("wc")
			f.editRun("wc", yesterday)
			f.startService().sendFiles(files).waitUntilAccepted("wc", 2)
		},
		"if only in a property": func(f *admissionFixture) {
			files := fileTree{"wc.job.zip": buildArchive(plainJob + "'report.day' = '${jobdrop.date}'")}
			startQueuedRun(f, files).submitRun("wc")
			f.editRun("wc", yesterday)
			f.startService().sendFiles(files).waitUntilAccepted("wc", 2)
		},
		"a new jar before the submit replaces it": func(f *admissionFixture) {
			f.assertDigest(startQueuedRun(f, buildDataBundle(), "wc").sendFiles(fileTree{"wc.jar": buildAppJar("v2")}).waitUntilAccepted("wc", 2).Jar, buildAppJar("v2"))
			if first := f.assertRunCount(2)[1]; first.Stop == nil || first.Stop.Code != fault.BundleChanged {
				f.t.Errorf("the first run was not stopped: %+v", first)
			}
		},
		"new data before the submit waits for the marker": func(f *admissionFixture) {
			startQueuedRun(f, buildDataBundle(), "wc").sendFiles(fileTree{"words.txt": "tue"}).assertWaiting("wc", "wc.ready")
			f.assertDigest(&f.sendFiles(fileTree{"words.txt": "tuesday"}, "wc").waitUntilAccepted("wc", 2).Files[0], "tuesday")
		},
		"another descriptor after the submit is a second run": func(f *admissionFixture) {
			startQueuedRun(f, buildLooseBundle(), "wc").submitRun("wc")
			f.sendFiles(fileTree{"wc.job.toml": "reducers = 2\n" + plainJob}).waitUntilAccepted("wc", 2)
			if first := f.assertRunCount(2)[1]; first.Stop != nil {
				f.t.Errorf("the first run was stopped: %v", first.Stop)
			}
		},
		"a descriptor that grows after the submit stops it": func(f *admissionFixture) {
			startQueuedRun(f, buildLooseBundle(), "wc").submitRun("wc")
			f.runShell("echo 'reducers = 2' >> wc.job.toml")
			f.assertDigest(f.waitForState("wc", bundle.Queued, "run 1", "bundle_changed").Descriptor, plainJob+"reducers = 2\n")
		},
	})
}

func TestID(t *testing.T) {
	buildBundleWithID := func(name, id string) fileTree {
		return fileTree{name + ".job.zip": buildArchive(plainJob + "id = '" + id + "'")}
	}
	cases := map[string]func(*admissionFixture){
		"a second name follows the run to its end": func(f *admissionFixture) {
			f.startService().sendFiles(buildBundleWithID("wc", "x")).waitUntilAccepted("wc", 1)
			f.sendFiles(buildBundleWithID("other", "x")).waitUntilAccepted("other", 1)
			f.finishRun("wc", bundle.Succeeded)
			if receipt := f.waitForOutcome("other", bundle.Succeeded, "", "run 1 of wc"); receipt.Name != "other" || receipt.Request.Name != "other.job.zip" {
				f.t.Errorf("the receipt is not the sender's: %+v", receipt)
			}
		},
		"many at once run once": func(f *admissionFixture) {
			for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
				f.sendFiles(buildBundleWithID(name, "x"))
			}
			f.startService().waitUntilAccepted("f", 1)
			f.assertRunCount(1)
		},
		"an earlier id does not get the result of a later one": func(f *admissionFixture) {
			f.startService()
			for run, id := range []string{"x", "y"} {
				f.sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob + "fetch_output = 'text'\nid = '" + id + "'")}).waitUntilAccepted("wc", int64(run+1))
				f.finishWithResult("wc", "wc.output.txt", id)
			}
			f.sendFiles(buildBundleWithID("wc", "x")).waitUntil("run 1", func() bool { return f.readReceipt("wc").Run == 1 })
			if receipt := f.waitForOutcome("wc", bundle.Succeeded, ""); receipt.Fetched != "wc.output.txt" || f.readFile("wc.output.txt") != "x" {
				f.t.Errorf("run 1 shows the result of run 2: %+v", receipt)
			}
		},
	}
	for state, runs := range map[bundle.State]int{bundle.Succeeded: 1, bundle.Unknown: 1, bundle.Failed: 2, bundle.Killed: 2} {
		cases["after "+string(state)] = func(f *admissionFixture) {
			f.startService().sendFiles(buildBundleWithID("wc", "x")).waitUntilAccepted("wc", 1)
			f.finishRun("wc", state)
			f.removeFiles("wc.succeeded", "wc.failed")
			if f.sendFiles(buildBundleWithID("wc", "x")); runs == 1 {
				f.waitForOutcome("wc", state, "")
			} else {
				f.waitUntilAccepted("wc", 2)
			}
			f.assertRunCount(runs)
		}
	}
	runParallelCases(t, cases)
}

// finishWithResult lets a name's run succeed with a result, a file or a directory, that is ready to be put in place.
func (f *admissionFixture) finishWithResult(name, result, content string) {
	f.t.Helper()
	f.editRun(name, func(run *journal.Run) {
		setFinalState(bundle.Succeeded)(run)
		temp := safedir.TempPrefix + "output-" + run.Token
		if run.Fetched = result; run.GetStep().Fetch == bundle.FetchDirectory {
			temp += "/part-00000"
		}
		f.writeFile(temp, content)
	})
	f.startService().waitForOutcome(name, bundle.Succeeded, "")
}

func TestAFetchedResultThatWasDeletedIsNotClaimed(t *testing.T) {
	t.Parallel()
	f := newAdmissionFixture(t)
	f.startService().sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob + "fetch_output = true")}).waitUntilAccepted("wc", 1)
	f.editRun("wc", func(run *journal.Run) {
		setFinalState(bundle.Succeeded)(run)
		run.Fetched = "wc.output"
	})
	if receipt := f.startService().waitForOutcome("wc", bundle.Succeeded, "", "has been deleted"); receipt.Fetched != "" {
		t.Errorf("the receipt names %s", receipt.Fetched)
	}
}

func TestCancel(t *testing.T) {
	runParallelCases(t, map[string]func(*admissionFixture){
		"counts once": func(f *admissionFixture) {
			f.startService().sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
			f.sendFiles(fileTree{"wc.cancel": ""}).waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 2)
			f.runShell("chmod 600 wc.cancel")
			f.restartService()
			f.assertRunCount(2)
			f.waitUntilAccepted("wc", 2)
			f.sendFiles(fileTree{"wc.CANCEL": ""}).waitForOutcome("wc", bundle.Killed, fault.Cancelled)
		},
		"reaches a run far back in the queue, and frees a slot for the next": func(f *admissionFixture) {
			f.drop.MaxRunning = 1
			f.startService()
			name := func(run int64) string { return fmt.Sprint("n", run) }
			const last = 40
			for run := int64(1); run <= last; run++ {
				f.sendFiles(fileTree{name(run) + ".job.zip": buildArchive(plainJob)}).waitUntilAccepted(name(run), run)
			}
			f.waitForState(name(last), bundle.Queued, "slots")
			for run := int64(last - 1); run > 0; run-- {
				f.sendFiles(fileTree{name(run) + ".cancel": ""}).waitForOutcome(name(run), bundle.Killed, fault.Cancelled)
			}
			f.waitForState(name(last), bundle.Queued, "connection refused")
		},
		"not for a later run": func(f *admissionFixture) {
			f.sendFiles(fileTree{"wc.cancel": ""}).sendFiles(buildLooseBundle()).startService().waitUntilAccepted("wc", 1)
			f.assertRunCount(1)
			f.waitUntilAccepted("wc", 1)
		},
		"not for a run that has ended": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.cancel": ""}).assertSucceededOnce()
		},
		"ends a wait": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.job.toml": plainJob}).waitForState("wc", bundle.Waiting)
			f.sendFiles(fileTree{"wc.cancel": ""}).waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v1")}).assertRunCount(0)
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
		"ends a request that came while the daemon was down": func(f *admissionFixture) {
			f.sendFiles(buildLooseBundle()).sendFiles(fileTree{"wc.cancel": ""}).startService().waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.assertRunCount(0)
		},
	})
}

func TestLostJournal(t *testing.T) {
	deleteJournal := func(f *admissionFixture) *admissionFixture {
		f.shutDown()
		require.NoError(f.t, os.RemoveAll(f.stateDir))
		return f
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"a finished bundle stays so until it is sent again": func(f *admissionFixture) {
			deleteJournal(f.runToSuccess(buildLooseBundle(), "wc")).startService().assertRunCount(0)
			f.runShell("chmod -R g+w .")
			f.restartService()
			f.assertRunCount(0)
			f.waitForOutcome("wc", bundle.Succeeded, "")
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
		"or gets new data and a marker that keeps its mtime": func(f *admissionFixture) {
			deleteJournal(f.runToSuccess(buildDataBundle(), "wc")).startService().assertRunCount(0)
			f.sendFiles(fileTree{"words.txt": "tuesday"}).assertWaiting("wc", "words.txt has changed")
			f.overwriteKeepingMtime("wc.ready", "")
			f.waitUntilAccepted("wc", 1)
		},
		"receipts stand for the owner file": func(f *admissionFixture) {
			deleteJournal(f.runToSuccess(buildLooseBundle())).removeFiles(".jobdrop")
			f.startService().assertRunCount(0)
		},
		"an unfinished one is unknown": func(f *admissionFixture) {
			f.sendFiles(buildLooseBundle()).startService().waitUntilAccepted("wc", 1)
			deleteJournal(f).startService().waitForOutcome("wc", bundle.Unknown, fault.JournalLost)
			f.assertRunCount(0)
			f.sendFiles(fileTree{"new.job.zip": buildArchive(plainJob)}).waitUntilAccepted("new", 1)
		},
		"an older copy of it runs nothing again": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"queued.job.zip": buildArchive(plainJob)}).waitUntilAccepted("queued", 2)
			f.shutDown()
			f.runShell("cp -a ../state ../backup")
			f.startService().sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 3)
			f.finishRun("wc", bundle.Succeeded)
			f.shutDown()
			f.writeFile(".jobdrop", strings.Replace(f.readFile(".jobdrop"), "}", `,"submitted":3}`, 1))
			f.runShell("rm -r ../state; mv ../backup ../state")
			f.startService().waitForOutcome("queued", bundle.Unknown, fault.JournalLost)
			if queued := f.assertRunCount(2)[0]; queued.GetAttempt().Outcome != bundle.Unknown {
				f.t.Errorf("the run that was queued in the copy was not stopped: %+v", queued)
			}
			f.waitForOutcome("wc", bundle.Succeeded, "")
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 3)
		},
		"a deleted owner file alone loses nothing": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle()).shutDown()
			f.sendFiles(fileTree{"new.job.zip": buildArchive(plainJob)}).removeFiles(".jobdrop")
			f.startService().waitUntilAccepted("new", 2)
		},
	})
}

func TestSecondDaemon(t *testing.T) {
	assertRejected := func(first *admissionFixture, share func(second *admissionFixture)) {
		second := newAdmissionFixture(first.t)
		share(second)
		if first.startService(); !errors.Is(second.tryStart(), safedir.ErrLocked) {
			first.t.Error("the second was not refused")
		}
		first.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"on the state": func(f *admissionFixture) {
			assertRejected(f, func(second *admissionFixture) { second.stateDir = f.stateDir })
		},
		"on the drop": func(f *admissionFixture) {
			assertRejected(f, func(second *admissionFixture) { second.drop.Dir = f.drop.Dir })
		},
		"on the drop, by another path": func(f *admissionFixture) {
			assertRejected(f, func(second *admissionFixture) {
				second.drop.Dir += "-link"
				require.NoError(f.t, os.Symlink(f.drop.Dir, second.drop.Dir))
			})
		},
	})
}

// waitForOnlyFiles waits until the drop holds just these files.
func (f *admissionFixture) waitForOnlyFiles(expected ...string) {
	f.t.Helper()
	isExpected := map[string]bool{".jobdrop": true}
	for _, name := range expected {
		isExpected[name] = true
	}
	f.waitUntil("the drop to hold only the expected files", func() bool {
		return fs.WalkDir(os.DirFS(f.drop.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
			if err == nil && name != "." && !isExpected[name] {
				return fs.ErrExist
			}
			return err
		}) == nil
	})
	f.waitUntilReconciled()
	for name := range isExpected {
		if !f.hasFile(name) {
			f.t.Errorf("%s has gone", name)
		}
	}
}

func TestKeep(t *testing.T) {
	restartWithKeep := func(f *admissionFixture) *admissionFixture {
		f.shutDown()
		f.drop.Keep = 100 * time.Millisecond
		return f.startService()
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"a loose bundle is removed": func(f *admissionFixture) {
			restartWithKeep(f.runToSuccess(buildDataBundle(), "wc").sendFiles(fileTree{"notes.txt": ""})).waitForOnlyFiles("notes.txt")
		},
		"a directory is removed with its result": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc/a.jar": buildAppJar("v1"), "wc/lib/b.jar": buildAppJar("v2"), "wc/job.toml": plainJob + "fetch_output = true"}).waitUntilAccepted("wc", 1)
			f.finishWithResult("wc", "wc.output", "result")
			restartWithKeep(f).waitForOnlyFiles()
		},
		"a rejected bundle is removed": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc/a.jar": buildAppJar("v1"), "wc/job.toml": "mapper ="}).waitForOutcome("wc", bundle.Rejected, "")
			restartWithKeep(f).waitForOnlyFiles()
		},
		"not before its time": func(f *admissionFixture) {
			f.drop.Keep = time.Hour
			f.runToSuccess(buildLooseBundle()).waitForOnlyFiles("wc.jar", "wc.job.toml", "wc.receipt.json", "wc.succeeded")
		},
		"a file that was written since stays": func(f *admissionFixture) {
			restartWithKeep(f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.jar": buildAppJar("v1")})).waitForOnlyFiles("wc.jar")
		},
		"a bundle with a new request stays": func(f *admissionFixture) {
			restartWithKeep(f.runToSuccess(buildLooseBundle()).sendFiles(fileTree{"wc.jar": buildAppJar("v2")})).waitForOnlyFiles("wc.jar", "wc.job.toml", "wc.receipt.json")
		},
		"a shared jar is removed with the last bundle": func(f *admissionFixture) {
			job := plainJob + `jar = "app.jar"`
			f.runToSuccess(fileTree{"app.jar": buildAppJar("v1"), "wc.job.toml": job}).sendFiles(fileTree{"other.job.toml": job}).waitUntilAccepted("other", 2)
			restartWithKeep(f).waitForOnlyFiles("app.jar", "other.job.toml", "other.receipt.json")
			f.writeFile("other.cancel", "")
			f.waitForOnlyFiles()
		},
		"a jar that a waiting bundle's pattern covers stays": func(f *admissionFixture) {
			f.runToSuccess(fileTree{"wc.jar": buildAppJar("v1"), "lib/a.jar": fileTree{"a": ""}.buildZip(), "wc.job.toml": plainJob + `tmpjars = "lib/a.jar"`})
			f.sendFiles(fileTree{"b.job.toml": plainJob + "jar = 'b.jar'\ntmpjars = 'lib/*.jar,dep-*.jar'"}).waitForState("b", bundle.Waiting, "b.jar")
			restartWithKeep(f).waitUntil("wc to be removed", func() bool { return !f.hasFile("wc.receipt.json") })
			if !f.hasFile("lib/a.jar") || f.hasFile("wc.jar") {
				f.t.Errorf("lib/a.jar is there: %t, and wc.jar: %t", f.hasFile("lib/a.jar"), f.hasFile("wc.jar"))
			}
		},
		"the drop's libraries stay": func(f *admissionFixture) {
			library := filepath.Join(f.t.TempDir(), "app.jar")
			require.NoError(f.t, os.WriteFile(library, []byte(buildAppJar("v1")), 0o644))
			f.drop.Libraries = []string{filepath.Dir(library)}
			restartWithKeep(f.runToSuccess(fileTree{"wc.job.toml": plainJob + `jar = "app.jar"`})).waitForOnlyFiles()
			_, err := os.Stat(library)
			require.NoError(f.t, err)
		},
	})
}
