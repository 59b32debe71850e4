package main

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// proxy adds roundTrip of latency to each new connection and each exchange with target. It models neither
// bandwidth nor TCP slow start.
type proxy struct {
	listener  net.Listener
	target    string
	roundTrip *atomic.Int64

	// These replace addresses in the stream with others of the same length.
	requestRewriter, replyRewriter *strings.Replacer

	sentBytes atomic.Int64 // to the server
}

func newProxy(ctx context.Context, target string, roundTrip *atomic.Int64) *proxy {
	return &proxy{listener: valueOrAbort(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")), target: target, roundTrip: roundTrip}
}

func parsePort(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func (p *proxy) getPort() string { return parsePort(p.listener.Addr().String()) }

func (p *proxy) serve(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = p.listener.Close() })
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			time.Sleep(time.Duration(p.roundTrip.Load()))
			server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
			if err != nil {
				return
			}
			go func() {
				defer server.Close()
				p.relayWithDelay(server, client, p.requestRewriter, &p.sentBytes)
			}()
			p.relayWithDelay(client, server, p.replyRewriter, new(atomic.Int64))
		}()
	}
}

func (p *proxy) relayWithDelay(to, from net.Conn, rewrite *strings.Replacer, count *atomic.Int64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			setQuickAck(from)
			count.Add(int64(n))
			data := bytes.Clone(buffer[:n])
			if rewrite != nil {
				data = []byte(rewrite.Replace(string(data)))
			}
			inFlight <- packet{data, time.Now().Add(time.Duration(p.roundTrip.Load()) / 2)}
		}
	}()
	for next := range inFlight {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.data) // the other direction detects the error and closes
	}
}

// setQuickAck sets TCP_QUICKACK, as the daemon does on a direct connection: Hadoop 1 leaves Nagle's algorithm on,
// so a delayed ACK would delay its next reply by 40 ms.
func setQuickAck(conn net.Conn) {
	if raw, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
}
