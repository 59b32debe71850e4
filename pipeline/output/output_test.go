package output

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func TestFormat1ResultIsClassifiedByRunTimes(t *testing.T) {
	acceptedAt := time.Unix(1_800_000_000, 0)
	at := func(seconds int) time.Time { return acceptedAt.Add(time.Duration(seconds) * time.Second) }
	owner := outputOwner{complete: true, run: journaltest.NewRun("", bundle.Receipt{Times: bundle.Times{Taken: acceptedAt, Finished: at(30)}})}
	owner.run.User, owner.run.GetAttempt().Output = "etl", journal.Output{Unlisted: true, Result: journal.Span{From: at(10), To: at(20)}}
	for _, test := range []struct {
		name, user string
		seconds    int
		isOwned    bool
	}{
		{"part-00000", "etl", 15, true}, {"notes.txt", "etl", 25, false}, {"moved-in.txt", "etl", 5, false},
		{"_SUCCESS", "etl", 35, true}, {"_metadata", "etl", 25, true}, {"_logs/history/job_1_0001_conf.xml", "etl", 35, true},
		{"_corrections.csv", "etl", 31, false}, {"_corrections.csv", "eve", 15, false}, {"_logs/notes", "etl", 35, false},
		{"2027/01/part-00000", "etl", 5, true}, {"2027/01/corrections.csv", "etl", 31, false}, {"2027/01/older.csv", "etl", -1, false},
	} {
		entry := treeEntry{OutputEntry: journal.OutputEntry{Name: test.name, ModifiedMillis: at(test.seconds).UnixMilli()}, owner: test.user}
		if owner.ownsEntry(entry) != test.isOwned {
			t.Errorf("%+v: ownsEntry returned %t", test, !test.isOwned)
		}
	}
}

func TestFormat1SwapResumes(t *testing.T) {
	for interruption, files := range map[string]map[string]string{
		"before the renames":  {"out/part": "old", "_new/part": "new"},
		"between the renames": {"_new-old/part": "old", "_new/part": "new"},
		"after the renames":   {"_new-old/part": "old", "out/part": "new"},
		"after the deletion":  {"out/part": "new"},
	} {
		ctx, cluster := t.Context(), fake.NewCluster(hadoop.Hadoop3)
		fsys := cluster.NewFileSystem("etl")
		for name, content := range files {
			require.NoError(t, fsys.WriteFile(ctx, "/user/etl/"+name, content))
		}
		j, err := journal.Open(ctx, t.TempDir())
		require.NoError(t, err)
		defer j.Close()
		span := journal.Span{From: time.Now().Add(-time.Hour), To: time.Now().Add(time.Hour)}
		previous := journaltest.NewRun("", bundle.Receipt{State: bundle.Succeeded, Output: fake.URI + "/user/etl/out"})
		current := journaltest.NewRun("", bundle.Receipt{Output: fake.URI + "/user/etl/out"})
		previous.User, previous.GetAttempt().Output = "etl", journal.Output{Unlisted: true, Result: span}
		current.User, current.GetAttempt().Output = "etl", journal.Output{Path: "/user/etl/out", Written: "/user/etl/_new", ReplacesRun: 1, Swapping: true}
		for _, run := range []*journal.Run{previous, current} {
			require.NoError(t, j.CreateRun(ctx, run, &journal.Bundle{}))
			require.NoError(t, j.SaveRun(ctx, run, safedir.Volatile))
		}
		require.NoError(t, replaceResult(ctx, fsys, j, current, func(output journal.Output) error { current.GetAttempt().Output = output; return nil }))
		require.NoError(t, RemoveReplacedResult(ctx, fsys, j, current.GetAttempt().Output))
		if diff := cmp.Diff(map[string]string{"out/part": "new"}, cluster.ReadTree("/user/etl")); diff != "" {
			t.Errorf("interrupted %s (-expected +actual):\n%s", interruption, diff)
		}
	}
}

func BenchmarkRecordAndVerifyLargeResult(b *testing.B) {
	ctx, fsys := b.Context(), fake.NewCluster(hadoop.Hadoop3).NewFileSystem("etl")
	j, err := journal.Open(ctx, b.TempDir())
	for index := 0; index < 100_000 && err == nil; index++ {
		err = fsys.WriteFile(ctx, fmt.Sprintf("/tmp/out/part-r-%05d", index), "")
	}
	if err != nil {
		b.Fatal(err)
	}
	defer j.Close()
	current := journaltest.NewRun("", bundle.Receipt{})
	current.Number, current.User, current.GetAttempt().Output = 1, "etl", journal.Output{Path: "/tmp/out"}
	for b.Loop() {
		_, recordErr := Commit(ctx, fsys, j, current, nil)
		_, foreign, err := (&outputOwner{run: current, complete: true}).classifyTree(ctx, fsys, j, "/tmp/out")
		if recordErr != nil || err != nil || len(foreign) > 0 {
			b.Fatal(recordErr, err, len(foreign))
		}
	}
}

func TestTextWriterRefusesBinaryParts(t *testing.T) {
	for _, test := range []struct {
		name, content string
		isText        bool
	}{
		{"part-0", "word\t1\n", true}, {"part-0", "SEQUENCE\t1\n", true}, {"part-0", "ORCHID\t1\n", true}, {"part-0", "BZh9 is a prefix\n", true},
		{"part-0", "caf\xe9\t1\n", true}, {"part-0", "a\x00b\x01" + strings.Repeat("€", 300), true},
		{"part-0.snappy", "x", false}, {"part-0.GZ", "x", false}, {"part-0", "\x1f\x8b\x08", false}, {"part-0", "BZh91AY&SY", false},
		{"data", "SEQ\x06\x19org.apache", false}, {"part-0", "Obj\x01\x04", false}, {"part-0", "PAR1\x15\x04", false},
		{"part-0", "ORC\x0a\x03\x00", false}, {"part-0", "\x00\x00\x01\x00snappy", false},
	} {
		var fetched strings.Builder
		writer := &textWriter{target: &fetched, entry: hadoop.FileInfo{Path: "/out/" + test.name, Size: int64(len(test.content))}}
		var err error
		for index := 0; index < len(test.content) && err == nil; index++ {
			_, err = writer.Write([]byte{test.content[index]})
		}
		if (err == nil) != test.isText || test.isText && fetched.String() != test.content {
			t.Errorf("%s with %.20q: the error is %v", test.name, test.content, err)
		}
	}
}
