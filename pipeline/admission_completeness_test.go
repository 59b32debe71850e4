package pipeline_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

func buildTarGz(headers map[*tar.Header]string) string {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	for header, content := range headers {
		header.Size = int64(len(content))
		_ = writer.WriteHeader(header) // writes to a buffer cannot fail
		_, _ = writer.Write([]byte(content))
	}
	_, _ = writer.Close(), compressor.Close()
	return packed.String()
}

func TestEachFormIsAccepted(t *testing.T) {
	jar := buildAppJar("v1")
	const properties = "mapper=app.Map\ninput=/in\noutput=/out\n"
	const xml = "<configuration><property><name>mapper</name><value>app.Map</value></property></configuration>"
	cases := map[string]func(*admissionFixture){}
	for form, files := range map[string]fileTree{
		"loose":                    buildLooseBundle(),
		"loose properties":         {"wc.jar": jar, "wc.job.properties": properties},
		"loose xml":                {"wc.jar": jar, "wc.job.xml": xml},
		"loose with a named jar":   {"app.jar": jar, "wc.job.toml": plainJob + `jar = "app.jar"`},
		"directory":                {"wc/app.jar": jar, "wc/job.toml": plainJob},
		"zip":                      {"wc.job.zip": buildArchive(plainJob)},
		"zip with a top directory": {"wc.job.zip": fileTree{"top/app.jar": jar, "top/job.toml": plainJob}.buildZip()},
		"tar":                      {"wc.job.tar.gz": buildTarGz(map[*tar.Header]string{{Name: "./app.jar"}: jar, {Name: "./job.toml"}: plainJob})},
		"upper-case loose":         {"wc.JAR": jar, "wc.JOB.TOML": plainJob},
		"upper-case directory":     {"wc/APP.JAR": jar, "wc/JOB.TOML": plainJob + `jar = "app.jar"`},
		"upper-case zip":           {"wc.JOB.ZIP": fileTree{"APP.JAR": jar, "JOB.TOML": plainJob}.buildZip()},
		"mixed-case path":          {"Lib/My-App.jar": jar, "wc.job.toml": plainJob + `jar = "lib/my-app.jar"`},
	} {
		cases[form] = func(f *admissionFixture) {
			f.assertDigest(f.startService().sendFiles(files).waitUntilAccepted("wc", 1).Jar, jar)
			f.restartService()
			f.assertRunCount(1)
			for name, content := range files {
				if f.readFile(name) != content {
					f.t.Errorf("%s has changed", name)
				}
			}
		}
		cases[form+" that came while the daemon was down"] = func(f *admissionFixture) {
			f.assertDigest(f.sendFiles(files).startService().waitUntilAccepted("wc", 1).Jar, jar)
		}
	}
	runParallelCases(t, cases)
}

func TestSettle(t *testing.T) {
	startWithLongSettle := func(f *admissionFixture) *admissionFixture {
		f.drop.Settle, f.drop.GiveUp = time.Hour, 2*time.Hour
		return f.startService()
	}
	runParallelCases(t, map[string]func(*admissionFixture){
		"an archive does not wait": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(fileTree{"wc.job.zip": buildArchive(plainJob)}).waitUntilAccepted("wc", 1)
		},
		"a marker ends the wait": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(buildLooseBundle()).assertWaiting("wc", "quiet")
			f.sendFiles(nil, "wc").waitUntilAccepted("wc", 1)
		},
		"an upper-case marker does too": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(buildLooseBundle()).sendFiles(fileTree{"wc.READY": ""}).waitUntilAccepted("wc", 1)
		},
		"not one before the descriptor": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(nil, "wc").sendFiles(buildLooseBundle()).assertWaiting("wc", "quiet")
		},
		"not one before the jar": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(fileTree{"wc.job.toml": plainJob}, "wc").sendFiles(fileTree{"wc.jar": buildAppJar("v1")}).assertWaiting("wc", "quiet")
		},
		"not where a pattern covers files": func(f *admissionFixture) {
			startWithLongSettle(f).sendFiles(fileTree{"wc/a.jar": buildAppJar("v1"), "wc/lib/b.jar": fileTree{"b": ""}.buildZip(), "wc/job.toml": plainJob}, "wc").assertWaiting("wc", "quiet")
		},
		"not before a directory that is still the last run's": func(f *admissionFixture) {
			f.runToSuccess(fileTree{"wc/app.jar": buildAppJar("v1"), "wc/job.toml": plainJob}).shutDown()
			startWithLongSettle(f).sendFiles(nil, "wc").assertWaiting("wc", "quiet")
		},
		"each change starts it again": func(f *admissionFixture) {
			f.drop.Settle = time.Second
			f.startService().sendFiles(buildLooseBundle())
			text := plainJob
			for range 6 {
				time.Sleep(f.drop.Settle / 5)
				text += "# more\n"
				f.writeFile("wc.job.toml", text)
			}
			f.assertDigest(f.waitUntilAccepted("wc", 1).Descriptor, text)
		},
	})
}

