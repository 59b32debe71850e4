package collect

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/watcher"
)

// LocalDir is the path of a Directory that belongs to the user of `jobdrop submit`. It follows
// symbolic links, so the daemon must never use it. Its listings omit hidden names.
type LocalDir string

// Stat returns the status of a link's target, or of the link itself if it has no target.
func (d LocalDir) Stat(name string) (safedir.FileStat, error) {
	localPath := filepath.Join(string(d), name)
	stat, err := safedir.StatPath(localPath)
	if err != nil {
		if _, linkErr := os.Readlink(localPath); linkErr == nil {
			return safedir.FileStat{Mode: syscall.S_IFLNK}, nil
		}
	}
	return stat, convertPathError(err)
}

// ForEachName calls visit with each name in dir that is not hidden.
func (d LocalDir) ForEachName(dir string, visit func(name string) error) error {
	entries, err := os.ReadDir(filepath.Join(string(d), dir))
	for _, entry := range entries {
		if err == nil && !watcher.IsHidden(entry.Name()) {
			err = visit(entry.Name())
		}
	}
	return convertPathError(err)
}

// Walk visits name, if it exists, and all below it unless visit returns fs.SkipDir.
func (d LocalDir) Walk(name string, visit func(safedir.Entry) error) error {
	stat, err := d.Stat(name)
	if err == nil {
		err = visit(safedir.Entry{Path: name, FileStat: stat})
	}
	if err == nil && stat.IsDir() {
		if strings.Count(name, "/") >= safedir.MaxDepth {
			return fault.New(fault.LimitExceeded, "%s is more than %d directories deep", filepath.Join(string(d), name), safedir.MaxDepth).
				WithHint("check for a symbolic link to one of its own parent directories")
		}
		err = d.ForEachName(name, func(child string) error { return d.Walk(path.Join(name, child), visit) })
	}
	if errors.Is(err, fs.SkipDir) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// convertPathError reports a path that cannot exist as a missing one, as safedir does.
func convertPathError(err error) error {
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return fs.ErrNotExist
	}
	return err
}

// LooseFiles lists the files of a loose bundle, relative to its directory.
type LooseFiles struct {
	Named       []safedir.Entry // the files that the descriptor names
	DefaultJar  []safedir.Entry // NAME.jar, if it exists and the descriptor does not set jar
	SiblingJars []safedir.Entry // those that contain a class of the job that the other files lack
}

// ListLooseFiles returns the files that the daemon would select for the loose bundle name if d were
// a drop. A missing file is no error, because the daemon may find it in the drop's libraries.
func (d LocalDir) ListLooseFiles(name string, job *bundle.Job, kind Kind) (files LooseFiles, err error) {
	scanFiles := func(scopes ...journal.Scope) ([]safedir.Entry, error) {
		result, err := ScanScopes(d, resolvePathCase(d, scopes...))
		return result.Files, err
	}
	if files.Named, err = scanFiles(listLooseScopes(job, kind)...); err == nil && job.Jar == nil {
		files.DefaultJar, err = scanFiles(newDefaultJarScope(name))
	}
	missingClasses := slices.Concat(job.Classes, kind.ListOwnClasses())
	for _, entry := range slices.Concat(files.Named, files.DefaultJar) {
		missingClasses = d.listMissingClasses(entry, missingClasses)
	}
	if err != nil || len(missingClasses) == 0 {
		return files, err
	}
	siblings, err := listSiblingJars(d, name)
	files.SiblingJars = slices.DeleteFunc(siblings, func(entry safedir.Entry) bool {
		return len(d.listMissingClasses(entry, missingClasses)) == len(missingClasses)
	})
	return files, err
}

// listMissingClasses returns those of classes that entry does not contain: all, if it is not a valid jar.
func (d LocalDir) listMissingClasses(entry safedir.Entry, classes []string) []string {
	if len(classes) == 0 || !IsJar(entry.Path) || !entry.IsRegular() {
		return classes
	}
	opened, err := jar.Open(entry.Path, filepath.Join(string(d), entry.Path))
	if err != nil {
		return classes
	}
	defer opened.Close()
	return slices.DeleteFunc(slices.Clone(classes), opened.HasClass)
}
