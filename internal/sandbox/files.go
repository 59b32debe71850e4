package sandbox

import (
	"embed"
	"encoding/xml"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "templates/*"))

type properties map[string]string

func (p properties) add(more properties) { maps.Copy(p, more) }

func (c *Cluster) writeFiles() error {
	o := c.owner
	o.site.add(o.options.Site)
	examples, err := os.ReadFile(o.dist.findToolJar(examplesJar))
	err = errors.Join(err,
		os.MkdirAll(c.joinPath("logs"), 0o755),
		os.MkdirAll(c.joinPath("data", "tmp"), 0o755),
		// HDFS 2 and 3 require these webapp directories, which their jars lack.
		os.MkdirAll(c.joinPath("data", "web", "webapps", "hdfs"), 0o755),
		os.MkdirAll(c.joinPath("data", "web", "webapps", "datanode"), 0o755),
		writeFile(c.ExamplesJar, string(examples), 0o644),
		renderTemplate(c.joinPath("hadoop"), "hadoop.sh", c, 0o755),
		c.writeConfDir(c.ConfDir, o.site),
		c.writeClusterTable(),
		c.writeContainerJava(),
	)
	for _, d := range o.daemons {
		if d.overrides != nil {
			site := maps.Clone(o.site)
			site.add(d.overrides)
			err = errors.Join(err, c.writeConfDir(c.getConfDir(d), site))
		}
	}
	return err
}

func (c *Cluster) writeClusterTable() error {
	table := map[string]any{"conf_dir": c.ConfDir, "streaming_jar": c.StreamingJar, "java_version": c.JavaVersion}
	if c.Kind == SecureYARN {
		table["principal"], table["keytab"], table["krb5_conf"] = c.GetPrincipal(ProxyService), c.GetKeytabPath(ProxyService), c.Krb5Conf
	}
	text, err := toml.Marshal(table)
	if err != nil {
		return err
	}
	return writeFile(c.joinPath("jobdrop.toml"), "[cluster.main]\n"+string(text), 0o644)
}

func (c *Cluster) writeConfDir(dir string, site properties) error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	type configuration struct {
		Properties []property `xml:"property"`
	}
	files := map[string][]property{}
	for _, key := range slices.Sorted(maps.Keys(site)) {
		name := getSiteFile(key)
		files[name] = append(files[name], property{key, site[key]})
	}
	for name, list := range files {
		text, err := xml.MarshalIndent(configuration{list}, "", "  ")
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, name), xml.Header+string(text)+"\n", 0o644); err != nil {
			return err
		}
	}
	return renderTemplate(filepath.Join(dir, "log4j.properties"), "log4j.properties", c, 0o644)
}

// getSiteFile returns the name of the site file that conventionally holds property key.
func getSiteFile(key string) string {
	switch {
	case strings.HasPrefix(key, "dfs."):
		return "hdfs-site.xml"
	case strings.HasPrefix(key, "mapred"), strings.HasPrefix(key, "yarn.app.mapreduce."), strings.HasPrefix(key, "io.sort."):
		return "mapred-site.xml"
	case strings.HasPrefix(key, "yarn.scheduler.capacity."):
		return "capacity-scheduler.xml"
	case strings.HasPrefix(key, "yarn."):
		return "yarn-site.xml"
	}
	return "core-site.xml"
}

func renderTemplate(path, name string, data any, mode os.FileMode) error {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		return err
	}
	return writeFile(path, text.String(), mode)
}

func writeFile(path, text string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), mode)
}
