package zkmem_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// frameOf encodes fixed-size values and strings behind a length.
func frameOf(fields ...any) []byte {
	frame := make([]byte, 4)
	for _, field := range fields {
		if text, ok := field.(string); ok {
			frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(text))), text...)
		} else {
			frame, _ = binary.Append(frame, binary.BigEndian, field)
		}
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func helloFrame(readOnly bool) []byte {
	return frameOf(int32(0), int64(0), int32(40_000), int64(0), "", readOnly)
}

func getFrame(path string) []byte       { return frameOf(int32(1), int32(4), path, false) }
func setFrame(path, data string) []byte { return frameOf(int32(1), int32(5), path, data, int32(-1)) }
func addWatchFrame(path string, mode int32) []byte {
	return frameOf(int32(1), int32(106), path, mode)
}

// rawClient sends what no client library would.
type rawClient struct {
	net.Conn
	t testing.TB
}

func dialRaw(t testing.TB, srv *zkmem.Server) rawClient {
	conn, err := srv.Dial("tcp", srv.Servers()[0], time.Second)
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	return rawClient{conn, t}
}

func dialRawTCP(t testing.TB, srv *zkmem.Server) rawClient {
	conn, err := net.Dial("tcp", srv.Addr())
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	return rawClient{conn, t}
}

func (c rawClient) greeted() rawClient {
	c.send(helloFrame(false))
	c.frame()
	return c
}

func (c rawClient) send(frames ...[]byte) {
	c.t.Helper()
	_, err := c.Write(slices.Concat(frames...))
	noError(c.t, err)
}

func (c rawClient) frame() []byte {
	c.t.Helper()
	var length uint32
	noError(c.t, binary.Read(c, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(c, frame)
	noError(c.t, err)
	return frame
}

// code reads a reply, and returns its error field.
func (c rawClient) code() int32 {
	c.t.Helper()
	return int32(binary.BigEndian.Uint32(c.frame()[12:]))
}

func (c rawClient) wantHangUp() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 1)); n > 0 || err == nil {
		c.t.Fatal("the server answered, but should hang up")
	}
}

func bothStreams(t *testing.T, test func(*testing.T, *zkmem.Server, rawClient)) {
	for name, dial := range map[string]func(testing.TB, *zkmem.Server) rawClient{"pipe": dialRaw, "tcp": dialRawTCP} {
		t.Run(name, func(t *testing.T) {
			srv := zkmem.Start(t)
			test(t, srv, dial(t, srv).greeted())
		})
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	for name, frame := range map[string][]byte{
		"too long":  {0, 0x10, 0, 0},
		"negative":  {0xff, 0xff, 0xff, 0xfe},
		"no header": frameOf(int32(1)),
		"a word":    []byte("ruok"),
	} {
		t.Run(name, func(t *testing.T) {
			bothStreams(t, func(t *testing.T, srv *zkmem.Server, c rawClient) {
				other := srv.Connect()
				c.send(setFrame("/", "before"), frame, setFrame("/", "after"))
				wantEqual(t, "the answer before it", c.code(), 0)
				c.wantHangUp()
				wantData(t, other, "/", "before")
				wantEqual(t, "sessions", len(srv.Sessions()), 2)
			})
		})
	}
}

func TestFramesMayArriveInAnyPieces(t *testing.T) {
	requests := slices.Concat(helloFrame(false), setFrame("/", "pieces"), getFrame("/"))
	for size := 1; size <= len(requests); size++ {
		c := dialRaw(t, zkmem.Start(t))
		for piece := range slices.Chunk(requests, size) {
			c.send(piece)
		}
		c.frame()
		if c.code() != 0 || !bytes.Contains(c.frame(), []byte("pieces")) {
			t.Fatalf("pieces of %d bytes were misread", size)
		}
	}
}

func TestLengthThatLiesCostsNoMemory(t *testing.T) {
	srv := zkmem.Start(t)
	before := heapInUse()
	for range 100 {
		dialRaw(t, srv).send([]byte{0, 0x0f, 0xff, 0xff, 1, 2, 3})
	}
	if grown := heapInUse() - before; grown > 1<<20 {
		t.Errorf("100 connections that sent 7 bytes each cost %d bytes", grown)
	}
}

func TestSilentConnectionIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		dialRaw(t, zkmem.Start(t)).wantHangUp()
		wantEqual(t, "the wait for a handshake", time.Since(start), 10*time.Second)
	})
}

func TestClientThatStopsReadingReplies(t *testing.T) {
	bothStreams(t, func(t *testing.T, srv *zkmem.Server, c rawClient) {
		other := srv.Connect()
		makeNode(t, other, "/big", strings.Repeat("x", 100<<10), 0)
		const requests = 300 // 30 MB of replies
		c.send(bytes.Repeat(getFrame("/big"), requests), setFrame("/", "last"))
		wantEqual(t, "the first answer", c.code(), 0)

		wantData(t, other, "/", "") // The server has stopped short, and serves others.
		for range requests {
			wantEqual(t, "an answer", c.code(), 0)
		}
		wantData(t, other, "/", "last")
	})
}

func TestClientThatOnlyWritesIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dialRaw(t, zkmem.Start(t)).greeted()
		noError(t, c.SetWriteDeadline(time.Now().Add(time.Second)))
		sent, err := c.Write(bytes.Repeat(getFrame("/"), 200_000))
		if !errors.Is(err, os.ErrDeadlineExceeded) || sent > 1<<20 {
			t.Fatalf("sent %d bytes: %v", sent, err)
		}
	})
}

func TestClientThatStopsReadingEventsIsDropped(t *testing.T) {
	bothStreams(t, func(t *testing.T, srv *zkmem.Server, c rawClient) {
		other := srv.Connect()
		path := makeNode(t, other, "/"+strings.Repeat("x", 500<<10), "", 0)
		c.send(addWatchFrame("/", 1))
		c.frame()
		for events := 0; srv.Connections() > 1; events++ {
			setData(t, other, path, "")
			if events > 200 {
				t.Fatal("100 MB of events are waiting")
			}
		}
	})
}

func TestPipeDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dialRaw(t, zkmem.Start(t)).greeted()
		read := func() error { _, err := c.Read(make([]byte, 1)); return err }
		noError(t, c.SetReadDeadline(time.Now().Add(time.Second)))
		blocked := inBackground(read)
		noError(t, c.SetReadDeadline(time.Now().Add(2*time.Second)))
		pause(time.Second)
		wantBlocked(t, blocked)
		pause(time.Second)
		wantError(t, <-blocked, os.ErrDeadlineExceeded)

		noError(t, c.SetDeadline(time.Time{}))
		blocked = inBackground(read)
		wantBlocked(t, blocked)
		noError(t, c.Close())
		wantError(t, <-blocked, net.ErrClosed)
	})
}
