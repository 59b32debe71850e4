package split

import (
	"context"
	"errors"
	"io"

	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

const linesKey = "mapreduce.input.lineinputformat.linespermap"

// splitByLines implements NLineInputFormat's rule. It reads each file completely, without decompression.
func (p *planner) splitByLines(ctx context.Context, g *group, files []*file) ([]fileSplit, error) {
	lines, err := p.Conf.Int(linesKey, 1)
	if err != nil {
		return nil, err
	}
	return hpath.FlatMapParallel(ctx, files, func(ctx context.Context, f *file) (splits []fileSplit, err error) {
		content, err := p.FS.Open(ctx, f.path)
		if err != nil {
			return nil, wrapNotExist(err)
		}
		defer content.Close()
		// A reader skips its first line and reads one past its end, so each
		// boundary is put on the last byte of a line.
		var start int64
		err = visitEveryNthLine(content, lines, func(end int64) error {
			splits = append(splits, fileSplit{group: g, path: f.path, start: start, length: end - 1 - start})
			start = end - 1
			return p.countSplit(g)
		})
		return splits, wrapNotExist(err)
	})
}

// visitEveryNthLine calls visit with the offset after every nth line, and after the last. A line ends with LF, CR or
// both.
func visitEveryNthLine(content io.Reader, n int64, visit func(end int64) error) error {
	var offset, visited, lines int64
	endLine := func(end int64) error {
		if lines++; lines != n {
			return nil
		}
		lines, visited = 0, end
		return visit(end)
	}
	buffer := make([]byte, 32<<10)
	for afterCR, done := false, false; !done; {
		size, err := content.Read(buffer)
		if done = errors.Is(err, io.EOF); err != nil && !done {
			return err
		}
		for i, c := range buffer[:size] {
			if c > '\r' && !afterCR {
				continue
			}
			var err error
			if c == '\n' {
				err = endLine(offset + int64(i) + 1)
			} else if afterCR {
				err = endLine(offset + int64(i))
			}
			if err != nil {
				return err
			}
			afterCR = c == '\r'
		}
		offset += int64(size)
	}
	if offset > visited {
		return visit(offset)
	}
	return nil
}
