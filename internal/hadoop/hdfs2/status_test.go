package hdfs2

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// encodeListing is a page of files that each have one block on three nodes.
func encodeListing(files int) pb.Builder {
	var entries pb.Builder
	for i := range files {
		block := pb.New().Message(1, pb.New().String(1, "pool").Int(2, int64(i)).Int(4, 100)).Int(2, 0)
		for n := range 3 {
			id := pb.New().String(1, fmt.Sprint("10.0.0.", (i+n)%50)).String(2, "host").String(3, strings.Repeat("u", 36)).Int(4, 9866)
			block = block.Message(3, pb.New().Message(1, id).Int(2, 1<<40).Int(3, 1<<39).Int(6, 1<<41).String(8, "/rack"))
		}
		entries = entries.Message(1, pb.New().Int(1, 2).String(2, fmt.Sprint("part-", i)).Int(3, 100).Message(4, encodePermission(0o644)).
			String(5, "etl").String(6, "group").Int(7, 1<<41).Int(10, 3).Int(11, 128<<20).Message(12, pb.New().Message(2, block)))
	}
	return pb.New().Message(1, entries.Int(2, 0))
}

func decodeListing(reply []byte) (files []hadoop.FileInfo) {
	var statuses decoder
	for entry := range readPage(pb.Read(reply), nil).entries.Repeated(1) {
		files = append(files, statuses.readStatus("/", entry.Message()))
	}
	return files
}

func TestModes(t *testing.T) {
	const aclBit = 1 << 12
	if mode := fs.ModeSticky | 0o775; decodeMode(encodeMode(mode|fs.ModeDir)|aclBit) != mode {
		t.Errorf("%v came back as %v", mode, decodeMode(encodeMode(mode)))
	}
}

func TestEncryptionZonesAreRefused(t *testing.T) {
	for _, status := range []pb.Builder{pb.New().Message(15, nil), pb.New().Int(18, 2)} {
		err := (&download{path: "/zone/file"}).checkReadable(pb.Read(pb.New().Message(1, status)))
		assertFault(t, err, fault.Unsupported, "/zone/file is in an encryption zone")
	}
}

func TestListingThatDoesNotAdvance(t *testing.T) {
	reply := pb.New().Message(1, pb.New().Message(1, pb.New().String(2, "same")).Int(2, 1))
	assertErrorIs(t, readPage(pb.Read(reply), []byte("same")).err, pb.ErrMalformed)
}

func FuzzNameNodeReplies(f *testing.F) {
	f.Add([]byte(encodeListing(2)))
	f.Fuzz(func(t *testing.T, reply []byte) {
		appendOpenBlock(pb.Read(reply))
		for _, file := range decodeListing(reply) {
			if !strings.HasPrefix(file.Path, "/") || len(file.Blocks) > len(reply) {
				t.Errorf("%x gave %+v", reply, file)
			}
		}
	})
}

func BenchmarkDecode100000LocatedFiles(b *testing.B) {
	reply := encodeListing(1000)
	for b.Loop() {
		for range 100 {
			decodeListing(reply)
		}
	}
}

func BenchmarkCreate(b *testing.B) {
	c := connectAsSuperuser(b, sandboxtest.GetSharedCluster(b, sandbox.YARN))
	for _, size := range []int{1 << 10, 1 << 20, 32 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(size))
			content := testfiles.NewSectionReader(testfiles.GenerateBytes(size))
			for i := 0; b.Loop(); i++ {
				require.NoError(b, getError(c.Create(b.Context(), fmt.Sprint(c.dir, "/", size, "-", i), content, hadoop.CreateOptions{Perm: 0o644})))
			}
		})
	}
}
