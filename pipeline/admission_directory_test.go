package pipeline_test

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestReplacedDrop(t *testing.T) {
	runParallelCases(t, map[string]func(*admissionFixture){
		"deleted and made again": func(f *admissionFixture) {
			f.runToSuccess(buildLooseBundle())
			require.NoError(f.t, os.RemoveAll(f.drop.Dir))
			f.sendFiles(fileTree{"new.job.zip": buildArchive(plainJob)}).waitUntilAccepted("new", 2)
		},
		"replaced by a copy": func(f *admissionFixture) {
			f.runToSuccess(buildDataBundle(), "wc").runShell("cd ..; cp -a drop copy; mv drop old; mv copy drop")
			f.sendFiles(fileTree{"new.job.zip": buildArchive(plainJob)}).waitUntilAccepted("new", 2)
			f.assertRunCount(2)
			f.waitForOutcome("wc", bundle.Succeeded, "")
		},
		"a link that is pointed elsewhere": func(f *admissionFixture) {
			f.runShell("cd ..; mv drop first; mkdir second; ln -s first drop")
			f.startService().runShell("cd ..; ln -sfn second drop")
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
	})
}

// rerunInNamespace runs the test again as root of a user and mount namespace of its own, and reports whether this is that run.
func rerunInNamespace(t *testing.T) bool {
	const inside = "JOBDROP_TEST_IN_NAMESPACE"
	if os.Getenv(inside) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("in a user namespace, which this test needs the right to make: %v\n%s", err, output)
	}
	return false
}

// createMountSource creates a directory that can be mounted on the drop.
func (f *admissionFixture) createMountSource() (mount, unmount func()) {
	dir := f.t.TempDir()
	unmount = func() { _ = unix.Unmount(f.drop.Dir, unix.MNT_DETACH) } // it may not be mounted
	f.t.Cleanup(unmount)
	return func() { require.NoError(f.t, unix.Mount(dir, f.drop.Dir, "", unix.MS_BIND, "")) }, unmount
}

func TestRemountedDrop(t *testing.T) {
	if !rerunInNamespace(t) {
		return
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"mounted on top": func(f *admissionFixture) {
			mount, _ := f.createMountSource()
			f.startService()
			mount()
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
		"keep forgets nothing while it is away": func(f *admissionFixture) {
			mount, unmount := f.createMountSource()
			mount()
			f.runToSuccess(buildLooseBundle()).shutDown()
			unmount()
			f.drop.Keep = 100 * time.Millisecond
			f.startService().assertRunCount(1)
			f.shutDown()
			mount()
			f.drop.Keep = 0
			f.startService().assertSucceededOnce()
		},
		"a run that ends while it is away gets its flag": func(f *admissionFixture) {
			mount, unmount := f.createMountSource()
			mount()
			f.sendFiles(buildLooseBundle()).startService().waitUntilAccepted("wc", 1)
			unmount()
			f.finishRun("wc", bundle.Succeeded)
			mount()
			f.assertSucceededOnce()
		},
		"a full disk delays the receipt and no more": func(f *admissionFixture) {
			require.NoError(f.t, unix.Mount("tmpfs", f.drop.Dir, "tmpfs", 0, "size=64k"))
			defer unix.Unmount(f.drop.Dir, unix.MNT_DETACH) //nolint:errcheck // the namespace ends anyway
			f.startService().stopService()
			if f.sendFiles(buildLooseBundle()); os.WriteFile(f.getPath("filler"), make([]byte, 1<<20), 0o644) == nil {
				f.t.Fatal("the disk is not full")
			}
			if err := f.startService().service.WaitUntilReconciled(f.t.Context()); !errors.Is(err, syscall.ENOSPC) {
				f.t.Fatalf("reconciliation returned %v, expected ENOSPC", err)
			}
			f.removeFiles("filler")
			f.waitUntilAccepted("wc", 1)
			f.assertRunCount(1)
		},
	})
}

func TestNoEvents(t *testing.T) {
	if !rerunInNamespace(t) {
		return
	}
	f := newAdmissionFixture(t)
	require.NoError(f.t, os.WriteFile("/proc/sys/user/max_inotify_instances", []byte("0"), 0)) // this namespace's own limit
	f.startService().assertRunCount(0)
	f.sendFiles(fileTree{"wc/app.jar": buildAppJar("v1"), "wc/job.toml": plainJob}).waitUntilAccepted("wc", 1)
	f.sendFiles(fileTree{"wc.cancel": ""}).waitForOutcome("wc", bundle.Killed, fault.Cancelled)
}

