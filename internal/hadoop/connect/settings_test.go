package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/yarn"
	"github.com/jobdrop/jobdrop/internal/require"
)

// writeConfDir writes a site file of name=value pairs.
func writeConfDir(t *testing.T, pairs ...string) string {
	site := conf.New()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		site.Set(name, value)
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), site.EncodeXML(conf.Hadoop2Names), 0o600))
	return dir
}

func TestSiteResolvesAddresses(t *testing.T) {
	const fs = "fs.default.name=hdfs://nn:9000/"
	pair := writeConfDir(t, fs, rmHAKey+"=true", "yarn.resourcemanager.ha.rm-ids=a,b", "yarn.resourcemanager.hostname.a=one", "yarn.resourcemanager.hostname.b=two")
	for _, c := range []struct {
		settings Settings
		expected string
	}{
		{Settings{FS: "nn:9000", JobTracker: "jt:9001"}, "hdfs://nn:9000 JobTracker jt:9001"},
		{Settings{FS: "HDFS://nn", ResourceManager: "rm"}, "hdfs://nn YARN rm:8032"},
		{Settings{ConfDir: writeConfDir(t, fs, "mapred.job.tracker=hdfs://jt:9001/")}, "hdfs://nn:9000 JobTracker jt:9001"},
		{Settings{ConfDir: writeConfDir(t, fs, "mapred.job.tracker=jt:9001", frameworkKey+"=yarn")}, "hdfs://nn:9000 YARN localhost:8032"},
		{Settings{ConfDir: writeConfDir(t, fs, "yarn.resourcemanager.hostname=rm")}, "hdfs://nn:9000 YARN rm:8032"},
		{Settings{ConfDir: pair, ResourceManager: "two"}, "hdfs://nn:9000 YARN one:8032 two:8032"},
		{Settings{ConfDir: pair, FS: "hdfs://lake", ResourceManager: "three:1"}, "hdfs://lake YARN three:1"},
	} {
		site, err := c.settings.LoadSite()
		if err != nil {
			t.Errorf("%+v: %v", c.settings, err)
			continue
		}
		actual := site.Get(fsKey) + " JobTracker " + site.Get(jobTrackerKey)
		if addresses, _ := yarn.ListAddresses(site); isYARN(site) {
			actual = site.Get(fsKey) + " YARN " + strings.Join(addresses, " ")
		}
		if actual != c.expected {
			t.Errorf("%+v: %s, expected %s", c.settings, actual, c.expected)
		}
	}
}

func TestSiteRejectsInvalidSettings(t *testing.T) {
	const fs, kerberos = "hdfs://nn", "hadoop.security.authentication=Kerberos"
	secure := writeConfDir(t, kerberos)
	for _, c := range []struct {
		settings     Settings
		code         fault.Code
		expectedText string
	}{
		{Settings{}, fault.BadConfig, "conf_dir"},
		{Settings{ConfDir: writeConfDir(t, "mapred.job.tracker=local")}, fault.BadConfig, "neither"},
		{Settings{ResourceManager: "rm"}, fault.BadConfig, "no file system"},
		{Settings{FS: fs, JobTracker: "jt:1", ResourceManager: "rm"}, fault.BadConfig, "both"},
		{Settings{FS: fs, JobTracker: "jt"}, fault.BadConfig, "port"},
		{Settings{FS: fs, ResourceManager: "http://rm:8088"}, fault.BadConfig, "web page"},
		{Settings{FS: "file:///", ResourceManager: "rm"}, fault.BadConfig, "NameNode"},
		{Settings{FS: "viewfs://all", ResourceManager: "rm"}, fault.Unsupported, "viewfs is not"},
		{Settings{FS: "s3a://bucket", ResourceManager: "rm"}, fault.Unsupported, "s3a is not"},
		{Settings{FS: fs, ConfDir: writeConfDir(t, rmHAKey+"=true")}, fault.BadConfig, "rm-ids"},
		{Settings{FS: fs, ConfDir: writeConfDir(t, rmHAKey+"=true", "yarn.resourcemanager.ha.rm-ids=a")}, fault.BadConfig, "hostname.a"},
		{Settings{FS: fs, JobTracker: "jt:1", ConfDir: secure}, fault.Unsupported, "Kerberos on Hadoop 1"},
		{Settings{FS: fs, ResourceManager: "rm", ConfDir: secure}, fault.BadConfig, "no keytab"},
		{Settings{FS: fs, ResourceManager: "rm", ConfDir: secure, Keytab: "k"}, fault.BadConfig, "set both"},
		{Settings{FS: fs, ResourceManager: "rm", ConfDir: secure, Keytab: "k", Principal: "p"}, fault.BadConfig, "resourcemanager.principal"},
		{Settings{FS: fs, ResourceManager: "rm", Keytab: "k", Principal: "p"}, fault.BadConfig, "conf_dir"},
	} {
		_, err := c.settings.LoadSite()
		if faultErr := fault.As(err); faultErr == nil || faultErr.Code != c.code || !strings.Contains(err.Error(), c.expectedText) {
			t.Errorf("%+v: %v; expected %s about %q", c.settings, err, c.code, c.expectedText)
		}
	}
}
