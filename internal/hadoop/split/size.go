package split

import (
	"math"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

const (
	minSizeKey = "mapreduce.input.fileinputformat.split.minsize"
	maxSizeKey = "mapreduce.input.fileinputformat.split.maxsize"
	mapsKey    = "mapreduce.job.maps"

	// splitSlop is the maximum ratio of a file's last split to the split size.
	splitSlop = 1.1
)

// splitBySize implements FileInputFormat's rule.
func (p *planner) splitBySize(g *group, files []*file) ([]fileSplit, error) {
	lower, upper, err := p.getSizeBounds(g, files)
	if err != nil {
		return nil, err
	}
	splits := make([]fileSplit, 0, len(files))
	for _, f := range files {
		size := max(lower, min(upper, f.blockSize))
		tooLong := func(length int64) bool { return float64(length)/float64(size) > splitSlop }
		codecs := p.codecs
		if g.rule.policy >= splitIfCodecAllows && tooLong(f.size) {
			if codecs, err = p.findCodecsForFile(f.path); err != nil {
				return nil, err
			}
		}
		splittable := codecs.isSplittable(g.rule.policy, f.path)
		for start, last := int64(0), false; !last; start += size {
			if err := p.countSplit(g); err != nil {
				return nil, err
			}
			length := size
			if last = !splittable || !tooLong(f.size-start); last {
				length = f.size - start
			}
			splits = append(splits, fileSplit{g, f.path, start, length, p.selectHosts(f, start, length, splittable && last)})
		}
	}
	return splits, nil
}

// getSizeBounds returns the range to which a file's block size is clamped to get its split size. The old API has no
// maximum setting: it divides the total size by the requested number of maps.
func (p *planner) getSizeBounds(g *group, files []*file) (lower, upper int64, err error) {
	if lower, err = p.Conf.Int(minSizeKey, 1); err != nil {
		return 0, 0, err
	}
	lower = max(lower, g.rule.getMinSplitSize(p.Generation))
	if p.newAPI {
		upper, err = p.Conf.Int(maxSizeKey, math.MaxInt64)
		return lower, upper, err
	}
	maps, err := p.Conf.Int(mapsKey, 2)
	var total int64
	for _, f := range files {
		total += f.size
	}
	return lower, total / max(maps, 1), err
}

func (p *planner) selectHosts(f *file, start, length int64, remainder bool) []string {
	switch {
	case length == 0:
		return nil
	case remainder && p.Generation == hadoop.Hadoop1:
		return f.getHostsAt(f.size - 1)
	case p.newAPI:
		return f.getHostsAt(start)
	}
	return f.selectHostsForRange(start, length)
}
