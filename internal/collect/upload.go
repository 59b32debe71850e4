// Package collect turns a descriptor and its directory into the files of a bundle,
// for the daemon, `jobdrop check` and `jobdrop submit`.
package collect

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
)

// Limits of one bundle.
const (
	MaxBundleFiles = 20_000
	MaxBundleBytes = 8 << 30 // unpacked
)

const largeFileHint = "put large files in HDFS and name them there"

// MinFileAge is how long a file must be unchanged before its status identifies its content.
const MinFileAge = 20 * time.Millisecond

// Kind is the part of collection that depends on the kind of a job.
type Kind interface {
	// ListCommandPaths returns the paths in the bundle that the job may use although no key names them.
	ListCommandPaths() []string
	// ListOwnClasses returns the user's classes that the job runs, its main class or mapper first.
	ListOwnClasses() []string
	// CollectFiles selects the job's files. Its first call must be collector.CollectJobFiles.
	CollectFiles(ctx context.Context, collector *Collector) error
}

// Options holds the settings of the drop that collection depends on.
type Options struct {
	bundle.ResolveOptions
	Copies       *store.Store
	Libraries    []string // the operator's files and directories
	RequireReady bool
}

// Upload is one bundle in a directory: a loose descriptor, a directory or an archive.
type Upload struct {
	Options
	EntryFile safedir.Entry
	// SiblingScopes holds the sibling jars that an earlier Read selected. Set it before Open.
	SiblingScopes []journal.Scope

	// Set by Open:
	Scopes []journal.Scope
	ScanResult
	// Set by Open or, for an archive, by Read:
	Job *bundle.Job
	// Set by Read:
	EntryDigest string
	Contents    journal.Contents

	dir            *safedir.Dir
	selectKind     func(*bundle.Job) Kind
	descriptor     *file
	mayBeTruncated bool
	collector      *Collector
}

// NewUpload returns the bundle options.Name, whose descriptor or archive is entryFile in dir. It does no I/O.
func NewUpload[K Kind](dir *safedir.Dir, entryFile safedir.Entry, selectKind func(*bundle.Job) K, options Options) *Upload {
	return &Upload{Options: options, EntryFile: entryFile, dir: dir, selectKind: func(job *bundle.Job) Kind { return selectKind(job) }}
}

// GetDescriptorFile returns the descriptor's name and digest, or nil if it has not been copied.
func (u *Upload) GetDescriptorFile() *bundle.File {
	if u.descriptor == nil || u.descriptor.digest == "" {
		return nil
	}
	return &bundle.File{Name: u.descriptor.name, SHA256: u.descriptor.digest}
}

// MayGainFiles reports whether Read selected files of the drop directory by a pattern or a search,
// so that a file that arrives later could belong to the bundle too.
func (u *Upload) MayGainFiles() bool {
	return u.collector != nil && u.collector.hasSearched && !u.IsArchive()
}

// IsArchive reports whether the bundle is a zip or tar.gz file.
func (u *Upload) IsArchive() bool { return IsArchivePath(u.EntryFile.Path) }

// IsDirectory reports whether the bundle is a directory with a descriptor in it.
func (u *Upload) IsDirectory() bool { return path.Dir(u.EntryFile.Path) != "." }

// Open parses the descriptor and lists the files that belong to the bundle. It reads no other file, and does nothing
// for an archive.
func (u *Upload) Open(ctx context.Context) (err error) {
	if u.IsArchive() {
		return nil
	}
	if u.IsDirectory() {
		u.Scopes = []journal.Scope{{Path: u.Name}}
	}
	u.descriptor = newDropFile(u.dir, u.EntryFile, path.Base(u.EntryFile.Path))
	// Only the descriptor is read before it is known to have no writer.
	u.descriptor.source.IsRecentlyModified = time.Since(time.Unix(0, u.EntryFile.Ctime)) < MinFileAge
	parseErr := u.parseDescriptor(ctx, u.EntryFile.Size)
	if parseErr == nil && !u.IsDirectory() {
		named := listLooseScopes(u.Job, u.selectKind(u.Job))
		if u.Job.Jar == nil {
			named = append(named, newDefaultJarScope(u.Name))
		}
		u.Scopes = resolvePathCase(u.dir, named...)
		if len(u.SiblingScopes) > 0 {
			isNamed := compileScopes(u.Scopes)
			u.SiblingScopes = slices.DeleteFunc(u.SiblingScopes, func(sibling journal.Scope) bool { return isNamed(sibling.Path) })
		}
		u.Scopes = append(u.Scopes, u.SiblingScopes...)
	}
	u.ScanResult, err = ScanScopes(u.dir, u.Scopes)
	if parseErr != nil {
		return parseErr
	}
	return err
}

