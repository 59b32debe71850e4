package split

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

type block struct {
	offset, length int64
	nodes          []*hadoop.Replica
}

// nodeTable interns each DataNode's names.
type nodeTable struct {
	mu    sync.Mutex
	nodes map[hadoop.Replica]*hadoop.Replica
}

func (t *nodeTable) internBlocks(info hadoop.FileInfo) []block {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nodes == nil {
		t.nodes = map[hadoop.Replica]*hadoop.Replica{}
	}
	blocks := make([]block, len(info.Blocks))
	for i, b := range info.Blocks {
		blocks[i] = block{b.Offset, b.Length, make([]*hadoop.Replica, len(b.Replicas))}
		for j, replica := range b.Replicas {
			if t.nodes[replica] == nil {
				t.nodes[replica] = new(replica)
			}
			blocks[i].nodes[j] = t.nodes[replica]
		}
	}
	return blocks
}

// findBlocks returns the blocks that overlap a byte range. A file that is being rewritten may have none there; hosts
// are only hints, so that is not an error.
func (f *file) findBlocks(start, length int64) []block {
	first := sort.Search(len(f.blocks), func(i int) bool { return f.blocks[i].offset+f.blocks[i].length > start })
	rest := f.blocks[first:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].offset >= start+length })]
}

// getHostsAt returns the hosts of the block that holds an offset.
func (f *file) getHostsAt(offset int64) (hosts []string) {
	for _, b := range f.findBlocks(offset, 1) {
		hosts = slices.Grow(hosts, len(b.nodes))
		for _, node := range b.nodes {
			hosts = append(hosts, node.Host)
		}
	}
	return hosts
}

// selectHostsForRange implements the old API's host selection for a range of several blocks. Nodes are ranked by the
// bytes in their rack, then by their own bytes, and identified by IP address. It returns as many as the last block has
// replicas. Java breaks ties randomly.
func (f *file) selectHostsForRange(start, length int64) []string {
	blocks := f.findBlocks(start, length)
	if len(blocks) <= 1 {
		return f.getHostsAt(start)
	}
	var nodes []*hadoop.Replica
	nodeBytes, rackBytes := map[*hadoop.Replica]int64{}, map[string]int64{}
	for _, b := range blocks {
		share := min(b.offset+b.length, start+length) - max(b.offset, start)
		for i, node := range b.nodes {
			if _, seen := nodeBytes[node]; !seen {
				nodes = append(nodes, node)
			}
			nodeBytes[node] += share
			if !slices.ContainsFunc(b.nodes[:i], func(other *hadoop.Replica) bool { return other.Rack == node.Rack }) {
				rackBytes[node.Rack] += share
			}
		}
	}
	slices.SortStableFunc(nodes, func(a, b *hadoop.Replica) int {
		return cmp.Or(
			cmp.Compare(rackBytes[b.Rack], rackBytes[a.Rack]),
			strings.Compare(a.Rack, b.Rack),
			cmp.Compare(nodeBytes[b], nodeBytes[a]))
	})
	hosts := make([]string, min(len(blocks[len(blocks)-1].nodes), len(nodes)))
	for i := range hosts {
		hosts[i], _, _ = strings.Cut(nodes[i].Address, ":")
	}
	return hosts
}