func TestIncompleteBundleWaits(t *testing.T) {
	jar := buildAppJar("v1")
	runParallelCases(t, map[string]func(*admissionFixture){
		"no jar": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.job.toml": plainJob}, "wc").assertWaiting("wc", "wc.jar")
			f.sendFiles(fileTree{"wc.jar": jar}).waitUntilAccepted("wc", 1)
		},
		"a library that other bundles use": func(f *admissionFixture) {
			job := plainJob + `tmpjars = "lib/util.jar"`
			f.startService().sendFiles(fileTree{"a.jar": jar, "a.job.toml": job, "b.jar": jar, "b.job.toml": job}).assertWaiting("a", "lib/util.jar")
			f.sendFiles(fileTree{"lib/util.jar": fileTree{"u": ""}.buildZip()}).waitForState("a", bundle.Queued)
			f.waitForState("b", bundle.Queued)
		},
		"no jar but another bundle's": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"monday.jar": jar, "monday.job.toml": plainJob}).waitUntilAccepted("monday", 1)
			f.sendFiles(fileTree{"friday.job.toml": plainJob}).assertWaiting("friday", "friday.jar")
			f.assertDigest(f.sendFiles(fileTree{"friday.jar": buildAppJar("v2")}).waitUntilAccepted("friday", 2).Jar, buildAppJar("v2"))
		},
		"but not if a jar beside it, which is nobody's, holds its class": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"app.jar": jar, "wc.job.toml": plainJob}).waitUntilAccepted("wc", 1)
		},
		"such a jar whose replacement is in progress": func(f *admissionFixture) {
			f.startService().writeFile("app.jar", jar)
			file := f.writeAndKeepOpen("app.jar.filepart", buildAppJar("v2"))
			f.sendFiles(fileTree{"wc.job.toml": plainJob}).assertWaiting("wc", "still being written")
			require.NoError(f.t, os.Rename(file.Name(), f.getPath("app.jar")))
			require.NoError(f.t, file.Close())
			f.waitUntilAccepted("wc", 1)
			f.assertDigest(&bundle.File{SHA256: f.assertRunCount(1)[0].Contents.Tmpjars[0].SHA256}, buildAppJar("v2"))
			f.sendFiles(fileTree{"app.jar": buildAppJar("v3")}).waitUntilAccepted("wc", 2)
		},
		"an empty descriptor": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": jar, "wc.job.toml": ""}).assertWaiting("wc", "is empty")
		},
		"a truncated jar": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": jar[:len(jar)-1], "wc.job.toml": plainJob}, "wc").assertWaiting("wc", "wc.jar")
			f.assertDigest(f.sendFiles(fileTree{"wc.jar": jar}).waitUntilAccepted("wc", 1).Jar, jar)
		},
		"a jar that is partly overwritten": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": strings.Replace(jar, "v1", "v2", 1), "wc.job.toml": plainJob}).assertWaiting("wc", "wc.jar")
		},
		"a truncated archive": func(f *admissionFixture) {
			complete := buildArchive(plainJob)
			f.startService().sendFiles(fileTree{"wc.job.zip": complete[:len(complete)-30]}).assertWaiting("wc", "wc.job.zip")
			f.assertDigest(f.sendFiles(fileTree{"wc.job.zip": complete}).waitUntilAccepted("wc", 1).Archive, complete)
		},
		"but not for a truncated file in a whole archive": func(f *admissionFixture) {
			files := fileTree{"app.jar": jar, "dict.tgz": "cut", "job.toml": plainJob + `tmparchives = "dict.tgz"`}
			f.startService().sendFiles(fileTree{"wc.job.zip": files.buildZip()}).waitForOutcome("wc", bundle.Rejected, fault.BadArchive, "dict.tgz")
		},
		"a descriptor that is still open": func(f *admissionFixture) {
			f.startService().writeFile("wc.jar", jar)
			file := f.writeAndKeepOpen("wc.job.toml", plainJob)
			f.sendFiles(nil, "wc").assertWaiting("wc", "wc.job.toml is still being written")
			require.NoError(f.t, file.Close())
			f.waitUntilAccepted("wc", 1)
		},
		"an old jar whose replacement is in progress": func(f *admissionFixture) {
			f.startService().writeFile("wc.jar", jar)
			file := f.writeAndKeepOpen(".wc.jar.Ab12Cd", buildAppJar("v2"))
			f.sendFiles(fileTree{"wc.job.toml": plainJob}).assertWaiting("wc", "still being written")
			require.NoError(f.t, os.Rename(file.Name(), f.getPath("wc.jar")))
			require.NoError(f.t, file.Close())
			f.assertDigest(f.waitUntilAccepted("wc", 1).Jar, buildAppJar("v2"))
		},
		"an old jar whose replacement was deleted unfinished": func(f *admissionFixture) {
			f.startService().writeFile("wc/app.jar", jar)
			file := f.writeAndKeepOpen("wc/.app.jar.Ab12Cd", "PK")
			f.sendFiles(fileTree{"wc/job.toml": plainJob}).assertWaiting("wc", "still being written")
			f.removeFiles("wc/.app.jar.Ab12Cd")
			require.NoError(f.t, file.Close())
			f.assertWaiting("wc", "wc/app.jar broke off")
			f.assertDigest(f.sendFiles(fileTree{"wc/app.jar": buildAppJar("v2")}).waitUntilAccepted("wc", 1).Jar, buildAppJar("v2"))
		},
		"an old jar whose replacement was left unfinished": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": jar, "wc.jar.filepart": buildAppJar("v2"), "wc.job.toml": plainJob}).assertWaiting("wc", "wc.jar.filepart")
			require.NoError(f.t, os.Rename(f.getPath("wc.jar.filepart"), f.getPath("wc.jar")))
			f.assertDigest(f.waitUntilAccepted("wc", 1).Jar, buildAppJar("v2"))
		},
		"but not for a directory's dot-files": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc/app.jar": jar, "wc/.env.sample": "", "wc/.git/HEAD": "", "wc/job.toml": plainJob}).waitUntilAccepted("wc", 1)
		},
	})
}

