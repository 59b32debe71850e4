package split

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func openCluster(t *testing.T, box *sandbox.Cluster) *hadoop.Cluster {
	cluster, err := connect.Open(t.Context(), connect.Settings{ConfDir: box.ConfDir}, "splitter")
	require.NoError(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

func TestSplitsMatchHadoop(t *testing.T) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			box := sandboxtest.GetSharedCluster(t, kind)
			cluster := openCluster(t, box)
			o := &oracle{gen: cluster.Generation}
			o.addJobsOverRacks(t, newGenerator(1))
			o.addJobsInHDFS(t, newGenerator(2), cluster.FS)
			o.runCases(t, box)
		})
	}
}

// addJobsOverRacks uses trees in memory, to have many hosts and huge files.
func (o *oracle) addJobsOverRacks(t *testing.T, g generator) {
	files := newTree()
	var jobs []job
	for i := range 40 {
		root, blockSize := fmt.Sprintf("/tree%d", i), pick[int64](g, 512, 512, 8<<10, 256<<10, 128<<20, 4<<30)
		lines := blockSize == 512
		g.generateTree(files, root, 2, func(name string) {
			ownBlockSize := blockSize * pick[int64](g, 1, 1, 2)
			info := g.generateFile(name, g.generateSize(ownBlockSize), ownBlockSize)
			if files.add(info); lines {
				files.content[name] = g.generateLines(info.Size)
			}
		})
		for range 50 {
			jobs = append(jobs, g.generateJob(files, root, files.URI(), o.gen, blockSize, lines))
		}
	}
	o.describeTree(files)
	for _, j := range jobs {
		o.addCase(t, oracleCase{j, files, files})
	}
}

func (o *oracle) addJobsInHDFS(t *testing.T, g generator, hdfs hadoop.FileSystem) {
	top, files := "/tmp/split-"+rand.Text(), newTree()
	t.Cleanup(func() { require.NoError(t, hdfs.Remove(context.WithoutCancel(t.Context()), top)) })
	for i, blockSize := range []int64{512, 1024, 4096, 64 << 10} {
		root := fmt.Sprintf("%s/%d", top, i)
		g.generateTree(files, root, 2, func(name string) {
			files.content[name] = g.generateLines(g.generateSize(blockSize))
			files.add(hadoop.FileInfo{Path: name, BlockSize: blockSize})
		})
		for range 100 {
			o.addCase(t, oracleCase{g.generateJob(files, root, hdfs.URI(), o.gen, blockSize, true), hdfs, files})
		}
	}
	for _, info := range files.walk(top) {
		if info.IsDir {
			require.NoError(t, hdfs.Mkdirs(t.Context(), info.Path, 0o755))
		}
	}
	_, err := hpath.FlatMapParallel(t.Context(), slices.Collect(maps.Keys(files.content)), func(ctx context.Context, name string) ([]any, error) {
		content := testfiles.NewSectionReader(files.content[name])
		_, err := hdfs.Create(ctx, name, content, hadoop.CreateOptions{Perm: 0o644, BlockSize: files.entries[name].BlockSize})
		return nil, err
	})
	require.NoError(t, err)
}

func TestErasureCodedSplitsMatchHadoop(t *testing.T) {
	if strings.HasPrefix(os.Getenv("JOBDROP_HADOOP_VERSION"), "2.") {
		t.Skip("Hadoop 2 has no erasure coding")
	}
	t.Parallel()
	box := sandboxtest.StartPrivateCluster(t, sandbox.YARN, sandbox.Options{DataNodes: 3, NoWorkers: true})
	hdfs := openCluster(t, box).FS
	o := &oracle{gen: hadoop.Hadoop3}
	fmt.Fprintf(&o.script, "striped\t/striped\t%d\n", 5<<20+17)
	for _, input := range []string{"/striped", "/striped/file"} {
		for _, settings := range []*conf.Conf{newConf(), newConf(newAPIKey, "true"), newConf(minSizeKey, "3000000")} {
			settings.Set("mapreduce.input.fileinputformat.inputdir", input)
			o.addCase(t, oracleCase{job{conf: settings, inputs: []string{input}}, hdfs, newTree()})
		}
	}
	o.runCases(t, box)
	if info, err := hdfs.Stat(t.Context(), "/striped/file"); err != nil || !info.ErasureCoded {
		t.Errorf("the input is %+v, %v", info, err)
	}
}
