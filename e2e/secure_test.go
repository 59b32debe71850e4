package e2e_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// newSecureService logs in as a principal, and runs jobs as user.
func newSecureService(t *testing.T, c *sandbox.Cluster, principal, user string) *testService {
	s := newTestService(t, c, fmt.Sprintf("principal = %q", c.GetPrincipal(principal)), fmt.Sprintf("keytab = %q", c.GetKeytabPath(principal)))
	s.user = user
	return s
}

func TestKerberos(t *testing.T) {
	t.Parallel()
	c := sandboxtest.GetSharedCluster(t, sandbox.SecureYARN)
	dir := fmt.Sprintf("/tmp/kerberos-%d/", time.Now().UnixNano())
	proxied := newSecureService(t, c, sandbox.ProxyService, sandbox.ProxiedUser).startDaemon()
	own := newSecureService(t, c, sandbox.PlainUser, sandbox.PlainUser).startDaemon()
	unauthorized := newSecureService(t, c, sandbox.PlainService, sandbox.ProxiedUser).startDaemon()
	proxied.writeHDFSFile(dir+"etl/in", "conf colour\n")

	in := "input = '" + dir + "etl/in'\n"
	proxied.sendFiles(files{
		"app.jar": proxied.buildJobsJar(), "greeter.jar": proxied.buildGreeterJar(),
		"blocking.job.toml": getMapOnlyKeys("Blocking") + in + "output = '" + dir + "blocking'\nunblock_file = '" + dir + "unblock'\ntmpjars = 'greeter.jar'\n",
		"driver.job.toml":   "jar = 'app.jar'\ncolour = 'red'\n" + plainDriverKeys + "args = 'jobs.Maps$Probe " + dir + "etl/in " + dir + "driven'\n",
		"broken.job.toml":   getMapOnlyKeys("Failing") + in + "output = '" + dir + "broken'\n",
	})
	own.sendFiles(files{"app.jar": own.buildJobsJar(), "data": "a\n", "own.job.toml": getMapOnlyKeys("Numbered") + "input = './data'\ninput_format = 'jobs.Formats$FirstFile'\nfetch_output = 'text'\n"}, "own")
	unauthorized.sendFiles(files{"app.jar": own.buildJobsJar(), "wrong.job.toml": getMapOnlyKeys("Echo") + in + "output = '" + dir + "wrong'\n"})

	unauthorized.waitForError("wrong", bundle.Rejected, fault.Authentication, "hadoop.proxyuser")
	jobXML := proxied.readHDFSFile(proxied.getJobDir(proxied.waitForState("blocking", bundle.Running)) + "/job.xml")
	proxied.writeHDFSFile(dir+"unblock", "")
	if blocking := proxied.waitForSuccess("blocking"); blocking.Counters[taskCounters]["MAP_INPUT_RECORDS"] != 1 {
		t.Errorf("no counters in %s", formatReceipt(blocking))
	}
	proxied.assertHDFSOwner(dir+"blocking/part-m-00000", sandbox.ProxiedUser)
	if driver := proxied.waitForSuccess("driver").Driver; len(driver.Jobs) != 1 || driver.Jobs[0].Counters == nil || proxied.readPartFiles(dir+"driven") != "conf colour\tred\n" {
		t.Errorf("the driver's job wrote %q with %+v", proxied.readPartFiles(dir+"driven"), driver)
	}
	proxied.assertHDFSOwner(dir+"driven/part-m-00000", sandbox.ProxiedUser)
	if broken := proxied.waitForError("broken", bundle.Failed, fault.JobFailed, "the database is locked"); broken.Failure == nil || !strings.Contains(broken.Failure.Stderr, "about to fail") {
		t.Errorf("no log tail in %s", formatReceipt(broken))
	}
	if own.waitForSuccess("own"); own.readDropFile("own.output.txt") != "a\tline 0\n" {
		t.Errorf("the output is %q", own.readDropFile("own.output.txt"))
	}

	keytab := require.Value(os.ReadFile(c.GetKeytabPath(sandbox.ProxyService)))(t)
	published := jobXML + proxied.readLog() + proxied.readDropFile("blocking.receipt.json") + proxied.readDropFile("driver.receipt.json") + proxied.readDropFile("broken.receipt.json")
	// A token is shown as URL-safe base64 that ends in its kind and service.
	kind := base64.RawURLEncoding.EncodeToString
	token := regexp.MustCompile(kind([]byte("DELEGATION_T")) + "|" + kind([]byte("ELEGATION_TO")) + "|" + kind([]byte("LEGATION_TOK")))
	if strings.Contains(published, c.GetKeytabPath(sandbox.ProxyService)) || strings.Contains(published, string(keytab[len(keytab)-20:len(keytab)-4])) || token.MatchString(published) {
		t.Error("a keytab or a token has leaked")
	}
}

// One cluster combines short ticket lifetimes, encrypted RPC and data transfer, and HA for both masters.
func TestFailover(t *testing.T) {
	t.Parallel()
	const lifetime = 20 * time.Second
	c := sandboxtest.StartPrivateCluster(t, sandbox.SecureYARN, sandbox.Options{HA: true, TicketLifetime: lifetime, RPCProtection: "privacy", DataTransferProtection: "privacy"})
	s := newSecureService(t, c, sandbox.ProxyService, sandbox.ProxiedUser).startDaemon()
	loggedIn := time.Now()
	s.writeHDFSFile("in", "a\n")
	// A path may name either NameNode.
	job := getMapOnlyKeys("Blocking") + "unblock_file = '/user/etl/unblock'\ninput = 'hdfs://" + c.NameNodes[1] + "/user/etl/in'\n"
	largeBundle := files{"job.toml": job + "output = 'staged'\ntmpfiles = 'padding/*'\n", "app.jar": s.buildJobsJar()}
	for i := range 20 { // a NodeManager localizes about one file a second
		largeBundle[fmt.Sprintf("padding/%d", i)] = strings.Repeat("x", 750_000)
	}
	s.sendFiles(files{"app.jar": s.buildJobsJar(), "running.job.toml": job + "output = 'running'\n"})
	running := s.waitForState("running", bundle.Running)

	area := s.getStagingArea()
	s.writeDropFile("staged.job.zip", buildZip(t, largeBundle))
	waitUntil(t, func() string {
		for _, dir := range s.listHDFSDir(area) {
			if len(s.listHDFSDir(dir.Path+"/files")) > 0 {
				return ""
			}
		}
		return "staging has not begun"
	})
	var failovers errgroup.Group
	failovers.Go(func() error { _, err := c.FailOverNameNode(t.Context()); return err })
	failovers.Go(func() error { _, err := c.FailOverResourceManager(t.Context()); return err })
	require.NoError(t, failovers.Wait())
	s.writeHDFSFile("unblock", "")
	if done := s.waitForSuccess("running"); done.JobID != running.JobID || s.readPartFiles("running") != "a\t0\n" {
		t.Errorf("expected job %s in %s", running.JobID, formatReceipt(done))
	}
	if s.waitForSuccess("staged"); s.readPartFiles("staged") != "a\t0\n" {
		t.Errorf("the output is %q", s.readPartFiles("staged"))
	}

	// By now the first ticket can no longer even be renewed. A new connection needs a new one.
	time.Sleep(time.Until(loggedIn.Add(3 * lifetime)))
	require.NoError(t, c.RestartDaemon(t.Context(), sandbox.Master))
	require.Value(c.FailOverResourceManager(t.Context()))(t)
	s.writeDropFile("late.job.toml", job+"output = 'late'\n")
	s.assertEachRanOnce("running", "staged", "late")
}
