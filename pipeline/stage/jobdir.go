package stage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
)

// OwnerMarkPrefix and an attempt's token name an empty directory inside each job directory.
// One call creates both, so a job directory of jobdrop's never exists without it.
const OwnerMarkPrefix = "_jobdrop-"

// GetOwnerMarkPath returns the path that shows that ref.Dir belongs to ref.
func GetOwnerMarkPath(ref hadoop.JobRef) string { return path.Join(ref.Dir, OwnerMarkPrefix+ref.Token) }

// ReserveJob returns a new job id whose directory does not exist. A restarted
// master issues ids again, and a forgotten job may have left its directory.
func ReserveJob(ctx context.Context, c *cluster.Connection, token string) (hadoop.JobRef, error) {
	for {
		ref := hadoop.JobRef{Token: token, Issued: time.Now()}
		id, err := c.Scheduler.NewJobID(ctx)
		if err != nil {
			return ref, err
		}
		ref.ID, ref.Dir = id, path.Join(c.StagingArea, string(id))
		if exists, err := hadoop.PathExists(ctx, c.FS, ref.Dir); !exists {
			return ref, err
		}
	}
}

// RemoveJobDir deletes a job's directory, unless its id has been reused for another job.
func RemoveJobDir(ctx context.Context, fsys hadoop.FileSystem, ref hadoop.JobRef) error {
	if exists, err := hadoop.PathExists(ctx, fsys, GetOwnerMarkPath(ref)); !exists {
		return err
	}
	return fsys.Remove(ctx, ref.Dir)
}

// RemoveChildDir deletes the directory of a driver's job, which the cluster may leave: an ApplicationMaster can
// be killed before its cleanup, and a JobTracker closes the file system that its cleanup thread may be using.
func RemoveChildDir(ctx context.Context, c *cluster.Connection, ref hadoop.JobRef) error {
	const maxJobXMLBytes = 64 << 20
	dir := path.Join(c.StagingArea, string(ref.ID))
	jobXML, err := hadoop.ReadFile(ctx, c.FS, path.Join(dir, "job.xml"), maxJobXMLBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || !bytes.Contains(jobXML, []byte(ref.Token)) {
		return err
	}
	return c.FS.Remove(ctx, dir)
}
