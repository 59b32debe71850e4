package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// sandboxEntries are the names that a sandbox creates in its directory.
var sandboxEntries = []string{readyFile, "conf", "data", "keytabs", "logs", "hadoop", "examples.jar", "jobdrop.toml"}

// lockDirectory locks dir until the returned file is closed, and removes the files of a previous sandbox.
func lockDirectory(dir string) (*os.File, error) {
	if strings.ContainsAny(dir, " \t\n\"'`\\$%#,:;*?&|<>()") {
		return nil, fmt.Errorf("%q: Hadoop cannot run in a path with spaces or such punctuation", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%s: a sandbox is running there", dir)
	} else if err == nil {
		err = removePreviousSandbox(dir)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func removePreviousSandbox(dir string) error {
	description := filepath.Join(dir, descriptionFile)
	if _, err := os.Stat(description); err != nil {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return fmt.Errorf("%s is neither empty nor an earlier sandbox", dir)
		}
	}
	for _, name := range sandboxEntries {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return writeFile(description, "{}", 0o644)
}