func TestDataWaitsForTheMarker(t *testing.T) {
	runParallelCases(t, map[string]func(*admissionFixture){
		"input": func(f *admissionFixture) {
			f.startService().sendFiles(buildDataBundle()).assertWaiting("wc", "wc.ready")
			f.assertDigest(&f.sendFiles(nil, "wc").waitUntilAccepted("wc", 1).Files[0], "monday")
		},
		"tmpfiles": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc/a.jar": buildAppJar("v1"), "wc/stop.txt": "a", "wc/job.toml": plainJob + `tmpfiles = "stop.txt"`}).assertWaiting("wc", "wc.ready")
		},
		"an archive that has no checksum": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "dict.tar": "cut", "wc.job.toml": plainJob + `tmparchives = "dict.tar"`}).assertWaiting("wc", "wc.ready")
		},
		"a marker counts for one rejection": func(f *admissionFixture) {
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "words.txt": "monday", "wc.job.toml": "mapper ="}, "wc").startService().waitForOutcome("wc", bundle.Rejected, "")
			f.sendFiles(fileTree{"wc.job.toml": dataJob}).assertWaiting("wc", "wc.ready has not arrived")
			f.assertDigest(&f.sendFiles(fileTree{"words.txt": "tuesday"}, "wc").waitUntilAccepted("wc", 1).Files[0], "tuesday")
		},
		"a new one that rsync sends ahead of the corrected directory counts": func(f *admissionFixture) {
			f.sendFiles(fileTree{"wc/a.jar": buildAppJar("v1"), "wc/words.txt": "monday", "wc/job.toml": "mapper ="}, "wc").startService().waitForOutcome("wc", bundle.Rejected, "")
			f.shutDown()
			f.drop.Settle = 3 * time.Second
			f.startService().sendFiles(nil, "wc").waitForState("wc", bundle.Waiting)
			f.sendFiles(fileTree{"wc/job.toml": dataJob}).waitUntilAccepted("wc", 1)
		},
		"a jar that was found by its class may then be named": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"app.jar": buildAppJar("v1"), "words.txt": "monday", "wc.job.toml": dataJob}).assertWaiting("wc", "wc.ready")
			f.assertDigest(f.sendFiles(fileTree{"wc.job.toml": dataJob + "jar = 'app.jar'"}, "wc").waitUntilAccepted("wc", 1).Jar, buildAppJar("v1"))
		},
		"everything, with require_ready": func(f *admissionFixture) {
			f.drop.RequireReady = true
			f.startService().sendFiles(buildLooseBundle()).assertWaiting("wc", "wc.ready")
			f.sendFiles(nil, "wc").waitUntilAccepted("wc", 1)
			f.sendFiles(fileTree{"zip.job.zip": buildArchive(plainJob)}).waitUntilAccepted("zip", 2)
		},
		"a marker counts for one run": func(f *admissionFixture) {
			f.runToSuccess(buildDataBundle(), "wc").sendFiles(fileTree{"wc.job.toml": dataJob}).assertWaiting("wc", "wc.ready")
			f.assertDigest(&f.sendFiles(fileTree{"words.txt": "tuesday"}, "wc").waitUntilAccepted("wc", 2).Files[0], "tuesday")
		},
		"data that was written after it may be truncated": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": dataJob}, "wc").sendFiles(fileTree{"words.txt": "mon"}).assertWaiting("wc", "words.txt was written after wc.ready")
			f.assertDigest(&f.sendFiles(fileTree{"words.txt": "monday"}, "wc").waitUntilAccepted("wc", 1).Files[0], "monday")
		},
		"data that was renamed into place after it is whole": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": dataJob, ".words": "monday"}, "wc")
			time.Sleep(10 * time.Millisecond)
			require.NoError(f.t, os.Rename(f.getPath(".words"), f.getPath("words.txt")))
			f.waitUntilAccepted("wc", 1)
		},
		"but not if it was also written after it": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": dataJob}, "wc").writeFile(".in.words.txt.", "mon")
			time.Sleep(10 * time.Millisecond)
			require.NoError(f.t, os.Rename(f.getPath(".in.words.txt."), f.getPath("words.txt")))
			f.assertWaiting("wc", "words.txt was written after wc.ready")
		},
		"a marker from long before is no marker": func(f *admissionFixture) {
			f.drop.GiveUp = shortGiveUp
			f.startService().sendFiles(nil, "wc").waitForOutcome("wc", bundle.Rejected, fault.MissingFile, "has no bundle")
			f.sendFiles(buildDataBundle()).waitForOutcome("wc", bundle.Rejected, fault.NotReady, "wc.ready has not arrived")
		},
	})
}

