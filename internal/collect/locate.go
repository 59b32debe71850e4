package collect

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// ReadPath opens and reads the bundle at entryPath, which is its descriptor, its directory or its
// archive. It sets options.Name. The directory of the result is closed.
func ReadPath[K Kind](ctx context.Context, entryPath string, selectKind func(*bundle.Job) K, options Options) (*Upload, error) {
	u := NewUpload(nil, safedir.Entry{}, selectKind, options)
	if err := u.locateEntryFile(entryPath); err != nil {
		return nil, err
	}
	defer u.dir.Close()
	if err := u.Open(ctx); err != nil {
		return nil, err
	}
	return u, u.Read(ctx)
}

// locateEntryFile sets u.dir, u.Name and u.EntryFile from the path of a descriptor, a directory or an archive.
func (u *Upload) locateEntryFile(entryPath string) (err error) {
	if entryPath, err = filepath.Abs(entryPath); err != nil {
		return err
	}
	if entryPath, err = filepath.EvalSymlinks(entryPath); err != nil {
		return err
	}
	dir, candidates := filepath.Dir(entryPath), []string{filepath.Base(entryPath)}
	if entries, err := os.ReadDir(entryPath); err == nil {
		candidates = nil
		for _, entry := range entries {
			candidates = append(candidates, filepath.Join(filepath.Base(entryPath), entry.Name()))
		}
	} else if _, loose := ParseControlFile(candidates[0]); !loose {
		dir, candidates = filepath.Dir(dir), []string{filepath.Join(filepath.Base(dir), candidates[0])}
	}
	candidates = slices.DeleteFunc(candidates, func(file string) bool {
		_, ok := ParseControlFile(file)
		return !ok || !HasSuffix(file, entrySuffixes...)
	})
	if len(candidates) == 0 {
		return fault.New(fault.MisnamedBundle, "%s is not a bundle", entryPath).WithHint("name a NAME.job.toml, a directory with job.toml, or a NAME.job.zip")
	} else if len(candidates) > 1 {
		return fault.New(fault.AmbiguousBundle, "there are both %s and %s", candidates[0], candidates[1]).WithHint("delete one of them")
	}
	u.Name, _ = ParseControlFile(candidates[0])
	u.EntryFile.Path = candidates[0]
	if u.EntryFile.FileStat, err = safedir.StatPath(filepath.Join(dir, candidates[0])); err == nil {
		u.dir, err = safedir.Open(dir)
	}
	return err
}
