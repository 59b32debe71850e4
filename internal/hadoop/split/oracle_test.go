package split

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// oracle compares jobs with the splits that Hadoop's classes compute, in one JVM.
type oracle struct {
	gen    hadoop.Generation
	script bytes.Buffer
	cases  []oracleCase
}

type oracleCase struct {
	job
	fs    hadoop.FileSystem
	files *tree // what fs holds
}

func (o *oracle) describeTree(t *tree) {
	for _, info := range t.walk("/") {
		fmt.Fprintf(&o.script, "entry\t%s\t%t\t%d\t%d\t%s", info.Path, info.IsDir, info.Size, info.BlockSize, base64.StdEncoding.EncodeToString(t.content[info.Path]))
		for _, b := range info.Blocks {
			fmt.Fprintf(&o.script, "\t%d %d", b.Offset, b.Length)
			for _, r := range b.Replicas {
				fmt.Fprintf(&o.script, " %s %s %s", r.Host, r.Address, r.Rack)
			}
		}
		o.script.WriteByte('\n')
	}
}

func (o *oracle) addCase(t *testing.T, c oracleCase) {
	names := conf.Hadoop2Names
	if o.gen == hadoop.Hadoop1 {
		names = conf.Hadoop1Names
	}
	properties, err := conf.ParseProperties(c.conf.EncodeXML(names))
	require.NoError(t, err)
	o.script.WriteString("job")
	if _, inMemory := c.fs.(*tree); inMemory {
		o.script.WriteString("\tfs.hdfs.impl\tTreeFileSystem")
	}
	for _, p := range properties {
		fmt.Fprintf(&o.script, "\t%s\t%s", p.Name, p.Value)
	}
	o.script.WriteByte('\n')
	o.cases = append(o.cases, c)
}

func (o *oracle) runCases(t *testing.T, cluster *sandbox.Cluster) {
	java := cluster.NewJavaCommand(t.Context(), sandboxtest.CompileJava(t, cluster, "testdata/*.java")+":"+cluster.StreamingJar, "Oracle")
	java.Stdin = &o.script
	output, err := sandbox.RunCommand(java)
	require.NoError(t, err)
	results := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	if len(results) != len(o.cases) {
		t.Fatalf("%d answers to %d jobs", len(results), len(o.cases))
	}
	outcomeCounts := map[string]int{}
	for i, c := range o.cases {
		outcome, err := o.compareCase(t, c, strings.Split(results[i], "\t"))
		if err != nil {
			outcome = "wrong"
			t.Errorf("job %d: %v\n%s", i, err, c.conf.EncodeXML(conf.Hadoop2Names))
		}
		if outcomeCounts[outcome]++; outcomeCounts["wrong"] == 3 {
			t.FailNow()
		}
	}
	t.Logf("Hadoop %s: %v", cluster.Version, outcomeCounts)
	if outcomeCounts[sameBytes] < len(o.cases)/3 {
		t.Errorf("too few of the jobs have splits to compare: %v", outcomeCounts)
	}
}

const sameBytes = "same bytes"

