package e2e_test

import (
	"archive/zip"
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const (
	// noChangeWindow is three times the settle of a testService.
	noChangeWindow = 900 * time.Millisecond

	// jarPaddingBytes makes a jar large enough for its upload to be stalled half way.
	jarPaddingBytes = 1 << 20

	tokenizerKeys = "mapper = 'org.apache.hadoop.examples.WordCount$TokenizerMapper'\nreducers = 0\n"
)

// uploader holds a script that uploads the file $1 and, if resuming needs another command, a script for that.
type uploader struct{ sendScript, resumeScript string }

var uploaders = map[string]uploader{
	"scp":   {sendScript: `scp $SSH "$1" "edge:$1"`},
	"scp-p": {sendScript: `scp $SSH -p "$1" "edge:$1"`},
	"scp-O": {sendScript: `scp $SSH -O -p "$1" "edge:$1"`},
	"sftp":  {sendScript: `echo "@put $1 $1" | sftp $SSH -b - edge`, resumeScript: `echo "@reput $1 $1" | sftp $SSH -b - edge >/dev/null`},
	// Versions built within one second have the same size and mtime, hence -I.
	"rsync":         {sendScript: `rsync -e "ssh $SSH" -aI "$1" "edge:$1"`},
	"rsync-partial": {sendScript: `rsync -e "ssh $SSH" -aI --partial "$1" "edge:$1"`},
	"rsync-inplace": {sendScript: `rsync -e "ssh $SSH" -aI --inplace "$1" "edge:$1"`},
	"ftp":           {sendScript: `$CURL -T "$1" "$FTP/$1"`, resumeScript: `$CURL -C - -T "$1" "$FTP/$1"`},
}

// directoryUploaders send the directory $1 in their own order.
var directoryUploaders = map[string]string{
	"scp-r":   `scp $SSH -r "$1" edge:`,
	"scp-Orp": `scp $SSH -O -r -p "$1" edge:`,
	"sftp-r":  `echo "@put -r $1" | sftp $SSH -b - edge >/dev/null`,
	"rsync-r": `rsync -e "ssh $SSH" -aI "$1" edge:`,
	"lftp":    `lftp -c "set ftp:ssl-allow no; set net:max-retries 1; open $FTP; mirror -R --no-perms --transfer-all -P3 $1 $1"`,
}

// bundleVersion is one version of a bundle. Its descriptor ends with its unique versionID.
type bundleVersion struct {
	name, versionID          string
	descriptor, jar, library string // paths
	content                  files
}

// buildVersion builds a loose bundle, or a directory bundle if asDirectory is true.
func (s *sender) buildVersion(name string, asDirectory bool) bundleVersion {
	s.t.Helper()
	version := bundleVersion{name: name, versionID: rand.Text(), descriptor: name + ".job.toml", jar: name + ".jar", library: name + "-util.jar"}
	if asDirectory {
		version.descriptor, version.jar, version.library = name+"/job.toml", name+"/wc.jar", name+"/lib/util.jar"
	}
	examples := require.Value(zip.OpenReader(s.cluster.ExamplesJar))(s.t)
	defer examples.Close()
	padding := make([]byte, jarPaddingBytes)
	_, _ = rand.Read(padding) // never fails
	const class = "org/apache/hadoop/examples/WordCount$TokenizerMapper.class"
	version.content = files{
		version.jar:     buildZip(s.t, files{class: string(require.Value(fs.ReadFile(examples, class))(s.t)), "padding": string(padding)}),
		version.library: buildZip(s.t, files{"mark": version.versionID}),
		version.descriptor: tokenizerKeys + fmt.Sprintf("input = 'in'\noutput = 'out/%s'\njar = '%s'\ntmpjars = '%s'\n'test.version' = '%[1]s'\n",
			version.versionID, path.Base(version.jar), strings.TrimPrefix(version.library, name+"/")),
	}
	s.writeLocalFiles(version.content)
	return version
}

func (s *sender) uploadFiles(script string, names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.runScript(script, name)
	}
}

// startStalledUpload begins to upload a file, and returns when half of it has been sent.
func (s *sender) startStalledUpload(script, name string) (*process, *stallingProxy) {
	s.t.Helper()
	proxy := s.newStallingProxy(jarPaddingBytes / 2)
	upload := s.startScript(proxy, script, name)
	select {
	case <-proxy.stalled:
	case err := <-upload.exitError:
		upload.exitError <- err
		s.t.Fatalf("the upload ended before it stalled: %v", err)
	}
	return upload, proxy
}

// assertStaysWaiting checks that name is waiting with words in its reason, both now and after noChangeWindow.
func (s *sender) assertStaysWaiting(name string, words ...string) {
	s.t.Helper()
	s.waitForState(name, bundle.Waiting, words...)
	time.Sleep(noChangeWindow)
	s.waitForState(name, bundle.Waiting, words...)
}

