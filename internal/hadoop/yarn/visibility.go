package yarn

import (
	"context"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// statPublic returns the status of file, and whether all users can read it and traverse its ancestors, so that nodes
// may share one copy. It takes one round trip.
func (s *Scheduler) statPublic(ctx context.Context, file string) (hadoop.FileInfo, bool, error) {
	chain := []hadoop.FileInfo{{Path: file}}
	for dir := file; dir != "/"; {
		dir = path.Dir(dir)
		chain = append(chain, hadoop.FileInfo{Path: dir})
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range chain {
		group.Go(func() (err error) {
			chain[i], err = s.FS.Stat(ctx, chain[i].Path)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return hadoop.FileInfo{}, false, err
	}
	public := chain[0].Perm&0o004 != 0 && !chain[0].Encrypted
	for _, dir := range chain[1:] {
		public = public && dir.Perm&0o001 != 0
	}
	return chain[0], public, nil
}
