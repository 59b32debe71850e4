package split

import (
	"encoding/binary"
	"iter"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const (
	maxHostsKey    = "mapreduce.job.max.split.locations"
	maxMetaInfoKey = "mapreduce.job.split.metainfo.maxsize"
)

// Files are the two files that describe a job's splits.
type Files struct {
	Split    []byte // job.split
	MetaInfo []byte // job.splitmetainfo
}

// Plan is a job's splits, longest first.
type Plan struct {
	Files

	// InputFiles is the value of mapreduce.input.fileinputformat.numinputfiles.
	InputFiles int

	uri    string
	splits []fileSplit
}

// Split is the part of a file that one map task reads.
type Split struct {
	Path   string   `json:"path"` // qualified
	Start  int64    `json:"start"`
	Length int64    `json:"length"`
	Hosts  []string `json:"hosts"`
}

// Len is the number of splits.
func (p *Plan) Len() int { return len(p.splits) }

// All yields the splits in the order of their map tasks.
func (p *Plan) All() iter.Seq[Split] {
	return func(yield func(Split) bool) {
		for _, s := range p.splits {
			if !yield(Split{p.uri + s.path, s.start, s.length, append([]string{}, s.hosts...)}) {
				return
			}
		}
	}
}

// NewSingleSplit returns the files for one split, of a class that has no fields.
func NewSingleSplit(class string) Files {
	files := newFiles(1, 0)
	files.appendSplitHeader(class, 0, nil)
	return files
}

func newFiles(count, capacity int) Files {
	return Files{
		Split:    append(make([]byte, 0, capacity), "SPL\x00\x00\x00\x01"...),
		MetaInfo: writable.AppendVLong([]byte("META-SPL\x01"), int64(count)),
	}
}

// appendSplitHeader writes a split's job.splitmetainfo entry, and its class name to job.split.
func (f *Files) appendSplitHeader(class string, length int64, hosts []string) {
	f.MetaInfo = writable.AppendVLong(f.MetaInfo, int64(len(hosts)))
	for _, host := range hosts {
		f.MetaInfo = writable.AppendText(f.MetaInfo, host)
	}
	f.MetaInfo = writable.AppendVLong(f.MetaInfo, int64(len(f.Split)))
	f.MetaInfo = writable.AppendVLong(f.MetaInfo, length)
	f.Split = writable.AppendText(f.Split, class)
}

func (p *planner) buildPlan(splits []fileSplit) (*Plan, error) {
	defaultMaxHosts := int64(10)
	if p.Generation == hadoop.Hadoop3 {
		defaultMaxHosts = 15
	}
	maxHosts, err := p.Conf.Int(maxHostsKey, defaultMaxHosts)
	if err != nil {
		return nil, err
	}
	maxMetaInfo, err := p.Conf.Int(maxMetaInfoKey, 10_000_000)
	if err != nil {
		return nil, err
	}
	plan := &Plan{InputFiles: int(p.fileCount.Load()), uri: p.FS.URI(), splits: splits}
	const classAndNumbers = 68 // an estimate, to avoid reallocations for a large plan
	capacity := 0
	for _, s := range splits {
		capacity += classAndNumbers + len(plan.uri) + len(s.path)
	}
	plan.Files = newFiles(len(splits), capacity)
	for i := range splits {
		s := &splits[i]
		s.hosts = s.hosts[:min(int64(len(s.hosts)), max(maxHosts, 0))]
		if err := p.appendSplit(&plan.Files, plan.uri, s); err != nil {
			return nil, err
		}
		if maxMetaInfo > 0 && int64(len(plan.MetaInfo)) > maxMetaInfo {
			return nil, fault.New(fault.LimitExceeded, "the list of the %d splits is longer than %s, %d bytes", len(splits), maxMetaInfoKey, maxMetaInfo).
				WithHint("%s", getSplitLimitHint(s.group))
		}
	}
	return plan, nil
}

// appendSplit adds a FileSplit, under MultipleInputs inside a TaggedInputSplit. The
// new API puts the tags before it, the old one after.
func (p *planner) appendSplit(f *Files, uri string, s *fileSplit) (err error) {
	class, wrapper := oldPackage+"FileSplit", oldPackage+"lib.TaggedInputSplit"
	if p.newAPI {
		class, wrapper = newPackage+"FileSplit", newPackage+"TaggedInputSplit"
	}
	var tags []byte
	if s.group.mapper == "" {
		f.appendSplitHeader(class, s.length, s.hosts)
	} else {
		f.appendSplitHeader(wrapper, s.length, s.hosts)
		f.Split = writable.AppendText(f.Split, class)
		tags = writable.AppendText(writable.AppendText(nil, s.group.format), s.group.mapper)
	}
	if p.newAPI {
		f.Split, tags = append(f.Split, tags...), nil
	}
	if p.newAPI || p.Generation != hadoop.Hadoop1 {
		f.Split = writable.AppendText(f.Split, uri+s.path)
	} else if f.Split, err = writable.AppendUTF8(f.Split, uri+s.path); err != nil {
		return fault.New(fault.BadInput, "input %.200s: %v", s.path, err).WithHint("rename it")
	}
	f.Split = binary.BigEndian.AppendUint64(f.Split, uint64(s.start))
	f.Split = binary.BigEndian.AppendUint64(f.Split, uint64(s.length))
	f.Split = append(f.Split, tags...)
	return nil
}