// verifiedJobs lists the jobs that verifyNextJob has checked.
type verifiedJobs struct {
	sync.Mutex
	ids []hadoop.JobID
}

// verifyNextJob waits for the bundle's next job, and checks that all its staged files are those of version.
func (s *sender) verifyNextJob(verified *verifiedJobs, version bundleVersion) {
	s.t.Helper()
	receipt := s.waitForReceipt(version.name, func(r *bundle.Receipt) bool {
		verified.Lock()
		defer verified.Unlock()
		return r.State.IsFinal() || r.JobID != "" && !slices.Contains(verified.ids, r.JobID)
	})
	if receipt.State.IsFinal() {
		s.t.Fatalf("%s has ended: %s", version.name, formatReceipt(receipt))
	}
	verified.Lock()
	verified.ids = append(verified.ids, receipt.JobID)
	verified.Unlock()
	dir := s.getJobDir(receipt)
	if s.readHDFSFile(dir+"/job.jar") != version.content[version.jar] {
		s.t.Errorf("%s runs with another jar than was sent", version.name)
	}
	if xml := s.readHDFSFile(dir + "/job.xml"); !containsAll(xml, ">"+version.versionID+"<", computeSHA256(version.content[version.library])) {
		s.t.Errorf("%s runs with another descriptor or library than was sent: %s", version.name, formatReceipt(receipt))
	}
}

// TestUploaders has clusters that accept jobs and never run them, so that their staged files can be read.
func TestUploaders(t *testing.T) {
	t.Parallel()
	for _, kind := range clusterKinds {
		t.Run(string(kind), func(t *testing.T) {
			h, verified := newUploadHost(t, sandboxtest.StartPrivateCluster(t, kind, sandbox.Options{NoWorkers: true})), &verifiedJobs{}
			h.writeHDFSFile("in/a", "a\n")
			testChangeBeforeSubmit(h, verified)

			cases := map[string]func(*sender){}
			for name, u := range uploaders {
				cases[name+" in every order"] = func(s *sender) { testEveryOrder(s, verified, name, u) }
				cases[name+" stalled"] = func(s *sender) { testStalledUpload(s, verified, name+"-stalled", u) }
				cases[name+" aborted"] = func(s *sender) { testAbortedUpload(s, verified, name+"-aborted", u) }
			}
			for name, script := range directoryUploaders {
				cases[name] = func(s *sender) { testDirectoryUpload(s, verified, name, script) }
			}
			cases["ASCII mode"] = func(s *sender) { testASCIIMode(s, verified) }
			cases["line by line"] = func(s *sender) { testLineByLineUpload(s, verified) }
			h.runConcurrently(cases)

			time.Sleep(noChangeWindow)
			h.assertClusterJobs(verified.ids...)
		})
	}
}

// runConcurrently runs all cases at once, regardless of -parallel, because they mostly wait.
func (h *uploadHost) runConcurrently(cases map[string]func(*sender)) {
	var all sync.WaitGroup
	for name, test := range cases {
		all.Go(func() { h.t.Run(name, func(t *testing.T) { test(h.newSender(t)) }) })
	}
	all.Wait()
}

// testChangeBeforeSubmit replaces the jars of bundles that are queued behind the drop's one slot.
func testChangeBeforeSubmit(h *uploadHost, verified *verifiedJobs) {
	keys := h.dropKeys
	h.dropKeys = append(slices.Clip(keys), "max_running = 1")
	h.startDaemon()
	s := h.newSender(h.t)
	first := s.buildVersion("first", false)
	s.uploadFiles(uploaders["scp"].sendScript, first.jar, first.library, first.descriptor)
	s.verifyNextJob(verified, first)

	var queued []bundleVersion
	for name, u := range uploaders {
		version := s.buildVersion(name+"-queued", false)
		s.uploadFiles(u.sendScript, version.jar, version.library, version.descriptor)
		queued = append(queued, version)
	}
	for _, version := range queued {
		s.waitForState(version.name, bundle.Queued, "slots")
		version.content[version.jar] = s.buildVersion(version.name, false).content[version.jar]
		s.uploadFiles(uploaders[strings.TrimSuffix(version.name, "-queued")].sendScript, version.jar)
	}
	h.stopDaemon()
	h.dropKeys = keys
	h.startDaemon()
	for _, version := range queued {
		h.newSender(h.t).verifyNextJob(verified, version)
	}
}

func testEveryOrder(s *sender, verified *verifiedJobs, name string, u uploader) {
	for _, order := range []string{"djl", "dlj", "jdl", "jld", "ldj", "ljd"} {
		version := s.buildVersion(name+"-"+order, false)
		for i, fileKind := range order {
			file := map[rune]string{'d': version.descriptor, 'j': version.jar, 'l': version.library}[fileKind]
			if i == 2 && fileKind == 'l' {
				s.waitForState(version.name, bundle.Waiting, version.library)
			} else if i == 2 && fileKind == 'j' {
				s.waitForState(version.name, bundle.Waiting, version.jar)
			}
			s.uploadFiles(u.sendScript, file)
		}
		s.verifyNextJob(verified, version)
	}
}

