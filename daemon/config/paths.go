package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// configPath is a local path and the key that names it.
type configPath struct{ key, path, resolved string }

func newConfigPath(key, path string) configPath { return configPath{key, path, resolveLinks(path)} }

// resolveLinks follows the symbolic links in the part of path that exists.
func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLinks(parent), filepath.Base(path))
	}
	return path
}

func (p configPath) contains(other configPath) bool {
	return strings.HasPrefix(other.resolved+"/", strings.TrimSuffix(p.resolved, "/")+"/")
}

// checkOverlaps refuses paths that would expose the daemon's trusted files: uploaders can write everything in a drop,
// and can make a job read everything in libraries.
func (c *Config) checkOverlaps() error {
	state := newConfigPath("state_dir", c.StateDir)
	var drops, libraries, trusted []configPath
	secrets := []configPath{state}
	for _, drop := range c.Drops {
		drops = append(drops, newConfigPath("the drop", drop.Dir))
		for _, dir := range drop.Libraries {
			libraries = append(libraries, newConfigPath("libraries", dir))
		}
		cluster := drop.Cluster
		secrets = appendIfLocal(secrets, "keytab", cluster.Keytab)
		trusted = appendIfLocal(trusted, "conf_dir", cluster.ConfDir)
		trusted = appendIfLocal(trusted, "krb5_conf", cluster.Krb5Conf)
		trusted = appendIfLocal(trusted, "streaming_jar", cluster.StreamingJar)
	}
	trusted = appendIfLocal(trusted, "the configuration", c.Path)

	for index, drop := range drops {
		for _, err := range []error{
			c.checkContainsNone(drop, drops[:index], drops[index+1:], secrets, libraries, trusted),
			c.checkContainsNone(state, drops[index:index+1]),
		} {
			if err != nil {
				return err
			}
		}
	}
	for _, dir := range libraries {
		if err := c.checkContainsNone(dir, drops, secrets); err != nil {
			return err
		}
	}
	return nil
}

func appendIfLocal(paths []configPath, key, path string) []configPath {
	if !filepath.IsAbs(path) {
		return paths
	}
	return append(paths, newConfigPath(key, path))
}

func (c *Config) checkContainsNone(outer configPath, groups ...[]configPath) error {
	for _, group := range groups {
		for _, inner := range group {
			if !outer.contains(inner) {
				continue
			}
			relation := "is inside"
			if inner.resolved == outer.resolved {
				relation = "is the same directory as"
			}
			return fault.New(fault.BadConfig, "%s: %s %s %s %s %s", c.Path, inner.key, inner.path, relation, outer.key, outer.path).
				WithHint("give each a separate directory, with neither inside the other")
		}
	}
	return nil
}

// FindDropContaining returns the drop whose directory is path or contains it.
func (c *Config) FindDropContaining(path string) (settings.Drop, bool) {
	if path, err := filepath.Abs(path); err == nil {
		for _, drop := range c.Drops {
			if newConfigPath("", drop.Dir).contains(newConfigPath("", path)) {
				return drop, true
			}
		}
	}
	return settings.Drop{}, false
}

// Verify reads the files that the daemon needs in order to start. It opens no network connection.
func (c *Config) Verify() error {
	if err := c.CheckStateDirIsLocal(); err != nil {
		return err
	}
	for _, drop := range c.Drops {
		if _, err := drop.Cluster.LoadSite(); err != nil {
			return fault.New(fault.BadConfig, "%s, [cluster.%s]: %v", c.Path, drop.Cluster.Name, err)
		}
		// A drop directory that is missing is served when it appears.
		if info, err := os.Stat(drop.Dir); err == nil && !info.IsDir() {
			return fault.New(fault.BadConfig, "%s: the drop %s is a file", c.Path, drop.Dir).WithHint("set dir to a directory")
		}
	}
	return nil
}
