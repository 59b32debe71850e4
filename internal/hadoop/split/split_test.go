package split

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
)

const (
	newAPIKey    = "mapred.mapper.new-api"
	newFormatKey = "mapreduce.job.inputformat.class"
)

func newSampleTree() *tree {
	g := newGenerator(1)
	return newTree(
		g.generateFile("/in/big", 250, 100), g.generateFile("/in/big.gz", 250, 100), g.generateFile("/in/_SUCCESS", 0, 100),
		g.generateFile("/small/a", 110, 100), g.generateFile("/nested/day/a", 10, 100), g.generateFile("/huge", 1<<30, 1<<30),
		hadoop.FileInfo{Path: "/zone/a", Encrypted: true}, hadoop.FileInfo{Path: "/striped", ErasureCoded: true})
}

// newRequest returns a request for a job of the new API on Hadoop 3.
func newRequest(input string, settings ...string) Request {
	job := newConf(append([]string{newAPIKey, "true"}, settings...)...)
	return Request{FS: newSampleTree(), Generation: hadoop.Hadoop3, Conf: job, Inputs: strings.Fields(input)}
}

func newMultipleInputsRequest(formats string, settings ...string) Request {
	return newRequest("", append(settings, newFormatKey, newPackage+"DelegatingInputFormat", formatsKey, formats)...)
}

func newSubclassRequest(input string, rule Rule) Request {
	req := newRequest(input, newFormatKey, "org.example.Own")
	req.Rules = map[string]Rule{"org.example.Own": rule}
	return req
}

func TestSplits(t *testing.T) {
	text, _ := GetRule(newPackage+"TextInputFormat", hadoop.Hadoop3)
	for name, c := range map[string]struct {
		req      Request
		expected string
	}{
		"text":                     {newRequest("/in"), "big.gz:0+250 big:0+100 big:100+100 big:200+50"},
		"never splitable":          {newSubclassRequest("/in", text.WithSplitable(false)), "big:0+250 big.gz:0+250"},
		"always splitable":         {newSubclassRequest("/in/*.gz", text.WithSplitable(true)), "big.gz:0+100 big.gz:100+100 big.gz:200+50"},
		"custom format, directory": {newSubclassRequest("/nested", text), "day:0+0"},
		"unknown codec, no cut":    {newRequest("/small", codecsKey, "org.example.Codec"), "a:0+110"},
		"relative multiple input":  {newMultipleInputsRequest("a;"+newPackage+"TextInputFormat", "mapreduce.job.working.dir", "hdfs://tree/small"), "a:0+110"},
	} {
		plan, err := Compute(t.Context(), c.req)
		require.NoError(t, err)
		var actual []string
		for s := range plan.All() {
			actual = append(actual, fmt.Sprintf("%s:%d+%d", path.Base(s.Path), s.Start, s.Length))
		}
		if strings.Join(actual, " ") != c.expected || plan.Len() != len(actual) {
			t.Errorf("%s: actual %d splits %s, expected %s", name, plan.Len(), actual, c.expected)
		}
	}
}

func TestErrNeedsJava(t *testing.T) {
	for _, req := range []Request{
		newRequest("/in", newFormatKey, newPackage+"CombineTextInputFormat"),
		newRequest("/in", newFormatKey, "TextInputFormat"),
		newRequest("/in", "mapred.input.pathFilter.class", "org.example.Filter"),
		newRequest("/in", codecsKey, "org.example.Codec"),
		newRequest("/striped", newFormatKey, newPackage+"NLineInputFormat"),
		newMultipleInputsRequest("/in;org.example.Own"),
	} {
		if _, err := Compute(t.Context(), req); !errors.Is(err, ErrNeedsJava) {
			t.Errorf("actual %v for %v", err, req.Conf)
		}
	}
}

