package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// siteFiles are in the order in which Hadoop's job client loads them.
var siteFiles = []string{"core-site.xml", "mapred-site.xml", "yarn-site.xml", "hdfs-site.xml"}

// LoadDir reads the site files of a Hadoop configuration directory, with their includes. At least one must exist.
// Every error is a *fault.Error.
func LoadDir(dir string) (*Conf, error) {
	c, files := New(), 0
	for _, name := range siteFiles {
		properties, found, err := loadFile(dir, filepath.Join(dir, name), nil)
		if err != nil {
			return nil, fault.New(fault.BadConfig, "%v", err).WithHint("correct the file, or copy it again from the cluster")
		}
		if found {
			files++
		}
		for _, p := range properties {
			p.Source = cmp.Or(p.Source, name)
			c.Add(p)
		}
	}
	if files == 0 {
		return nil, fault.New(fault.BadConfig, "%s contains none of %s", dir, strings.Join(siteFiles, ", ")).
			WithHint("set conf_dir to the cluster's configuration directory, often /etc/hadoop/conf")
	}
	return c, c.CompileSensitiveKeys()
}

// loadFile reads one trusted file. includeStack lists the files that are including it.
func loadFile(dir, file string, includeStack []string) (properties []Property, found bool, err error) {
	if slices.Contains(includeStack, file) {
		return nil, false, fmt.Errorf("%s includes itself", file)
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	includeStack = append(slices.Clip(includeStack), file)
	properties, err = parseFile(data, func(href string) ([]Property, bool, error) {
		for _, candidate := range listIncludeCandidates(dir, file, href) {
			if properties, found, err := loadFile(dir, candidate, includeStack); found || err != nil {
				return properties, found, err
			}
		}
		return nil, false, nil
	})
	if err != nil {
		return nil, false, fmt.Errorf("%s, %w", file, err)
	}
	return properties, true, nil
}

// listIncludeCandidates lists where Hadoop searches for href: on the classpath, which
// starts with dir, then beside the including file. A remote URL is never fetched.
func listIncludeCandidates(dir, from, href string) []string {
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" && u.Path != "" {
		href = u.Path
	}
	if filepath.IsAbs(href) {
		return []string{filepath.Clean(href)}
	}
	return []string{filepath.Join(dir, href), filepath.Join(filepath.Dir(from), href)}
}
