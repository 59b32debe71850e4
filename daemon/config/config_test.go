package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const (
	oneCluster    = "[cluster.main]\nconf_dir = \"/etc/hadoop/conf\"\n"
	oneDrop       = "[[drop]]\ndir = \"/srv/jobdrop/etl\"\nuser = \"etl\"\n"
	minimalConfig = oneCluster + oneDrop
)

func loadConfig(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Load(path)
}

func loadValidConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := loadConfig(t, text)
	require.NoError(t, err)
	return c
}

func assertDrops(t *testing.T, c *config.Config, expected ...settings.Drop) {
	t.Helper()
	if diff := cmp.Diff(expected, c.Drops, cmpopts.IgnoreFields(settings.Drop{}, "Conf")); diff != "" {
		t.Error(diff)
	}
}

var defaultDrop = settings.Drop{
	Dir: "/srv/jobdrop/etl", User: "etl", Cluster: settings.Cluster{Name: "main", Settings: connect.Settings{ConfDir: "/etc/hadoop/conf"}},
	Settle: 2 * time.Second, GiveUp: 10 * time.Minute, MaxRunning: 1000, Cache: true,
}

func TestEverySyntaxVariantGivesTheDefaults(t *testing.T) {
	example, err := os.ReadFile("../../config.toml.example")
	require.NoError(t, err)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimalConfig)
	for name, text := range map[string]string{
		"minimal": minimalConfig, "example": string(example), "UTF-16": utf16,
		"BOM and CRLF":     "\uFEFF" + strings.ReplaceAll(minimalConfig, "\n", "\r\n"),
		"upper case":       strings.NewReplacer("dir =", "DIR =", "[[drop]]", "[[Drop]]").Replace(minimalConfig),
		"spaces and slash": strings.ReplaceAll(minimalConfig, `/etl"`, `//etl/ "`),
		"single brackets":  strings.ReplaceAll(minimalConfig, "[[drop]]", "[drop]"),
		"inline":           `drop = [{dir = "/srv/jobdrop/etl", user = "etl"}]` + "\n" + oneCluster,
		"quoted values":    minimalConfig + "cache = \"true\"\nmax_running = \"1000\"\nsettle = 2\n",
	} {
		t.Run(name, func(t *testing.T) {
			c := loadValidConfig(t, text)
			if c.StateDir != "/var/lib/jobdrop" || c.Listen != "" {
				t.Errorf("state_dir %q, listen %q", c.StateDir, c.Listen)
			}
			assertDrops(t, c, defaultDrop)
		})
	}
	t.Run("example with every line uncommented", func(t *testing.T) {
		c := loadValidConfig(t, regexp.MustCompile(`(?m)^# (\S+ = |\[drop)`).ReplaceAllString(string(example), "$1"))
		if drop := c.Drops[0]; c.Listen == "" || drop.Keep != 30*24*time.Hour || drop.Conf.Get("mapreduce.map.memory.mb") != "2048" {
			t.Errorf("%+v", c)
		}
	})
}

func TestSeveralClustersAndDrops(t *testing.T) {
	c := loadValidConfig(t, `
state_dir = "state"
[cluster.old]
fs = "hdfs://nn:8020"
jobtracker = "jt:8021"
java_version = 1.8
streaming_jar = "hdfs:///lib/streaming.jar"
[cluster.new]
conf_dir = "/conf"
principal = "jobdrop@R"
keytab = "/keys/jobdrop"
krb5_conf = "/krb5.conf"
[[drop]]
dir = "/a"
user = "ann"
cluster = "old"
queue = "night"
libraries = "/lib"
settle = 0.5
give_up = "1h30m"
keep = "1d 12h"
require_ready = true
cache = false
max_running = 3
conf = { "mapred.reduce.tasks" = 4 }
[[drop]]
dir = "/ab"
user = "bob"
cluster = "new"
principal = "bob@R"
keytab = "/keys/bob"
`)
	bob := defaultDrop
	bob.Dir, bob.User = "/ab", "bob"
	bob.Cluster = settings.Cluster{Name: "new", Settings: connect.Settings{ConfDir: "/conf", Principal: "bob@R", Keytab: "/keys/bob", Krb5Conf: "/krb5.conf"}}
	assertDrops(t, c, settings.Drop{
		Dir: "/a", User: "ann", Queue: "night", Libraries: []string{"/lib"},
		Cluster: settings.Cluster{
			Name: "old", Settings: connect.Settings{FS: "hdfs://nn:8020", JobTracker: "jt:8021"}, JavaVersion: 8, StreamingJar: "hdfs:///lib/streaming.jar",
		},
		Settle: 500 * time.Millisecond, GiveUp: 90 * time.Minute, Keep: 36 * time.Hour, RequireReady: true, MaxRunning: 3,
	}, bob)
	if expected := filepath.Join(filepath.Dir(c.Path), "state"); c.StateDir != expected {
		t.Errorf("state_dir is %s, expected %s", c.StateDir, expected)
	}
	if actual := c.Drops[0].Conf.Get("mapreduce.job.reduces"); actual != "4" {
		t.Errorf("conf gives %q", actual)
	}
	if drop, _ := c.FindDropContaining("/ab/x.job.zip"); drop.User != "bob" {
		t.Errorf("/ab/x.job.zip is inside %q", drop.Dir)
	}
}

