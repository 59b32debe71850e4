package e2e_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// assertDriverJobs requires that the receipt lists one job in each of the expected states, and returns the jobs.
func assertDriverJobs(t *testing.T, receipt *bundle.Receipt, expected ...bundle.State) []bundle.DriverJob {
	t.Helper()
	hasState := func(job bundle.DriverJob, state bundle.State) bool { return job.State == state }
	if receipt.Driver == nil || !slices.EqualFunc(receipt.Driver.Jobs, expected, hasState) {
		t.Fatalf("expected jobs in the states %v in %s", expected, formatReceipt(receipt))
	}
	return receipt.Driver.Jobs
}

// The drop's user is never the OS account of the cluster's daemons.
func TestDriverHasTheDropsUserAndLibraryOrder(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "resources order.txt\nconf splitter.user\n")
		const order = "fcahdbge"
		content, libraries := files{"app.jar": s.buildJobsJar()}, []string{}
		for letter := range strings.SplitSeq(order, "") {
			content[letter+".jar"] = buildZip(t, files{"order.txt": letter})
			libraries = append(libraries, letter+".jar")
		}
		content["driver.job.toml"] = "jar = 'app.jar'\nmain = 'jobs.Drivers$Threaded'\nargs = 'jobs.Maps$Probe in driven'\ntmpjars = '" + strings.Join(libraries, ",") + "'\n"
		content["split.job.toml"] = getMapOnlyKeys("Probe") + "input = 'in'\noutput = 'split'\ninput_format = 'jobs.Drivers$UserFormat'\n"
		s.sendFiles(content)

		driver := s.waitForSuccess("driver")
		if expected := "order=" + order + " user=" + s.user + "."; !strings.Contains(driver.Driver.Output, expected) {
			t.Errorf("expected %q in the driver's output %q", expected, driver.Driver.Output)
		}
		if actual := s.readPartFiles("driven"); !strings.Contains(actual, "\t"+order+"\n") {
			t.Errorf("the driver's job wrote %q, expected the library order %s", actual, order)
		}
		s.assertHDFSOwner(s.resolveHDFSPath("driven-from-thread"), s.user)
		assertDriverJobs(t, driver, bundle.Succeeded)

		s.waitForSuccess("split")
		if actual := s.readPartFiles("split"); !strings.Contains(actual, "splitter.user\t"+s.user+"\n") {
			t.Errorf("the job wrote %q, expected the splitter's user %s", actual, s.user)
		}
	})
}

func TestDriverFailsWithItsFirstJob(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "line\n")
		s.sendFiles(files{"app.jar": s.buildJobsJar(), "two.job.toml": "main = 'jobs.Drivers$Sequence'\njar = 'app.jar'\nargs = 'in jobs.Maps$Failing jobs.Maps$Echo'\n"})
		receipt := s.waitForError("two", bundle.Failed, fault.DriverFailed, "the database is locked", "allow_failed_jobs")
		jobs := assertDriverJobs(t, receipt, bundle.Failed, bundle.Succeeded)
		if !strings.Contains(receipt.Error.Message, string(jobs[0].JobID)) || receipt.Failure == nil || jobs[1].Counters == nil {
			t.Errorf("expected the first job's id and failure, and the second job's counters, in %s", formatReceipt(receipt))
		}
	})
}

