// Package config reads the daemon's configuration file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Default paths, which the Debian and RPM packages use too.
const (
	DefaultPath     = "/etc/jobdrop/config.toml"
	DefaultStateDir = "/var/lib/jobdrop"
)

type topTable struct {
	StateDir localPath `toml:"state_dir"`
	Listen   string    `toml:"listen"`
	Clusters any       `toml:"cluster"`
	Drops    any       `toml:"drop"`
}

type clusterTable struct {
	ConfDir         localPath   `toml:"conf_dir"`
	FS              string      `toml:"fs"`
	JobTracker      string      `toml:"jobtracker"`
	ResourceManager string      `toml:"resourcemanager"`
	Principal       string      `toml:"principal"`
	Keytab          localPath   `toml:"keytab"`
	Krb5Conf        localPath   `toml:"krb5_conf"`
	StreamingJar    string      `toml:"streaming_jar"`
	JavaVersion     javaVersion `toml:"java_version"`
}

type dropTable struct {
	Dir          localPath     `toml:"dir"`
	User         string        `toml:"user"`
	Libraries    []string      `toml:"libraries"`
	Cluster      string        `toml:"cluster"`
	Queue        string        `toml:"queue"`
	Conf         any           `toml:"conf"`
	Settle       time.Duration `toml:"settle"`
	GiveUp       time.Duration `toml:"give_up"`
	RequireReady bool          `toml:"require_ready"`
	MaxRunning   int           `toml:"max_running"`
	Cache        bool          `toml:"cache"`
	Keep         time.Duration `toml:"keep"`
	Principal    string        `toml:"principal"`
	Keytab       localPath     `toml:"keytab"`
}

// Config is a configuration file with its defaults filled in and its paths absolute.
type Config struct {
	Path     string
	StateDir string
	Listen   string // "" for no status page
	Drops    []settings.Drop
}

// Load reads a configuration file, and none of the files that it names. Every
// error is a fault.BadConfig.
func Load(path string) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fault.New(fault.BadConfig, "%v", err)
	}
	values, err := readTOMLFile(path)
	if err != nil {
		return nil, err
	}
	d := &decoder{path: path}
	top := decodeTable(d, "", values, topTable{StateDir: DefaultStateDir})
	if _, port, err := net.SplitHostPort(top.Listen); top.Listen != "" && (err != nil || port == "" || strings.Trim(port, "0123456789") != "") {
		d.setError("listen", `give an address and a port, as in "127.0.0.1:9470"`, "is %q", top.Listen)
	}
	c := &Config{Path: path, StateDir: string(top.StateDir), Listen: top.Listen}
	if c.Drops = d.decodeDrops(top.Drops, d.decodeClusters(top.Clusters)); d.err != nil {
		return nil, d.err
	}
	if err := c.checkOverlaps(); err != nil {
		return nil, err
	}
	return c, nil
}

func readTOMLFile(path string) (map[string]any, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.BadConfig, "%s is not there", path).WithHint("copy config.toml.example to it, or name another file with -c")
	}
	if err != nil {
		return nil, fault.New(fault.BadConfig, "%v", err)
	}
	values, err := bundle.DecodeTOML(bundle.DecodeText(data))
	if err != nil {
		syntax, _ := errors.AsType[toml.ParseError](err)
		return nil, fault.New(fault.BadConfig, "%s, line %d: %s", path, syntax.Position.Line, cmp.Or(syntax.Message, err.Error())).
			WithHint(`write TOML in UTF-8, with text in straight quotes, as in user = "etl"`)
	}
	return values, nil
}

