package hdfs2

import (
	"bytes"
	"context"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// maxConcurrentLocates is the maximum number of concurrent calls in one Locate.
const maxConcurrentLocates = 64

// List implements hadoop.FileSystem. The next page is fetched while the current one is visited.
func (f *FS) List(ctx context.Context, dir string, detail hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var statuses decoder
	for next := f.fetchPage(ctx, dir, nil, detail); next != nil; {
		page := <-next
		if page.err != nil {
			return hadoop.WrapPathError("list", dir, page.err)
		}
		if next = nil; page.hasMore {
			next = f.fetchPage(ctx, dir, page.lastName, detail)
		}
		infos := make([]hadoop.FileInfo, 0, page.count)
		for entry := range page.entries.Repeated(1) {
			infos = append(infos, statuses.readStatus(dir, entry.Message()))
		}
		if err := page.entries.Err(); err != nil || len(infos) == 0 {
			return hadoop.WrapPathError("list", dir, err)
		}
		if err := visit(infos); err != nil {
			return err
		}
	}
	return nil
}

type page struct {
	entries  pb.Reader
	count    int
	lastName []byte // the name of the last entry
	hasMore  bool
	err      error
}

func (f *FS) fetchPage(ctx context.Context, dir string, after []byte, detail hadoop.Detail) <-chan page {
	result := make(chan page, 1)
	go func() {
		reply, err := f.call(ctx, "getListing", pb.New().String(1, dir).Bytes(2, after).Bool(3, bool(detail)))
		if err != nil {
			result <- page{err: err}
			return
		}
		result <- readPage(reply, after)
	}()
	return result
}

func readPage(reply pb.Reader, after []byte) page {
	if !reply.Has(1) && reply.Err() == nil {
		return page{err: fs.ErrNotExist}
	}
	p := page{entries: reply.Message(1)}
	var last pb.Reader
	for entry := range p.entries.Repeated(1) {
		last = entry.Message()
		p.count++
	}
	p.lastName, p.hasMore = last.Bytes(2), p.entries.Int(2) > 0
	if p.err = reply.Err(); p.hasMore && bytes.Equal(p.lastName, after) { // the listing does not advance
		p.err = pb.ErrMalformed
	}
	return p
}

// Locate implements hadoop.FileSystem.
func (f *FS) Locate(ctx context.Context, files []hadoop.FileInfo) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := min(len(files), maxConcurrentLocates)
	for first := range workers {
		group.Go(func() error {
			var locations decoder
			for i := first; i < len(files); i += workers {
				if err := f.locateFile(ctx, &files[i], &locations); err != nil {
					return hadoop.WrapPathError("locate", files[i].Path, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *FS) locateFile(ctx context.Context, file *hadoop.FileInfo, locations *decoder) error {
	if file.IsDir {
		return nil
	}
	reply, err := f.call(ctx, "getBlockLocations", pb.New().String(1, file.Path).Int(2, 0).Int(3, file.Size))
	if err != nil {
		return err
	}
	file.Blocks = locations.readBlocks(reply.Message(1))
	return reply.Err()
}
