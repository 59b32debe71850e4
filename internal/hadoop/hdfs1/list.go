package hdfs1

import (
	"context"
	"io/fs"
	"path"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
)

// maxConcurrentLocates is the maximum number of concurrent calls in Locate. List makes up to twice as many. A NameNode
// queues 1,000.
const maxConcurrentLocates = 256

// Stat implements hadoop.FileSystem.
func (f *FS) Stat(ctx context.Context, name string) (hadoop.FileInfo, error) {
	info, err := f.getFileInfo(ctx, name)
	if err == nil && info == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return hadoop.FileInfo{}, hadoop.WrapPathError("stat", name, err)
	}
	return *info, nil
}

// getFileInfo returns nil for a missing path.
func (f *FS) getFileInfo(ctx context.Context, name string) (*hadoop.FileInfo, error) {
	info, err := ipc4.Call(ctx, f.namenode, "getFileInfo", ipc4.ReadObject(readStatus), ipc4.String(name))
	if info != nil {
		info.Path = name
	}
	return info, err
}

// List implements hadoop.FileSystem. A file is listed as itself. The next page is fetched while the current one is
// located and visited.
func (f *FS) List(ctx context.Context, dir string, detail hadoop.Detail, visit func([]hadoop.FileInfo) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	visitPrevious := func() error { return nil } // visits the previous page once it is located
	for after, more := "", true; more; {
		found, err := ipc4.Call(ctx, f.namenode, "getListing", ipc4.ReadObject(readListing), ipc4.String(dir), ipc4.Bytes([]byte(after)))
		if err == nil && found == nil {
			err = fs.ErrNotExist
		}
		if err != nil {
			return hadoop.WrapPathError("list", dir, err)
		}
		page := found.page
		if len(page) == 0 {
			break
		}
		after, more = page[len(page)-1].Path, found.remaining > 0
		for i := range page {
			page[i].Path = path.Join(dir, page[i].Path)
		}
		var locating errgroup.Group
		if detail == hadoop.WithBlocks {
			locating.Go(func() error { return f.Locate(ctx, page) })
		}
		if err := visitPrevious(); err != nil {
			return err
		}
		visitPrevious = func() error {
			if err := locating.Wait(); err != nil {
				return err
			}
			return visit(page)
		}
	}
	return visitPrevious()
}

// Locate implements hadoop.FileSystem. It makes one call for each non-empty file.
func (f *FS) Locate(ctx context.Context, files []hadoop.FileInfo) error {
	group, ctx := errgroup.WithContext(ctx)
	var nextIndex atomic.Int64
	for range min(len(files), maxConcurrentLocates) {
		group.Go(func() error {
			for i := nextIndex.Add(1) - 1; i < int64(len(files)); i = nextIndex.Add(1) - 1 {
				if err := f.locateFile(ctx, &files[i]); err != nil {
					return hadoop.WrapPathError("locate", files[i].Path, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *FS) locateFile(ctx context.Context, file *hadoop.FileInfo) error {
	if file.IsDir || file.Size == 0 {
		return nil
	}
	blocks, err := f.getBlocks(ctx, file.Path, file.Size)
	if err != nil {
		return err
	}
	file.Blocks = make([]hadoop.Block, len(blocks))
	for i, b := range blocks {
		file.Blocks[i] = b.toLocation()
	}
	return nil
}

// getBlocks returns the blocks that hold the first length bytes of a file.
func (f *FS) getBlocks(ctx context.Context, name string, length int64) ([]block, error) {
	blocks, err := ipc4.Call(ctx, f.namenode, "getBlockLocations", ipc4.ReadObject(readBlocks), ipc4.String(name), ipc4.Long(0), ipc4.Long(length))
	if err != nil {
		return nil, err
	}
	if blocks == nil {
		return nil, fs.ErrNotExist
	}
	return *blocks, nil
}