func TestDriversYARNApplications(t *testing.T) {
	t.Parallel()
	c := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	classes := sandboxtest.CompileJava(t, c, "testdata/yarn/applications/*.java")
	jar := readFile(t, sandboxtest.BuildJar(t, classes))
	javaCommand := fmt.Sprintf("%s -Xmx128m %s -cp '%s:%s:%s'", filepath.Join(c.JavaHome, "bin", "java"), strings.Join(c.JavaFlags, " "), c.Classpath, c.ConfDir, classes)

	// startDriver returns when the application of each directory runs.
	startDriver := func(t *testing.T, keys string, directories ...string) *testService {
		t.Parallel()
		s := newTestService(t, c).startDaemon()
		descriptor := fmt.Sprintf("jar = 'app.jar'\nmain = 'applications.LateWriter'\nargs = [%q, '%s']\n", javaCommand, strings.Join(directories, "', '"))
		s.sendFiles(files{"app.jar": jar, "late.job.toml": descriptor + keys})
		for _, directory := range directories {
			waitUntil(t, func() string {
				if receipt := s.readReceipt("late"); receipt.State.IsFinal() {
					t.Fatalf("the run ended before its application: %s", formatReceipt(receipt))
				} else if !s.existsInHDFS(directory + "/started") {
					return directory + "/started does not exist"
				}
				return ""
			})
		}
		return s
	}

	t.Run("awaited after the driver exits", func(t *testing.T) {
		s := startDriver(t, "", "first", "second")
		s.writeHDFSFile("first/fail", "")
		s.writeHDFSFile("first/continue", "")
		s.waitForReceipt("late", func(r *bundle.Receipt) bool {
			return r.State.IsFinal() || r.Driver != nil && r.Driver.Jobs[0].State == bundle.Failed
		})
		s.killDaemon()
		s.startDaemon()
		s.writeHDFSFile("second/continue", "")
		receipt := s.waitForError("late", bundle.Failed, fault.DriverFailed, "the file fail exists")
		jobs := assertDriverJobs(t, receipt, bundle.Failed, bundle.Succeeded)
		if !jobs[0].JobID.IsApplication() || !strings.Contains(receipt.Error.Message, string(jobs[0].JobID)) || !s.existsInHDFS("second/output") {
			t.Errorf("expected second/output, and the first application's id in the error of %s", formatReceipt(receipt))
		}
	})

	t.Run("killed on cancel", func(t *testing.T) {
		s := startDriver(t, "'stay.alive' = true\n", "only")
		s.writeDropFile("late.cancel", "")
		id := assertDriverJobs(t, s.waitForError("late", bundle.Killed, fault.Cancelled), bundle.Killed)[0].JobID
		status := require.Value(s.getHadoopClient().Scheduler.GetStatus(t.Context(), hadoop.JobRef{ID: id, Submitter: s.user}))(t)
		if status.State != hadoop.Killed {
			t.Errorf("%s is %s on the cluster, expected killed", id, status.State)
		}
	})
}

// The driver submits from a new thread, and exits before its job has used the tokens that they share.
func TestDriverWithKerberos(t *testing.T) {
	t.Parallel()
	s := newSecureService(t, sandboxtest.GetSharedCluster(t, sandbox.SecureYARN), sandbox.ProxyService, sandbox.ProxiedUser).startDaemon()
	dir := "/tmp/driver-" + rand.Text()
	s.writeHDFSFile(dir+"/in", "resources order.txt\n")
	s.sendFiles(files{
		"app.jar": s.buildJobsJar(), "b.jar": buildZip(t, files{"order.txt": "b"}), "a.jar": buildZip(t, files{"order.txt": "a"}),
		"driver.job.toml": "jar = 'app.jar'\nmain = 'jobs.Drivers$Threaded'\ntmpjars = 'b.jar,a.jar'\nhasty = true\n" +
			"args = 'jobs.Maps$Probe " + dir + "/in " + dir + "/out'\n",
	})
	receipt := s.waitForSuccess("driver")
	assertDriverJobs(t, receipt, bundle.Succeeded)
	if output, result := receipt.Driver.Output, s.readPartFiles(dir+"/out"); !strings.Contains(output, " user="+s.user+".") || !strings.HasSuffix(result, "\tba\n") {
		t.Errorf("expected the user %s in %q, and the library order ba in %q", s.user, output, result)
	}
	s.assertHDFSOwner(dir+"/out-from-thread", s.user)
	s.assertHDFSOwner(dir+"/out/part-m-00000", s.user)
}