// createOutsideJar writes a jar beside the drop, which no bundle may reach.
func (f *admissionFixture) createOutsideJar() (path string) {
	path = filepath.Join(filepath.Dir(f.drop.Dir), "outside", "secret.jar")
	content := buildAppJar("swordfish")
	require.NoError(f.t, os.Mkdir(filepath.Dir(path), 0o755))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o644))
	f.t.Cleanup(func() {
		f.shutDown()
		if now, err := os.ReadFile(path); err != nil || string(now) != content {
			f.t.Errorf("the file outside has changed: %v", err)
		}
		if siblings, _ := os.ReadDir(filepath.Dir(path)); len(siblings) != 1 {
			f.t.Errorf("outside the drop there is now %v", siblings)
		}
		require.NoError(f.t, filepath.WalkDir(f.stateDir, func(name string, _ fs.DirEntry, err error) error {
			if copied, _ := os.ReadFile(name); strings.Contains(string(copied), "swordfish") || strings.Contains(string(copied), computeSHA256(content)) {
				f.t.Errorf("%s holds the secret", name)
			}
			return err
		}))
	})
	return path
}

func TestNothingOutsideIsRead(t *testing.T) {
	cases := map[string]func(*admissionFixture){}
	assertRejected := func(caseName string, createFiles func(f *admissionFixture, secret string)) {
		cases[caseName] = func(f *admissionFixture) {
			f.drop.GiveUp = shortGiveUp
			createFiles(f, f.createOutsideJar())
			f.startService().waitForOutcome("wc", bundle.Rejected, "")
			f.assertRunCount(0)
		}
	}
	for _, key := range []string{"jar", "tmpfiles"} {
		for caseName, path := range map[string]string{
			"dots": "../outside/secret.jar", "backslashes": `..\outside\secret.jar`, "a pattern with dots": "{..,x}/outside/*.jar",
			"a file URI": "file://SECRET", "an absolute path": "SECRET",
		} {
			assertRejected(key+" by "+caseName, func(f *admissionFixture, secret string) {
				f.sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + key + " = '" + strings.Replace(path, "SECRET", secret, 1) + "'"}, "wc")
			})
		}
	}
	for caseName, script := range map[string]string{
		"a symbolic link": "ln -s $SECRET $AT", "a hard link": "ln $SECRET $AT", "a FIFO": "mkfifo $AT", "a link inside": "cp wc.jar.real x; ln -s x $AT",
	} {
		for _, target := range []string{"wc.jar", "wc.job.toml", "wc.job.zip", "words.txt"} {
			assertRejected(caseName+" as "+target, func(f *admissionFixture, secret string) {
				f.writeFile("wc.jar.real", buildAppJar("v1"))
				if target != "wc.job.zip" {
					f.sendFiles(buildDataBundle()).removeFiles(target)
				}
				f.runShell(fmt.Sprintf("SECRET=%q AT=%s; %s", secret, target, script))
				f.sendFiles(nil, "wc")
			})
		}
	}
	for caseName, path := range map[string]string{"a path": "lib/secret.jar", "a pattern": "lib/*.jar"} {
		assertRejected(caseName+" through a linked directory", func(f *admissionFixture, secret string) {
			require.NoError(f.t, os.Symlink(filepath.Dir(secret), f.getPath("lib")))
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + "tmpjars = '" + path + "'"})
		})
	}
	for caseName, header := range map[string]tar.Header{
		"dots": {Name: "../outside/new"}, "an absolute path": {Name: "SECRET"},
		"a symbolic link": {Name: "app.jar", Typeflag: tar.TypeSymlink, Linkname: "SECRET"},
		"a hard link":     {Name: "app.jar", Typeflag: tar.TypeLink, Linkname: "SECRET"},
		"a FIFO":          {Name: "app.jar", Typeflag: tar.TypeFifo},
	} {
		assertRejected("an archive entry with "+caseName, func(f *admissionFixture, secret string) {
			header.Name, header.Linkname = strings.Replace(header.Name, "SECRET", secret, 1), strings.Replace(header.Linkname, "SECRET", secret, 1)
			f.writeFile("wc.job.tar.gz", buildTarGz(map[*tar.Header]string{&header: "", {Name: "job.toml"}: plainJob}))
		})
	}
	for caseName, xml := range map[string]string{
		"an entity":  `<!DOCTYPE c [<!ENTITY e SYSTEM "file://%s">]><configuration><property><name>a.b</name><value>&e;</value></property></configuration>`,
		"an include": `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="file://%s"/></configuration>`,
	} {
		assertRejected("XML with "+caseName, func(f *admissionFixture, secret string) {
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.xml": fmt.Sprintf(xml, secret)})
		})
	}
	cases["the environment"] = func(f *admissionFixture) {
		f.startService().sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob + "id = '${env.PATH}'")})
		f.waitUntil("an answer", func() bool { return f.hasFile("wc.failed") || f.readReceipt("wc").Run > 0 })
		if text := f.readFile("wc.receipt.json"); strings.Contains(text, os.Getenv("PATH")[:10]) {
			f.t.Error(text)
		}
	}
	runParallelCases(t, cases)
}