func (o *oracle) compareCase(t *testing.T, c oracleCase, result []string) (outcome string, err error) {
	plan, err := Compute(t.Context(), Request{FS: c.fs, Generation: o.gen, Conf: c.conf, Inputs: c.inputs})
	refusal := fault.As(err)
	switch {
	case result[0] == "error" && strings.Contains(result[1], "AccessControlException"):
		return "HDFS denies a path that leads through a file", nil
	case err != nil && refusal == nil:
		return "", err
	case result[0] == "error" && o.gen == hadoop.Hadoop1 && strings.Contains(result[1], "NullPointerException"):
		return "Hadoop 1 throws on an alternative that does not exist", nil
	case result[0] == "error" && refusal == nil:
		return "", fmt.Errorf("actual splits, but Hadoop says %s", result[1])
	case result[0] == "error":
		return "both refuse", nil
	case refusal != nil && strings.Contains(strings.Join(c.inputs, " "), unclosedSet) && strings.Contains(refusal.Message, "not closed"):
		return "Hadoop never reaches the malformed level", nil
	}
	var java Files
	java.Split, err = base64.StdEncoding.DecodeString(result[1])
	require.NoError(t, err)
	java.MetaInfo, err = base64.StdEncoding.DecodeString(result[2])
	require.NoError(t, err)
	if refusal != nil {
		for name, info := range c.files.entries {
			if refusal.Code == fault.BadInput && info.IsDir && bytes.Contains(java.Split, writable.AppendText(nil, c.fs.URI()+name)) {
				return "Hadoop makes a split of a directory", nil
			}
		}
		return "", fmt.Errorf("actual %w, but Hadoop has splits: %q", refusal, java.Split)
	}
	if count := result[3]; count != "" && !c.multiple && count != strconv.Itoa(plan.InputFiles) {
		return "", fmt.Errorf("actual %d input files, expected %s", plan.InputFiles, count)
	}
	if bytes.Equal(java.Split, plan.Split) && bytes.Equal(java.MetaInfo, plan.MetaInfo) {
		return sameBytes, nil
	}
	return "same but for Hadoop's hash order", compareIgnoringHashOrder(c, plan, decodeSplits(t, plan.Files), decodeSplits(t, java))
}

// record is a split as the two files hold it.
type record struct {
	body   string
	length int64
	hosts  []string
}

func decodeSplits(t *testing.T, files Files) []record {
	meta := writable.NewReader(bytes.NewReader(files.MetaInfo[len("META-SPL\x01"):]), int64(len(files.MetaInfo)))
	records := make([]record, meta.VLong())
	offsets := make([]int64, len(records))
	for i := range records {
		for range meta.VLong() {
			records[i].hosts = append(records[i].hosts, meta.Text())
		}
		offsets[i], records[i].length = meta.VLong(), meta.VLong()
	}
	require.NoError(t, meta.Err())
	offsets = append(offsets, int64(len(files.Split)))
	for i := range records {
		records[i].body = string(files.Split[offsets[i]:offsets[i+1]])
	}
	return records
}

// compareIgnoringHashOrder tolerates the two cases in which Hadoop's result depends on hash table order: among the
// paths of MultipleInputs, and among hosts that tie.
func compareIgnoringHashOrder(c oracleCase, plan *Plan, actual, expected []record) error {
	if len(actual) != len(expected) {
		return fmt.Errorf("actual %d splits, expected %d", len(actual), len(expected))
	}
	for i, s := range plan.splits {
		if j := slices.IndexFunc(expected[i:], func(r record) bool { return r.body == actual[i].body }); c.multiple && j > 0 && expected[i+j].length == expected[i].length {
			expected[i], expected[i+j] = expected[i+j], expected[i]
		}
		rank := func(hosts []string) []string { return rankHosts(c.files.entries[s.path], s.start, s.length, hosts) }
		if actual[i].body != expected[i].body || actual[i].length != expected[i].length || !slices.Equal(rank(actual[i].hosts), rank(expected[i].hosts)) {
			return fmt.Errorf("split %d is %#v, expected %#v", i, actual[i], expected[i])
		}
	}
	return nil
}

// rankHosts replaces each address by the bytes of a range that its rack and its node hold.
func rankHosts(file hadoop.FileInfo, start, length int64, hosts []string) (ranks []string) {
	nodes, racks, rackOf := map[string]int64{}, map[string]int64{}, map[string]string{}
	for _, b := range file.Blocks {
		share, inRack := max(0, min(b.Offset+b.Length, start+length)-max(b.Offset, start)), map[string]bool{}
		for _, r := range b.Replicas {
			ip, _, _ := strings.Cut(r.Address, ":")
			nodes[ip], rackOf[ip], inRack[r.Rack] = nodes[ip]+share, r.Rack, true
		}
		for rack := range inRack {
			racks[rack] += share
		}
	}
	for _, host := range hosts {
		rack, isAddress := rackOf[host]
		if isAddress {
			node := nodes[host]
			for other, held := range racks {
				if other != rack && held == racks[rack] {
					node = 0 // either rack may come first
				}
			}
			host = fmt.Sprint(racks[rack], node)
		}
		ranks = append(ranks, host)
	}
	return ranks
}