func TestInvalidConfigsAreRejected(t *testing.T) {
	linked := t.TempDir()
	require.NoError(t, os.Symlink(linked, linked+".link"))
	formatDrop := func(dir string) string { return "[[drop]]\nuser = \"x\"\ndir = \"" + dir + "\"\n" }
	for expected, text := range map[string]string{
		`[[drop]] 1: "setle" is not a key here; did you mean settle?`:         minimalConfig + "setle = 1",
		`[cluster.main]: "confdir" is not a key here; did you mean conf_dir?`: "[cluster.main]\nconfdir = \"/c\"\n" + oneDrop,
		`"drops" is not a key here; did you mean drop?`:                       oneCluster + "[[drops]]",
		`"listen" is not a key here; move it to the top`:                      minimalConfig + `listen = ":1"`,
		`"user" is not a key here; move it under a [[drop]]`:                  oneCluster + "user = \"x\"\n" + oneDrop,
		`"colour" is not a key here; the keys are dir, user`:                  minimalConfig + "colour = 1",
		`[[drop]] 2: cache is "2"`:                                            minimalConfig + formatDrop("/b") + "cache = 2",
		`[cluster.main]: java_version is "4"`:                                 oneCluster + "java_version = 1.4\n" + oneDrop,
		"config.toml: drop is not a table":                                    "drop = [1]\n" + oneCluster,
		"[[drop]] 1: conf is not a table":                                     minimalConfig + "conf = 1",
		"user is set twice":                                                   minimalConfig + `USER = "x"`,
		"line 6: ":                                                            minimalConfig + "queue = night",
		"cluster is missing":                                                  oneDrop,
		"cluster has no name":                                                 "[cluster]\nconf_dir = \"/c\"\n" + oneDrop,
		"drop is missing":                                                     oneCluster,
		"conf_dir is not set":                                                 "[cluster.main]\nfs = \"hdfs://nn\"\n" + oneDrop,
		"user is not set":                                                     oneCluster + "[[drop]]\ndir = \"/a\"",
		"dir is not set":                                                      oneCluster + "[[drop]]\nuser = \"a\"",
		`user is "../x"`:                                                      strings.ReplaceAll(minimalConfig, `"etl"`, `"../x"`),
		"cluster is not set, and there are several clusters; give one of b, ma": "[cluster.b]\nconf_dir = \"/c\"\n" + minimalConfig,
		`cluster is "mian"`:                         minimalConfig + `cluster = "mian"`,
		"principal and keytab go together":          minimalConfig + `principal = "a@R"`,
		`cache is "CR"`:                             strings.ReplaceAll(minimalConfig, "\n", "\r") + `cache = "CR"`,
		`keep is "1M"`:                              minimalConfig + `keep = "1M"`,
		`keep is "999999d"`:                         minimalConfig + `keep = "999999d"`,
		`keep is "d"`:                               minimalConfig + `keep = "d"`,
		`settle is "-1"`:                            minimalConfig + "settle = -1",
		"give_up is 1s, and settle is 2s":           minimalConfig + "give_up = 1",
		`max_running is "0"`:                        minimalConfig + "max_running = 0",
		`cache is "maybe"`:                          minimalConfig + `cache = "maybe"`,
		"queue is a list":                           minimalConfig + `queue = ["a"]`,
		"conf: mapper is a key of descriptors only": minimalConfig + `conf = { mapper = "M" }`,
		`listen is "9470"`:                          "listen = 9470\n" + minimalConfig,
		`streaming_jar is "HDFS:///s.jar"`:          oneCluster + "streaming_jar = \"HDFS:///s.jar\"\n" + oneDrop,
		`dir is "~/drop"`:                           oneCluster + formatDrop("~/drop"),
		"/srv/jobdrop/etl is the same directory as the drop /srv/jobdrop/etl": minimalConfig + oneDrop,
		".link is the same directory as the drop":                             oneCluster + formatDrop(linked) + formatDrop(linked+".link"),
		"the drop /srv/jobdrop/etl is inside the drop /srv":                   minimalConfig + formatDrop("/srv"),
		"state_dir /var/lib/jobdrop is inside the drop /var":                  oneCluster + formatDrop("/var"),
		"the drop /var/lib/jobdrop/in is inside state_dir":                    oneCluster + formatDrop("/var/lib/jobdrop/in"),
		"libraries /srv/jobdrop/etl/lib is inside the drop":                   minimalConfig + `libraries = ["/srv/jobdrop/etl/lib"]`,
		"the drop /srv/jobdrop/etl is inside libraries /srv":                  minimalConfig + `libraries = ["/srv"]`,
		"conf_dir /etc/hadoop/conf is inside the drop":                        oneCluster + formatDrop("/etc/hadoop"),
		"keytab /opt/k is inside libraries /opt":                              minimalConfig + "libraries = [\"/opt\"]\nprincipal = \"p\"\nkeytab = \"/opt/k\"",
	} {
		_, err := loadConfig(t, text)
		cause := fault.As(err)
		if cause == nil || cause.Code != fault.BadConfig || cause.Hint == "" || !strings.Contains(cause.Message, "config.toml") || !strings.Contains(err.Error(), expected) {
			t.Errorf("Load returned %v\nexpected a fault with the file, a fix and: %s", err, expected)
		}
	}
}
