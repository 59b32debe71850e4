// Package stage writes the files of a plan to HDFS, and deletes them again.
package stage

import (
	"bytes"
	"context"
	"io"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/libcache"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// Job is what a job kind adds to a plan so that it can be submitted.
type Job struct {
	Conf     *conf.Conf
	Splits   split.Files
	MapCount int
	// Launcher is set if the job runs jobdrop's launcher, which gets the user's jar as a file.
	Launcher *launcher.Job
	// IsDriver is set if the job's task submits other jobs.
	IsDriver bool
}

// Stager writes the files of one attempt. Its methods write files concurrently.
type Stager struct {
	Conn     *cluster.Connection
	Copies   *store.Store
	Plan     *plan.Plan
	UseCache bool // for libraries

	createdDirs sync.Map // a path to the function that creates it once
}

// getReplication returns the replication of the files that every task reads.
func getReplication(properties *conf.Conf) int {
	const defaultReplication = 10
	replication, err := properties.Int("mapreduce.client.submit.file.replication", defaultReplication)
	if err != nil || replication < 1 {
		return defaultReplication
	}
	return int(min(replication, 512))
}

// NewLibrary describes a private copy for the library cache.
func NewLibrary(digest string, content *io.SectionReader, properties *conf.Conf) libcache.Library {
	return libcache.Library{SHA256: digest, Content: content, Replication: getReplication(properties)}
}

func (s *Stager) writeBytes(ctx context.Context, target string, content []byte, options hadoop.CreateOptions) (hadoop.FileInfo, error) {
	return s.Conn.FS.Create(ctx, target, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), options)
}

func (s *Stager) uploadCopy(ctx context.Context, digest, target string, replication int) (info hadoop.FileInfo, err error) {
	err = s.Copies.Read(digest, func(content *io.SectionReader) error {
		info, err = s.Conn.FS.Create(ctx, target, content, hadoop.CreateOptions{Perm: 0o644, Replication: replication})
		return err
	})
	return info, err
}

// uploadCopyWithParent is uploadCopy for a target whose directory may not exist.
func (s *Stager) uploadCopyWithParent(ctx context.Context, digest, target string, replication int) (hadoop.FileInfo, error) {
	dir := path.Dir(target)
	createDir, _ := s.createdDirs.LoadOrStore(dir, sync.OnceValue(func() error { return s.Conn.FS.Mkdirs(ctx, dir, 0o700) }))
	if err := createDir.(func() error)(); err != nil {
		return hadoop.FileInfo{}, err
	}
	return s.uploadCopy(ctx, digest, target, replication)
}

// UploadData writes the bundle's ./ inputs to the work directory.
func (s *Stager) UploadData(ctx context.Context, data plan.Data) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(plan.MaxConcurrentFiles)
	for _, dir := range data.EmptyDirs {
		group.Go(func() error { return s.Conn.FS.Mkdirs(ctx, dir, 0o700) })
	}
	for target, digest := range data.Digests {
		group.Go(func() error {
			_, err := s.uploadCopyWithParent(ctx, digest, target, 0)
			return err
		})
	}
	return group.Wait()
}

// WriteLauncherFiles writes the launcher's instructions to the work directory, which must exist.
func (s *Stager) WriteLauncherFiles(ctx context.Context, job *launcher.Job) error {
	group, ctx := errgroup.WithContext(ctx)
	for name, content := range job.Files {
		group.Go(func() error {
			_, err := s.writeBytes(ctx, path.Join(s.Plan.GetWorkDir(), name), content, hadoop.CreateOptions{Perm: 0o600})
			return err
		})
	}
	for _, name := range job.Dirs {
		group.Go(func() error { return s.Conn.FS.Mkdirs(ctx, path.Join(s.Plan.GetWorkDir(), name), 0o700) })
	}
	return group.Wait()
}

// WriteJob creates and fills the directory of ref. It returns the job to submit, and whether each library was cached.
func (s *Stager) WriteJob(ctx context.Context, ref hadoop.JobRef, spec Job, files plan.Files) (*hadoop.Job, []bundle.Library, error) {
	if err := s.Conn.FS.Mkdirs(ctx, GetOwnerMarkPath(ref), 0o700); err != nil {
		return nil, nil, err
	}
	job, replication := &hadoop.Job{JobRef: ref, Conf: spec.Conf, Maps: spec.MapCount, Driver: spec.IsDriver}, getReplication(spec.Conf)
	group, ctx := errgroup.WithContext(ctx)
	write := func(info *hadoop.FileInfo, name string, content []byte, replication int) (err error) {
		*info, err = s.writeBytes(ctx, path.Join(ref.Dir, name), content, hadoop.CreateOptions{Perm: 0o644, Replication: replication})
		return err
	}
	group.Go(func() error { return write(&job.Split, "job.split", spec.Splits.Split, replication) })
	group.Go(func() error { return write(&job.SplitMeta, "job.splitmetainfo", spec.Splits.MetaInfo, 0) })

	// job.xml needs only the path of the jar, so it does not wait for the upload.
	var jarInfo hadoop.FileInfo
	jarPath := path.Join(ref.Dir, "job.jar")
	switch {
	case spec.Launcher != nil:
		job.Jar = &hadoop.FileInfo{Path: jarPath}
		group.Go(func() error { return write(&jarInfo, "job.jar", launcher.Jar, replication) })
	case len(files.Jar) > 0 && files.Jar[0].Item.SHA256 != "":
		job.Jar = &hadoop.FileInfo{Path: jarPath}
		group.Go(func() (err error) {
			jarInfo, err = s.uploadCopy(ctx, files.Jar[0].Item.SHA256, jarPath, replication)
			return err
		})
	case len(files.Jar) > 0:
		jarInfo = files.Jar[0].FileInfo
		job.Jar = &jarInfo
	}
	var libraries []bundle.Library
	group.Go(func() (err error) {
		// job.xml quotes the mtimes of the cache files.
		if libraries, err = s.uploadCacheFiles(ctx, job, files, spec.Launcher != nil); err != nil {
			return err
		}
		content, err := s.Conn.Scheduler.RenderJobXML(ctx, job)
		if err != nil {
			return err
		}
		return write(&job.XML, "job.xml", content, 0)
	})
	err := group.Wait()
	if job.Jar != nil {
		job.Jar = &jarInfo
	}
	return job, libraries, err
}
