package core

// What a real server shows only with exact timing or at great sizes. The
// rest is compared with one, in package wire.

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

const (
	ms   = time.Millisecond
	tick = 100 * ms
)

type deaf struct{}

func (deaf) Notify(zk.EventType, string, int64) {}
func (deaf) HangUp()                            {}

// connected returns a cluster, and a way to send it requests in a session opened at time zero.
func connected(timeout time.Duration) (*Cluster, func(time.Duration, proto.Request) proto.Reply) {
	return connectedTo(1, timeout)
}

func connectedTo(members int, timeout time.Duration) (*Cluster, func(time.Duration, proto.Request) proto.Reply) {
	cl := New(&Config{Start: time.Unix(1e9, 0), Tick: tick, Members: members})
	conn := cl.Accept(0, netip.IPv4Unspecified(), deaf{})
	send := func(now time.Duration, req proto.Request) (reply proto.Reply) {
		cl.Advance(now)
		cl.Handle(conn, &req, &reply, now)
		return reply
	}
	send(0, proto.Request{Op: proto.OpConnect, Hello: &proto.Handshake{Timeout: int32(timeout / ms)}})
	return cl, send
}

// firstChange runs the clock until a session expires or a node is reaped.
func firstChange(cl *Cluster) time.Duration {
	for {
		now := cl.Due()
		if expired, reaped := cl.Advance(now); len(expired)+len(reaped) > 0 || now == Never {
			return now
		}
	}
}

func TestSessionExpiresOnTheTickAfterItsTimeout(t *testing.T) {
	for _, c := range []struct {
		last     proto.Request
		at, want time.Duration
	}{
		{proto.Request{Op: proto.OpPing}, 0, 400 * ms},
		{proto.Request{Op: proto.OpPing}, 99 * ms, 400 * ms},
		{proto.Request{Op: proto.OpPing}, 100 * ms, 500 * ms},
		{proto.Request{Op: proto.OpGetData, Path: "/missing"}, 399 * ms, 700 * ms},
		{proto.Request{Op: proto.OpAuth, Path: "ip"}, 399 * ms, 400 * ms},
		{proto.Request{Op: proto.OpSASL}, 399 * ms, 400 * ms},
	} {
		cl, send := connected(300 * ms)
		send(c.at, c.last)
		if got := firstChange(cl); got != c.want {
			t.Errorf("after %v at %v it expires at %v, not %v", c.last.Op, c.at, got, c.want)
		}
	}
}

func TestOnlySetRenewsATTLNode(t *testing.T) {
	child := []proto.Request{{Op: proto.OpCreate, Path: "/n/c", ACL: openACL}, {Op: proto.OpDelete, Path: "/n/c"}}
	for _, c := range []struct {
		req  proto.Request
		want time.Duration
	}{
		{proto.Request{Op: proto.OpSetData, Path: "/n"}, 800 * ms},
		{proto.Request{Op: proto.OpSetACL, Path: "/n", ACL: openACL}, 600 * ms},
		{proto.Request{Op: proto.OpMulti, Ops: child}, 600 * ms},
	} {
		cl, send := connected(20 * tick)
		send(0, proto.Request{Op: proto.OpCreateTTL, Path: "/n", ACL: openACL, Flags: zk.FlagTTL, TTL: 500})
		send(250*ms, c.req)
		if got := firstChange(cl); got != c.want {
			t.Errorf("after %v it goes at %v, not %v", c.req.Op, got, c.want)
		}
	}
}

func TestSuffixIsTenCharactersWithItsSign(t *testing.T) {
	for _, n := range []int32{0, 7, 1e9, math.MaxInt32, -1, -999999999, -1e9, math.MinInt32} {
		if got, want := withSuffix("/n-", n), fmt.Sprintf("/n-%010d", n); got != want {
			t.Errorf("%s, not %s", got, want)
		}
	}
}

func TestSequenceWrapsOnlyWithinAMulti(t *testing.T) {
	cl, send := connected(20 * tick)
	cl.SetSequence("/", math.MaxInt32, 0)
	create := func(prefix string) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: prefix, ACL: openACL, Flags: zk.FlagSequence}
	}
	both := send(0, proto.Request{Op: proto.OpMulti, Ops: []proto.Request{create("/a"), create("/b")}}).Results
	got := fmt.Sprint(both[0].Path, both[1].Path, send(0, create("/c")).Path)
	if want := "/a2147483647/b-2147483648/c2147483647"; got != want {
		t.Errorf("%s, not %s", got, want)
	}
}

func TestMultiReadIsBounded(t *testing.T) {
	const size = 1 << 19
	_, send := connected(20 * tick)
	send(0, proto.Request{Op: proto.OpCreate, Path: "/n", Data: make([]byte, size), ACL: openACL})
	send(0, proto.Request{Op: proto.OpCreate, Path: "/n/" + strings.Repeat("c", size-4), ACL: openACL})
	for _, op := range []proto.Op{proto.OpGetData, proto.OpGetChildren} {
		for reads, want := range map[int]proto.Code{maxMultiRead / size: proto.OK, maxMultiRead/size + 1: proto.MarshallingError} {
			ops := slices.Repeat([]proto.Request{{Op: op, Path: "/n"}}, reads)
			if got := send(0, proto.Request{Op: proto.OpMultiRead, Ops: ops}).Err; got != want {
				t.Errorf("%d times %v: %v, not %v", reads, op, got, want)
			}
		}
	}
}