func TestGiveUpAndRejection(t *testing.T) {
	cases := map[string]func(*admissionFixture){
		"a resumed upload is still accepted": func(f *admissionFixture) {
			f.drop.GiveUp = shortGiveUp
			f.startService().sendFiles(fileTree{"wc.job.toml": plainJob}).waitForOutcome("wc", bundle.Rejected, fault.MissingFile, "nothing has changed")
			f.removeFiles("wc.failed")
			f.restartService()
			if f.assertRunCount(0); f.hasFile("wc.failed") {
				f.t.Error("the rejection was given again")
			}
			f.sendFiles(fileTree{"wc.jar": buildAppJar("v1")}).waitUntilAccepted("wc", 1)
		},
		"not while a temporary file grows": func(f *admissionFixture) {
			f.drop.GiveUp = time.Second
			f.startService()
			file := f.writeAndKeepOpen("wc.jar.filepart", "PK")
			f.writeFile("wc.job.toml", plainJob)
			for range 15 {
				time.Sleep(f.drop.GiveUp / 10)
				_, err := file.WriteString("more")
				if require.NoError(f.t, err); f.hasFile("wc.failed") {
					f.t.Fatal(f.readFile("wc.failed"))
				}
			}
		},
		"a pattern that covers the receipt": func(f *admissionFixture) {
			f.drop.GiveUp = shortGiveUp
			f.startService().sendFiles(fileTree{"wc.job.toml": plainJob + `tmpfiles = "*"`}).waitForOutcome("wc", bundle.Rejected, fault.MissingFile)
		},
		"a request that is deleted leaves no receipt": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.job.toml": plainJob}).waitForState("wc", bundle.Waiting)
			f.removeFiles("wc.job.toml")
			f.waitUntil("the receipt to be removed", func() bool { return !f.hasFile("wc.receipt.json") })
		},
		"a bad descriptor is rejected, and admitted again when it is corrected": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob + "reducres = 1"}).waitForOutcome("wc", bundle.Rejected, fault.UnknownKey, "reducers")
			f.sendFiles(buildLooseBundle()).waitUntilAccepted("wc", 1)
		},
		"two descriptors": func(f *admissionFixture) {
			f.sendFiles(buildLooseBundle()).sendFiles(fileTree{"wc/job.toml": plainJob}).startService().waitForOutcome("wc", bundle.Rejected, fault.AmbiguousBundle)
			f.removeFiles("wc")
			f.waitUntilAccepted("wc", 1)
		},
		"a name that is not UTF-8": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"caf\xe9.job.zip": buildArchive(plainJob)}).waitForOutcome("caf\xe9", bundle.Rejected, fault.MisnamedBundle, "UTF-8")
		},
		"a file whose name is not UTF-8": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc/app.jar": buildAppJar("v1"), "wc/caf\xe9": "", "wc/job.toml": plainJob}).waitForOutcome("wc", bundle.Rejected, fault.MisnamedBundle, "UTF-8")
			f.removeFiles("wc/caf\xe9")
			f.waitUntilAccepted("wc", 1)
		},
		"a name of any text": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"词频 *[1]%\n.job.zip": buildArchive(plainJob)}).waitUntilAccepted("词频 *[1]%\n", 1)
		},
		"files that are no request get no receipt": func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "pom.xml": "", "notes/a.txt": "", ".wc.job.toml": plainJob}).assertRunCount(0)
			if f.hasFile("wc.receipt.json") || f.hasFile("pom.receipt.json") || f.hasFile("notes.receipt.json") {
				f.t.Error("there is a receipt")
			}
		},
	}
	for misnamed, corrected := range map[string]string{
		"wc.toml": "wc.job.toml", "wc.TOML": "wc.job.toml", "wc.job.toml.txt": "wc.job.toml", "wc.job": "wc.job.toml", "wc/wc.job.toml": "wc/job.toml",
	} {
		cases["the misnamed descriptor "+misnamed] = func(f *admissionFixture) {
			f.startService().sendFiles(fileTree{"wc.jar": buildAppJar("v1"), "wc/app.jar": buildAppJar("v1"), misnamed: plainJob}).assertWaiting("wc", misnamed, "rename it to "+corrected)
			require.NoError(f.t, os.Rename(f.getPath(misnamed), f.getPath(corrected)))
			f.waitUntilAccepted("wc", 1)
		}
	}
	runParallelCases(t, cases)
}
