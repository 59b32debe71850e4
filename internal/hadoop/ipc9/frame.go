package ipc9

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// MaxFrameBytes is the maximum size of a frame from a server, the same as in the Java client.
const MaxFrameBytes = 128 << 20

// The call ids of frames that are not calls.
const (
	contextID = -3
	saslID    = -33
)

const (
	statusSuccess = 0
	statusFatal   = 2

	detailNoSuchProtocol = 3
)

// invalidFrameError holds the first four bytes of data that is not a frame.
type invalidFrameError [4]byte

func (e invalidFrameError) Error() string { return fmt.Sprintf("not a Hadoop RPC frame: %q", e[:]) }

// EncodeFrame encodes messages as one frame, which has the same format in both directions:
//
//	length (4) | varint length, header | varint length, message | ...
func EncodeFrame(messages ...pb.Builder) []byte {
	size := 4
	for _, message := range messages {
		size += binary.MaxVarintLen32 + len(message)
	}
	frame := pb.AppendDelimited(make([]byte, 4, size), messages...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// ReadFrame reads one frame and returns its messages, of which there are at most three. Absent messages are empty.
func ReadFrame(r io.Reader) (messages [3]pb.Reader, err error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return messages, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size == 0 || size > MaxFrameBytes {
		return messages, invalidFrameError(prefix)
	}
	// The buffer grows with the bytes received, so that a false size cannot cause a large allocation.
	frame := bytes.NewBuffer(make([]byte, 0, min(size, 1<<20)+bytes.MinRead))
	if _, err := io.CopyN(frame, r, int64(size)); err != nil {
		return messages, err
	}
	rest := frame.Bytes()
	for i := 0; i < len(messages) && len(rest) > 0 && err == nil; i++ {
		messages[i], rest, err = pb.ReadDelimited(rest)
	}
	return messages, err
}

func (c *Client) buildRequestHeader(id int32, attemptCount int) pb.Builder {
	const protobufKind, finalPacket = 2, 0
	return pb.New().Int(1, protobufKind).Int(2, finalPacket).Sint(3, int64(id)).Bytes(4, c.id[:]).Sint(5, int64(attemptCount))
}

func (c *Client) encodeCall(call *call) []byte {
	const protocolVersion = 1
	method := pb.New().String(1, call.method).String(2, c.opts.Protocol).Int(3, protocolVersion)
	return EncodeFrame(c.buildRequestHeader(call.id, call.attemptCount), method, call.request)
}

type response struct {
	id   int32
	body pb.Reader
	err  error

	fatal           bool // the server is closing the connection
	unknownProtocol bool
}

func readResponse(r io.Reader) (response, error) {
	messages, err := ReadFrame(r)
	if err != nil {
		return response{}, err
	}
	header := messages[0]
	reply := response{id: int32(header.Int(1)), body: messages[1]}
	if status := header.Int(2); status != statusSuccess {
		reply.err = &hadoop.RemoteError{Class: header.String(4), Trace: header.String(5)}
		reply.fatal = status == statusFatal || reply.id < 0
		reply.unknownProtocol = header.Int(6) == detailNoSuchProtocol
	}
	if !header.Has(2) || header.Err() != nil {
		return response{}, pb.ErrMalformed
	}
	return reply, nil
}