func TestNothingOutsideIsWritten(t *testing.T) {
	fetchingBundle := fileTree{"wc.job.zip": buildArchive(plainJob + "fetch_output = true")}
	cases := map[string]func(*admissionFixture){
		"a result's name that is taken": func(f *admissionFixture) {
			require.NoError(f.t, os.Symlink(filepath.Dir(f.createOutsideJar()), f.getPath("wc.output")))
			f.startService().sendFiles(fetchingBundle).waitForOutcome("wc", bundle.Rejected, fault.OutputExists, "wc.output")
		},
		"a link in the last result": func(f *admissionFixture) {
			secret := f.createOutsideJar()
			f.startService().sendFiles(fetchingBundle).waitUntilAccepted("wc", 1)
			f.finishWithResult("wc", "wc.output", "result")
			require.NoError(f.t, os.Symlink(filepath.Dir(secret), f.getPath("wc.output/link")))
			if f.sendFiles(fetchingBundle).waitUntilAccepted("wc", 2); f.hasFile("wc.output") {
				f.t.Error("the last result is still there")
			}
		},
		"the uploader's own file where a failed run put no result": func(f *admissionFixture) {
			f.startService().sendFiles(fetchingBundle).waitUntilAccepted("wc", 1)
			f.finishRun("wc", bundle.Failed)
			f.writeFile("wc.output/mine", "")
			if f.sendFiles(fetchingBundle).waitForOutcome("wc", bundle.Rejected, fault.OutputExists); !f.hasFile("wc.output/mine") {
				f.t.Error("it was deleted")
			}
		},
		"directories where the owner file and the flag go": func(f *admissionFixture) {
			f.sendFiles(fileTree{".jobdrop/a": "", "wc.succeeded/mine": ""}).startService().sendFiles(buildLooseBundle()).waitForState("wc", bundle.Rejected, "wc.succeeded")
			f.readFile("wc.succeeded/mine")
		},
		"a receipt that the uploader forged": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.receipt.json": `{"state": "succeeded"}`, "wc.succeeded": ""}).sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
	}
	for caseName, script := range map[string]string{
		"symbolic links": "ln -s $SECRET $AT", "links to a directory": "ln -s ../outside $AT", "dangling links": "ln -s ../outside/new $AT",
		"hard links": "ln $SECRET $AT", "FIFOs": "mkfifo $AT",
	} {
		cases[caseName] = func(f *admissionFixture) {
			secret := f.createOutsideJar()
			createFiles := func(names string) {
				f.runShell(fmt.Sprintf("SECRET=%q; for AT in %s; do rm -f $AT; %s; done", secret, names, script))
			}
			createFiles(".jobdrop wc.succeeded wc.failed")
			f.startService().sendFiles(fetchingBundle).waitUntilAccepted("wc", 1)
			f.editRun("wc", func(*journal.Run) { createFiles("wc.receipt.json wc.succeeded wc.failed wc.output") })
			if f.finishWithResult("wc", "wc.output", "result"); f.readFile("wc.output/part-00000") != "result" {
				f.t.Error("the result is not in place")
			}
		}
	}
	runParallelCases(t, cases)
}
