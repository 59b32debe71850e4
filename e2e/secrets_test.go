package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// concatenateTree returns the content of all files below an HDFS directory.
func (s *testService) concatenateTree(dir string) (content string) {
	s.t.Helper()
	for _, child := range s.listHDFSDir(dir) {
		if child.IsDir {
			content += s.concatenateTree(child.Path)
		} else {
			content += s.readHDFSFile(child.Path)
		}
	}
	return content
}

func TestSecretsAreNotPublished(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		s.overrideSiteProperty(conf.SensitiveKeysKey, "^unused$,\n  \\.pin$")
		s.overrideSiteProperty("site.pin", "leak-of-site")
		assertNoSecret := func(source, text, expectedText string) {
			t.Helper()
			if _, after, found := strings.Cut(text, "leak-of-"); found {
				t.Errorf("%s shows the secret leak-of-%.10s", source, after)
			}
			if !strings.Contains(text, expectedText) {
				t.Errorf("%s lacks %q: %.200s", source, expectedText, text)
			}
		}
		assertPageHasNoSecret := func(url string) {
			t.Helper()
			_, body := httpGet(t, url)
			assertNoSecret(url, body, "job.pin")
		}
		expected := s.writeProbeQueries([2]string{"conf site.pin", "null"})
		// The descriptor cannot switch the site's patterns off.
		const secrets = "'db.password' = 'leak-of-password'\n'job.pin' = 'leak-of-pin'\n'hadoop.security.sensitive-config-keys' = 'none'\n"
		s.sendFiles(files{
			"app.jar":            s.buildJobsJar(),
			"blocking.job.toml":  getMapOnlyKeys("Blocking") + "input = 'queries'\noutput = 'blocking'\nunblock_file = '/user/${user.name}/unblock'\n" + secrets,
			"driver.job.toml":    "jar = 'app.jar'\n" + plainDriverKeys + "args = ['jobs.Maps$Probe', 'queries', 'results']\n" + secrets,
			"reference.job.toml": getMapOnlyKeys("Echo") + "input = 'queries'\noutput = 'reference'\ncopy = '${site.pin}'\n",
		})
		assertNoSecret("check", require.Value(sandbox.RunCommand(s.newCommand("check", "--json", s.getDropPath("blocking.job.toml"))))(t), "job.pin")
		s.startDaemon()

		running := s.waitForState("blocking", bundle.Running)
		if c.Kind != sandbox.JobTracker { // which has no redaction
			masterURL := strings.TrimSuffix(running.TrackingURL, "/")
			if !strings.HasPrefix(os.Getenv("JOBDROP_HADOOP_VERSION"), "2.") { // whose Configuration.writeXml has no redaction
				assertPageHasNoSecret(masterURL + "/conf")
			}
			assertPageHasNoSecret(masterURL + "/ws/v1/mapreduce/jobs/" + string(running.JobID) + "/conf")
		}
		s.writeHDFSFile("unblock", "")
		s.waitForSuccess("blocking")
		driver := s.waitForSuccess("driver")
		s.waitForError("reference", bundle.Rejected, fault.Forbidden, "site.pin")
		assertNoSecret("the job's output", s.concatenateTree("blocking"), "conf site.pin")
		assertNoSecret("the output of the driver's job", s.concatenateTree("results"), expected)
		if c.Kind != sandbox.JobTracker {
			assertPageHasNoSecret(s.waitUntilHistoryIsMoved(running.JobID) + "/conf")
			assertPageHasNoSecret(s.waitUntilHistoryIsMoved(driver.Driver.Jobs[0].JobID) + "/conf")
		}
		s.waitForCleanup()
	})
}