// sendWithStalledJar stalls the upload of the jar, and then sends the other files. In the reverse order the
// daemon could not detect that an existing jar is about to be replaced.
func (s *sender) sendWithStalledJar(version bundleVersion, u uploader) (*process, *stallingProxy) {
	s.t.Helper()
	old, _ := os.ReadFile(s.getDropPath(version.jar)) // the first version has none
	upload, proxy := s.startStalledUpload(u.sendScript, version.jar)
	waitUntil(s.t, func() string {
		tempFiles := require.Value(filepath.Glob(s.getDropPath("." + version.jar + ".*")))(s.t)
		if current, _ := os.ReadFile(s.getDropPath(version.jar)); len(tempFiles) == 0 && (len(current) == 0 || string(current) == string(old)) {
			return "nothing of " + version.jar + " has arrived"
		}
		return ""
	})
	s.uploadFiles(u.sendScript, version.library, version.descriptor)
	s.assertStaysWaiting(version.name, version.jar, "still being written")
	return upload, proxy
}

func testStalledUpload(s *sender, verified *verifiedJobs, name string, u uploader) {
	for range 2 { // the second version overwrites the first
		version := s.buildVersion(name, false)
		upload, proxy := s.sendWithStalledJar(version, u)
		proxy.resume()
		require.NoError(s.t, upload.wait())
		s.verifyNextJob(verified, version)
	}
}

func testAbortedUpload(s *sender, verified *verifiedJobs, name string, u uploader) {
	for range 2 {
		version := s.buildVersion(name, false)
		upload, proxy := s.sendWithStalledJar(version, u)
		require.NoError(s.t, upload.kill())
		proxy.abort()
		// Only this reason shows that the server has closed the file, so that it can be resumed.
		s.waitForReceipt(name, func(r *bundle.Receipt) bool {
			return r.State != bundle.Waiting || containsAll(r.Reason, version.jar) && !containsAll(r.Reason, "still being written")
		})
		s.assertStaysWaiting(name, version.jar)
		s.uploadFiles(cmp.Or(u.resumeScript, u.sendScript), version.jar)
		s.verifyNextJob(verified, version)
	}
}

// testDirectoryUpload sends a directory twice. The second time, only the marker shows that every old file was replaced.
func testDirectoryUpload(s *sender, verified *verifiedJobs, name, script string) {
	for range 2 {
		version := s.buildVersion(name, true)
		s.writeLocalFiles(files{name + "/words": version.versionID, version.descriptor: strings.Replace(version.content[version.descriptor], "'in'", "'./words'", 1)})
		s.uploadFiles(script, name)
		s.assertStaysWaiting(name, name+".ready")
		// scp sets a file's mtime twice, and a late second change would count as a marker for the next upload.
		s.uploadFiles(`ssh $SSH edge ": > $1"`, name+".ready")
		s.verifyNextJob(verified, version)
	}
}

func testASCIIMode(s *sender, verified *verifiedJobs) {
	version := s.buildVersion("ascii", false)
	s.uploadFiles(uploaders["ftp"].sendScript, version.library)
	s.uploadFiles(`lftp -c "set ftp:ssl-allow no; set net:max-retries 1; open $FTP; put -a $1"`, version.jar, version.descriptor)
	s.assertStaysWaiting(version.name, version.jar, "binary")
	if !strings.Contains(s.readDropFile(version.descriptor), "\r\n") {
		s.t.Error("the descriptor was not sent as text")
	}
	s.uploadFiles(uploaders["ftp"].sendScript, version.jar)
	s.verifyNextJob(verified, version)
}

// testLineByLineUpload closes the descriptor after each line. The required marker prevents a run during the pauses.
func testLineByLineUpload(s *sender, verified *verifiedJobs) {
	version := s.buildVersion("lines", false)
	s.writeLocalFiles(files{"lines.txt": "a\n", "lines.ready": "", version.descriptor: "tmpfiles = 'lines.txt'\n" + version.content[version.descriptor]})
	s.uploadFiles(uploaders["scp"].sendScript, version.jar, version.library, "lines.txt")
	s.runScript(`ssh $SSH edge 'while read -r line; do printf "%s\n" "$line" >> lines.job.toml; sleep 0.4; done' < lines.job.toml`)
	s.waitForReason(version.name, "lines.ready") // the first lines alone may have been rejected
	s.uploadFiles(uploaders["scp"].sendScript, "lines.ready")
	s.verifyNextJob(verified, version)
}
