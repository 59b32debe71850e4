package hdfs1

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/proptest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// encodeBlockStream encodes content as a DataNode sends a block. Packets have the same format in both directions.
func encodeBlockStream(content []byte) []byte {
	var stream bytes.Buffer
	_ = sendBlock(&stream, appendLongs(appendInt([]byte{0, statusOK, checksumCRC32}, chunkBytes), 0), testfiles.NewSectionReader(content))
	return stream.Bytes()
}

func readBlockStream(stream []byte, from, end int64) (content []byte, err error) {
	packets, err := newPacketReader(bytes.NewReader(stream))
	for err == nil && from < end {
		var data []byte
		data, err = packets.readPacket(from, end)
		content, from = append(content, data...), from+int64(len(data))
	}
	return content, err
}

func TestCorruptStreamNeverYieldsWrongBytes(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		content := testfiles.GenerateBytes(rapid.IntRange(1, 3*packetDataBytes).Draw(t, "size"))
		from := rapid.IntRange(0, min(len(content), chunkBytes)-1).Draw(t, "from")
		stream := encodeBlockStream(content)
		if actual, err := readBlockStream(stream, int64(from), int64(len(content))); err != nil || !bytes.Equal(actual, content[from:]) {
			t.Fatalf("a valid stream gave %d bytes: %v", len(actual), err)
		}

		stream[rapid.IntRange(3, len(stream)-1).Draw(t, "damage")] ^= 0x10
		actual, err := readBlockStream(stream, int64(from), int64(len(content)))
		if !bytes.HasPrefix(content[from:], actual) || err == nil && len(actual) != len(content)-from {
			t.Fatalf("a damaged stream gave %d bytes: %v", len(actual), err)
		}
	})
}

func TestPacketWithWrongOffsetIsRejected(t *testing.T) {
	const offsetsLastByte = 26
	stream := encodeBlockStream(testfiles.GenerateBytes(17))
	stream[offsetsLastByte] = 16
	if actual, err := readBlockStream(stream, 16, 17); err == nil {
		t.Errorf("a misplaced packet gave %v", actual)
	}
}

var pipeline = []datanode{{address: "a:1"}, {address: "b:1"}, {address: "c:1"}}

func TestAcksIdentifyFailedNode(t *testing.T) {
	ack := func(sequence int64, statuses ...byte) string {
		b := append(appendLongs(nil, sequence), 0, byte(len(statuses)))
		for _, status := range statuses {
			b = append(b, 0, status)
		}
		return string(b)
	}
	const ready = "\x00\x00\x00"
	for acks, expected := range map[string]string{
		ready + ack(0, 0, 0, 0) + ack(1, 0, 0, 0): "",
		"\x00\x01\x03c:1":                         "c:1",
		"":                                        "a:1",
		ready + ack(0, 0, 0, 0):                   "a:1",
		ready + ack(0, 0, 0, 0) + ack(1, 0, 1):    "b:1",
		ready + ack(0, 0, 0, 0) + ack(0, 0, 0, 0): "a:1",
		ready + ack(0, 0, 0) + ack(1, 0, 0):       "a:1",
	} {
		var failedNode string
		if failure, ok := errors.AsType[*nodeError](readAcks(bytes.NewReader([]byte(acks)), pipeline, 2)); ok {
			failedNode = failure.node.address
		}
		if failedNode != expected {
			t.Errorf("%q identified %q, expected %q", acks, failedNode, expected)
		}
	}
}

func FuzzDataNode(f *testing.F) {
	f.Add(encodeBlockStream(testfiles.GenerateBytes(600)))
	f.Add(append(make([]byte, 3+8+1), 3, 0, 0, 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		if actual, _ := readBlockStream(data, 1, 1000); len(actual) > min(len(data), 999) {
			t.Errorf("%d bytes from %d", len(actual), len(data))
		}
		if readAcks(bytes.NewReader(data), pipeline, 1) == nil && len(data) < 19 {
			t.Error("less than a whole answer was accepted")
		}
	})
}

func FuzzNameNode(f *testing.F) {
	located := appendInt(appendLongs(append(appendInt(make([]byte, 9), 1), 0, 0, 0, 0, 0), 0, 7, 10, 1), 1)
	f.Add(append(located, pipeline[0].encode()...))
	f.Add(append(appendInt(nil, 1), make([]byte, 47)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := func(b []byte) *writable.Reader { return writable.NewReader(bytes.NewReader(b), 1<<20) }
		if found := readListing(reader(data)); len(found.page) > len(data) {
			t.Errorf("%d entries from %d bytes", len(found.page), len(data))
		}
		r := reader(data)
		for _, b := range readBlocks(r) {
			for _, node := range b.nodes {
				if again := readDatanode(reader(node.encode())); r.Err() == nil && again.rack != node.rack {
					t.Errorf("%+v was handed back as %+v", node, again)
				}
			}
		}
	})
}