func newDefaultJarScope(bundleName string) journal.Scope {
	return journal.Scope{Path: bundleName + ".jar"}
}

func (u *Upload) parseDescriptor(ctx context.Context, size int64) error {
	if err := bundle.CheckDescriptorSize(u.descriptor.name, size); err != nil {
		return err
	}
	if err := u.descriptor.copyToStore(ctx, u.Copies); err != nil {
		return err
	}
	if size == 0 {
		return fault.New(fault.MissingFile, "%s is empty", u.descriptor.name).WithHint("upload it again")
	}
	text, err := os.ReadFile(u.Copies.GetPath(u.descriptor.digest))
	if err != nil {
		return err
	}
	u.mayBeTruncated = mayBeTruncated(u.descriptor.name, text)
	u.Job, err = u.ResolveJobAt(u.LogicalTime)
	return err
}

// ResolveJobAt resolves the descriptor again, with the date variables of logicalTime.
func (u *Upload) ResolveJobAt(logicalTime time.Time) (*bundle.Job, error) {
	options := u.ResolveOptions
	options.LogicalTime = logicalTime
	return ResolveJob(u.Copies, journal.Item{Name: u.descriptor.name, SHA256: u.descriptor.digest}, options)
}

// ResolveJob parses and resolves the descriptor that copies holds.
func ResolveJob(copies *store.Store, descriptor journal.Item, options bundle.ResolveOptions) (*bundle.Job, error) {
	text, err := os.ReadFile(copies.GetPath(descriptor.SHA256))
	if err != nil {
		return nil, err
	}
	parsed, err := bundle.ParseDescriptor(descriptor.Name, text)
	if err != nil {
		return nil, err
	}
	return parsed.Resolve(options)
}

// Read copies and verifies every file that the job needs. Call Open first.
func (u *Upload) Read(ctx context.Context) (err error) {
	c := &Collector{name: u.Name, copies: u.Copies}
	c.listLibraries = sync.OnceValues(func() (fileList, error) { return listLibraries(u.Libraries) })
	switch {
	case u.IsArchive():
		files, err := u.unpackArchive(ctx)
		if err != nil {
			return err
		}
		c.setArchiveFiles(files)
	case u.IsDirectory():
		c.bundleFiles = u.newFileList(u.Files, u.Name+"/")
	default:
		c.bundleFiles = u.newFileList(u.Files, "").filterByName(func(name string) bool { return !slices.Contains(u.SiblingScopes, newSiblingScope(name)) })
		c.listSiblings = sync.OnceValues(func() (fileList, error) {
			entries, err := listSiblingJars(u.dir, u.Name)
			siblings := u.newFileList(entries, "")
			for _, f := range siblings {
				f.isSibling = true
			}
			return siblings, err
		})
	}
	if !u.IsArchive() {
		u.EntryDigest = u.descriptor.digest
	}
	c.job, c.kind, u.collector = u.Job, u.selectKind(u.Job), c
	u.Contents, err = c.collectContents(ctx)
	u.Contents.Descriptor = journal.Item{Name: u.descriptor.name, SHA256: u.descriptor.digest}
	return err
}

func (u *Upload) newFileList(entries []safedir.Entry, prefix string) fileList {
	files := make(fileList, len(entries))
	for i, entry := range entries {
		files[i] = newDropFile(u.dir, entry, strings.TrimPrefix(entry.Path, prefix))
	}
	return files
}

// DataFile is a file of the drop directory that has no checksum, so that only a marker proves it complete.
type DataFile struct {
	safedir.Entry
	SHA256 string
}

// ListDataFiles returns the scripts and data files that Read selected in the drop directory.
func (u *Upload) ListDataFiles() (files []DataFile) {
	for _, f := range u.collector.unverifiedFiles {
		if f.isInDrop() {
			files = append(files, DataFile{safedir.Entry{Path: f.dropPath, FileStat: f.source.Stat}, f.digest})
		}
	}
	return files
}

// ListFileVersions returns each file of the drop directory that was scanned or read, with its digest if it was read.
func (u *Upload) ListFileVersions() map[string]journal.FileVersion {
	all := map[string]journal.FileVersion{}
	for _, entry := range u.Files {
		all[entry.Path] = journal.FileVersion{FileStat: entry.FileStat}
	}
	if u.collector != nil {
		for _, f := range slices.Concat(u.collector.bundleFiles, u.collector.listClasspath()) {
			if f.dropPath != "" {
				all[f.dropPath] = journal.FileVersion{FileStat: f.source.Stat, SHA256: f.digest}
			}
		}
	}
	return all
}
