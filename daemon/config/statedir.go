package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// FindExistingStateDir returns state_dir or, if the daemon has yet to create it, its nearest existing ancestor.
func (c *Config) FindExistingStateDir() string {
	for dir := c.StateDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			return dir
		}
	}
}

// CheckStateDirIsLocal refuses a state_dir that another host could open too:
// neither its lock nor SQLite's write-ahead log works across hosts.
func (c *Config) CheckStateDirIsLocal() error {
	dir, err := safedir.Open(c.FindExistingStateDir())
	if err != nil {
		return nil //nolint:nilerr // opening the journal reports it
	}
	defer dir.Close()
	if dir.IsRemote() {
		return fault.New(fault.BadConfig, "%s: state_dir %s is on a file system that is not known to be local, so two hosts could each run a job", c.Path, c.StateDir).
			WithHint("move its contents to a local file system, such as ext4, XFS, Btrfs or ZFS, and set state_dir to that path")
	}
	return nil
}