func (d *decoder) decodeClusters(value any) map[string]settings.Cluster {
	const hint = "start each cluster with a line such as [cluster.main]"
	tables, _ := value.(map[string]any)
	if len(tables) == 0 {
		d.setError("cluster", hint, "is missing, or has no name")
	}
	clusters := map[string]settings.Cluster{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		values, isTable := tables[name].(map[string]any)
		if !isTable || name == "" {
			d.setError("cluster", hint, "has no name")
		}
		t := decodeTable(d, ", [cluster."+name+"]", values, clusterTable{})
		d.checkLogin(t.Principal, t.Keytab)
		if !strings.HasPrefix(t.StreamingJar, "hdfs:") {
			t.StreamingJar = d.resolvePath("streaming_jar", t.StreamingJar)
		}
		if t.ConfDir == "" && (t.FS == "" || t.JobTracker+t.ResourceManager == "") {
			d.setError("conf_dir", "set it, or else fs and one of jobtracker and resourcemanager", "is not set")
		}
		clusters[name] = settings.Cluster{Name: name, StreamingJar: t.StreamingJar, JavaVersion: int(t.JavaVersion), Settings: connect.Settings{
			ConfDir: string(t.ConfDir), FS: t.FS, JobTracker: t.JobTracker, ResourceManager: t.ResourceManager,
			Principal: t.Principal, Keytab: string(t.Keytab), Krb5Conf: string(t.Krb5Conf),
		}}
		d.tableLabel = ""
	}
	return clusters
}

func (d *decoder) checkLogin(principal string, keytab localPath) {
	if (principal == "") != (keytab == "") {
		d.setError("principal", "set both or neither", "and keytab go together")
	}
}

func (d *decoder) decodeDrops(value any, clusters map[string]settings.Cluster) (drops []settings.Drop) {
	const hint = "start each drop with the line [[drop]], and give it dir and user"
	defaults := dropTable{Settle: settings.DefaultSettle, GiveUp: settings.DefaultGiveUp, MaxRunning: settings.DefaultMaxRunning, Cache: true}
	for index, item := range convertToList(value) {
		values, isTable := item.(map[string]any)
		if !isTable {
			d.setError("drop", hint, "is not a table")
		}
		drops = append(drops, d.buildDrop(decodeTable(d, fmt.Sprintf(", [[drop]] %d", index+1), values, defaults), clusters))
		d.tableLabel = ""
	}
	if len(drops) == 0 {
		d.setError("drop", hint, "is missing")
	}
	return drops
}

func (d *decoder) buildDrop(t dropTable, clusters map[string]settings.Cluster) settings.Drop {
	drop := settings.Drop{
		Dir: string(t.Dir), User: t.User, Cluster: d.selectCluster(t.Cluster, clusters), Queue: t.Queue, Libraries: t.Libraries,
		Settle: t.Settle, GiveUp: t.GiveUp, RequireReady: t.RequireReady, MaxRunning: t.MaxRunning, Cache: t.Cache, Keep: t.Keep,
	}
	if d.checkLogin(t.Principal, t.Keytab); t.Keytab != "" {
		drop.Cluster.Principal, drop.Cluster.Keytab = t.Principal, string(t.Keytab)
	}
	properties, isTable := t.Conf.(map[string]any)
	if !isTable && t.Conf != nil {
		d.setError("conf", `write it as in conf = { "mapred.reduce.tasks" = 4 }`, "is not a table")
	}
	var err error
	if drop.Conf, err = bundle.ParseDropConf(properties); err != nil {
		d.setError("conf:", fault.As(err).Hint, "%s", fault.As(err).Message)
	}
	switch {
	case drop.Dir == "":
		d.setError("dir", `name the directory to watch, as in dir = "/srv/jobdrop/etl"`, "is not set")
	case drop.User == "":
		d.setError("user", `name the Hadoop user of this drop's jobs, as in user = "etl"`, "is not set")
	case strings.ContainsFunc(drop.User, unicode.IsSpace) || strings.ContainsAny(drop.User, `/\:,`) || strings.Trim(drop.User, ".") == "":
		d.setError("user", `give Hadoop's short name for the user, as in "etl"`, "is %q", drop.User)
	case drop.GiveUp <= drop.Settle:
		d.setError("give_up", "make it longer than settle", "is %s, and settle is %s", drop.GiveUp, drop.Settle)
	case drop.Keep != 0 && drop.Keep < time.Second:
		d.setError("keep", `give senders time to read their receipts, as in "30d"`, "is %s", drop.Keep)
	}
	return drop
}

func (d *decoder) selectCluster(name string, clusters map[string]settings.Cluster) settings.Cluster {
	names := slices.Sorted(maps.Keys(clusters))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	cluster, exists := clusters[name]
	if hint := "give one of " + strings.Join(names, ", "); name == "" {
		d.setError("cluster", hint, "is not set, and there are several clusters")
	} else if !exists {
		d.setError("cluster", hint, "is %q, which is no [cluster] of this file", name)
	}
	return cluster
}