func TestRefusals(t *testing.T) {
	text := ";" + newPackage + "TextInputFormat"
	for _, c := range []struct {
		req     Request
		code    fault.Code
		mention string
	}{
		{newRequest(""), fault.BadDescriptor, "input"},
		{newRequest("/in /absent"), fault.InputNotFound, "/absent"},
		{newRequest("/in/_SUCCESS"), fault.InputNotFound, "start with _"},
		{newRequest("/nested"), fault.BadInput, "/nested/*"},
		{newRequest("/nested", newFormatKey, newPackage+"SequenceFileInputFormat"), fault.BadInput, "MapFile"},
		{newRequest("/zone"), fault.Unsupported, "/zone/a"},
		{newRequest("/in", maxSizeKey, "64m"), fault.BadDescriptor, maxSizeKey},
		{newRequest("/in", newFormatKey, oldPackage+"TextInputFormat"), fault.MixedAPIs, "TextInputFormat"},
		{newRequest("/huge", maxSizeKey, "1"), fault.LimitExceeded, minSizeKey},
		{newRequest("/in", maxMetaInfoKey, "20"), fault.LimitExceeded, maxMetaInfoKey},
		{newMultipleInputsRequest(""), fault.BadDescriptor, formatsKey},
		{newMultipleInputsRequest("/{a,b}" + text), fault.BadDescriptor, "comma"},
		{newMultipleInputsRequest("hdfs://other/in" + text), fault.Forbidden, "other"},
		{newMultipleInputsRequest("file:/in" + text), fault.Forbidden, "file:/in"},
		{newMultipleInputsRequest("/in"+text, "mapreduce.job.map.class", newPackage+"DelegatingMapper"), fault.BadDescriptor, mappersKey},
	} {
		_, err := Compute(t.Context(), c.req)
		if actual := fault.As(err); actual == nil || actual.Code != c.code || !strings.Contains(actual.Error(), c.mention) {
			t.Errorf("actual %v, expected %s that mentions %s", err, c.code, c.mention)
		}
	}
}

func TestSplitsCoverEachFileOnce(t *testing.T) {
	for seed := range uint64(100) {
		g, files := newGenerator(seed), newTree()
		g.generateTree(files, "/in", 2, func(name string) { files.add(g.generateFile(name, g.generateSize(1000), 1000)) })
		job := g.generateJob(files, "/in", files.URI(), hadoop.Hadoop3, 1000, false)
		if job.multiple {
			continue
		}
		job.conf.Set(recursiveKey, "true")
		plan, err := Compute(t.Context(), Request{FS: files, Generation: hadoop.Hadoop3, Conf: job.conf, Inputs: []string{"/in"}})
		require.NoError(t, err)
		covered := map[string]int64{}
		for _, s := range slices.SortedFunc(plan.All(), func(a, b Split) int { return int(a.Start - b.Start) }) {
			if s.Start != covered[s.Path] {
				t.Fatalf("seed %d: %+v follows byte %d", seed, s, covered[s.Path])
			}
			covered[s.Path] += s.Length
		}
		for name, info := range files.entries {
			if visible := !strings.Contains(name, "/_") && !strings.Contains(name, "/."); visible && covered[files.URI()+name] != info.Size {
				t.Fatalf("seed %d: %d bytes of %+v are covered", seed, covered[files.URI()+name], info)
			}
		}
	}
}

func newManyFilesRequest(count int) Request {
	g, files := newGenerator(1), newTree()
	blocks := g.generateFile("", 1000, 1000).Blocks
	for i := range count {
		files.add(hadoop.FileInfo{Path: fmt.Sprintf("/logs/2027-01-02/part-%06d", i), Size: 1000, BlockSize: 1000, Blocks: blocks})
	}
	return Request{FS: files, Generation: hadoop.Hadoop3, Conf: newConf(newAPIKey, "true"), Inputs: []string{"/logs/2027-01-02"}}
}

func TestLargePlanMemoryUse(t *testing.T) {
	req := newManyFilesRequest(100_000)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	plan, err := Compute(t.Context(), req)
	require.NoError(t, err)
	runtime.GC()
	runtime.ReadMemStats(&after)
	kept := (int64(after.HeapAlloc) - int64(before.HeapAlloc)) >> 20
	t.Logf("%d splits keep %d MB", plan.Len(), kept)
	if plan.Len() != 100_000 || kept > 40 {
		t.Error("expected 100000 splits in at most 40 MB")
	}
	runtime.KeepAlive(req)
}

func BenchmarkManyFiles(b *testing.B) {
	req := newManyFilesRequest(100_000)
	for b.Loop() {
		_, err := Compute(b.Context(), req)
		require.NoError(b, err)
	}
}

func FuzzEveryNthLine(f *testing.F) {
	for _, seed := range []string{"", "a", "a\r\nb\rc\n\nd", "\r", "\r\r\n\n\r"} {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(1))
	}
	line := regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n)|[^\r\n]+`)
	f.Fuzz(func(t *testing.T, text []byte, more uint8) {
		var actual, expected []int64
		for lines := range slices.Chunk(line.FindAllIndex(text, -1), 1+int(more)) {
			expected = append(expected, int64(lines[len(lines)-1][1]))
		}
		require.NoError(t, visitEveryNthLine(bytes.NewReader(text), 1+int64(more), func(end int64) error {
			actual = append(actual, end)
			return nil
		}))
		if !slices.Equal(actual, expected) {
			t.Errorf("actual %v, expected %v", actual, expected)
		}
	})
}
