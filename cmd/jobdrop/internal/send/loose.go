package send

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// addLooseBundle adds the descriptor at source as packedName, and the files beside it that the
// daemon would select for the loose bundle sourceName.
func (b *LocalBundle) addLooseBundle(source, packedName, sourceName string, drop settings.Drop) error {
	job, err := readJob(source, bundle.ResolveOptions{Name: b.Name, LogicalTime: time.Now(), User: drop.User, Site: conf.New(), DropConf: drop.Conf})
	if err != nil {
		return err
	}
	dir := filepath.Dir(source)
	files, err := collect.LocalDir(dir).ListLooseFiles(sourceName, job, jobkind.Select(job))
	addEntries := func(entries []safedir.Entry, getPackedName func(path string) string) {
		for _, entry := range entries {
			if err == nil {
				err = b.addFile(getPackedName(entry.Path), filepath.Join(dir, entry.Path))
			}
		}
	}
	addEntries(files.Named, func(path string) string { return path })
	addEntries(files.DefaultJar, func(string) string { return b.Name + ".jar" })
	addEntries(files.SiblingJars, func(path string) string { return collect.SiblingPrefix + path })
	if b.isLoose = true; err != nil {
		return wrapReadError(err)
	}
	return b.addFile(packedName, source)
}

func readJob(source string, options bundle.ResolveOptions) (*bundle.Job, error) {
	var text []byte
	err := useFile(source, func(file *os.File) (err error) {
		text, err = io.ReadAll(io.LimitReader(file, bundle.MaxDescriptorBytes+1)) // enough for ParseDescriptor to refuse it
		return err
	})
	if err != nil {
		return nil, wrapReadError(err)
	}
	descriptor, err := bundle.ParseDescriptor(filepath.Base(source), text)
	if err != nil {
		return nil, err
	}
	return descriptor.Resolve(options)
}
