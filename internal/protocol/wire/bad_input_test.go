package wire_test

import (
	"bytes"
	"io"
	"path"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem"
)

var hello = handshake(0, 40000, 0, nil)

// recordedRequests returns the small, well-formed frames of each recorded case.
func recordedRequests(t testing.TB) (cases [][][]byte) {
	view := script.NewView("", nil)
	for _, c := range load(t, "recorded") {
		var frames [][]byte
		for _, step := range c.Steps {
			if _, ok := opcodes[step.Verb]; ok && !step.Has("padto") {
				frames = append(frames, request(view, step.Op, 1, 0))
			}
		}
		cases = append(cases, frames)
	}
	return cases
}

func malformed(req *proto.Request) bool {
	return req.Op == proto.OpMalformed || req.Op == proto.OpMalformedWrite
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, frame := range slices.Concat(recordedRequests(t)...) {
		payload := frame[wire.LengthSize:]
		for n := range payload {
			var req proto.Request
			// The body of a reconfig is never read, nor that of a check outside a multi.
			if wire.DecodeRequest(payload[:n], &req) && !malformed(&req) && req.Op != proto.OpReconfig && wire.PeekOp(payload) != proto.OpCheck {
				t.Fatalf("%d bytes of %q decode as %+v", n, payload, req)
			}
		}
	}
	for n := range len(hello) - wire.LengthSize {
		if wire.DecodeHandshake(hello[wire.LengthSize:][:n], new(proto.Request)) {
			t.Errorf("%d bytes pass for a handshake", n)
		}
	}
}

// allocated takes the least of three tries, as the count includes other goroutines.
func allocated(do func()) uint64 {
	var tries []uint64
	for range 3 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		tries = append(tries, after.TotalAlloc-before.TotalAlloc)
	}
	return slices.Min(tries)
}

func TestFramesThatLieAllocateNextToNothing(t *testing.T) {
	const lie, limit = int32(1<<31 - 1), 1 << 10
	fill := func(item ...any) raw { return bytes.Repeat(pack(item...), (proto.MaxPacket-100)/len(pack(item...))) }
	for name, frame := range map[string][]byte{
		"path":            pack(opcodes["get"], lie, fill(true)),
		"data":            pack(opcodes["set"], "/n", lie, fill(true)),
		"negative length": pack(opcodes["set"], "/n", int32(-2), fill(true)),
		"end of a set":    pack(opcodes["set"], "/n", []byte(fill(true))),
		"ACL count":       pack(opcodes["setACL"], "/n", lie, fill(int32(1), "a", "b")),
		"watch count":     pack(opcodes["setWatches"], int64(0), lie, fill("")),
		"endless multi":   pack(opcodes["multi"], fill(opcodes["delete"], false, int32(-1), "/", int32(-1))),
		"nested multi":    pack(opcodes["multi"], fill(opcodes["multi"], false, int32(-1))),
		"endless reads":   pack(opcodes["multiRead"], fill(opcodes["get"], false, int32(-1), "", false)),
	} {
		frame = pack(int32(1), raw(frame))
		req := new(proto.Request)
		size := allocated(func() {
			*req = proto.Request{}
			wire.DecodeRequest(frame, req)
		})
		if size > limit || !malformed(req) {
			t.Errorf("%s: decoded as %v, with %d bytes", name, req.Op, size)
		}
	}
}

// The fake sends no frames, so it meets the packet limit by this arithmetic.
func TestRequestSizeIsTheLengthOfTheFrame(t *testing.T) {
	sentByFake := []proto.Op{
		proto.OpCreate, proto.OpCreateContainer, proto.OpCreateTTL, proto.OpDelete, proto.OpExists, proto.OpGetData, proto.OpSetData,
		proto.OpGetACL, proto.OpSetACL, proto.OpGetChildren2, proto.OpSync, proto.OpAuth, proto.OpMulti, proto.OpCheck,
	}
	foreign := func(req proto.Request) bool { return !slices.Contains(sentByFake, req.Op) }
	for _, frame := range slices.Concat(recordedRequests(t)...) {
		var req proto.Request
		wire.DecodeRequest(frame[wire.LengthSize:], &req)
		if foreign(req) || slices.ContainsFunc(req.Ops, foreign) {
			continue
		}
		if got, want := wire.RequestSize(&req), len(frame)-wire.LengthSize; got != want {
			t.Errorf("%+v: %d bytes, not %d", req, got, want)
		}
	}
}

func FuzzDecodeRequest(f *testing.F) {
	for _, frame := range slices.Concat(recordedRequests(f)...) {
		f.Add(frame[wire.LengthSize:])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		wire.DecodeHandshake(input, new(proto.Request))
		var req, again proto.Request
		frame := bytes.Clone(input)
		if !wire.DecodeRequest(frame, &req) {
			return
		}
		if malformed(&req) {
			if want := (proto.Request{Xid: req.Xid, Op: req.Op}); !reflect.DeepEqual(req, want) {
				t.Fatalf("a malformed request keeps %+v", req)
			}
			return
		}
		// The request must not share the frame's memory, nor depend on what follows its body.
		clear(frame)
		wire.DecodeRequest(append(bytes.Clone(input), 0xff), &again)
		if !reflect.DeepEqual(req, again) {
			t.Fatalf("%+v, and then %+v", req, again)
		}
	})
}

// Whatever one connection sends, another keeps its session, what it has
// protected stays as it was, and the tree stays whole.
func FuzzConnection(f *testing.F) {
	for _, frames := range recordedRequests(f) {
		for some := range slices.Chunk(frames, 12) {
			f.Add(slices.Concat(hello, slices.Concat(some...)), uint8(len(some)))
		}
	}
	f.Add([]byte("mntr"), uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, pieceSize uint8) {
		synctest.Test(t, func(t *testing.T) {
			const auditor, password = "auditor", "not in any case"
			srv := zkmem.Start(t, zkmem.SuperDigest(zk.DigestACL(0, auditor, password)[0].ID))
			bystander, readOnly := srv.Connect(), zk.WorldACL(zk.PermRead)
			must(t, bystander.AddAuth("digest", []byte(auditor+":"+password)))
			_, err := bystander.Multi(
				&zk.CreateRequest{Path: "/safe", Acl: readOnly},
				&zk.CreateRequest{Path: "/safe/node", Acl: readOnly, Flags: zk.FlagEphemeral})
			must(t, err)
			_, _, changed, err := bystander.GetW("/safe/node")
			must(t, err)

			conn, err := srv.Dial("tcp", "", 0)
			must(t, err)
			go io.Copy(io.Discard, conn) //nolint:errcheck // It ends with the connection.
			for piece := range slices.Chunk(input, int(pieceSize)+1) {
				if _, err := conn.Write(piece); err != nil {
					break
				}
			}
			conn.Close()
			time.Sleep(time.Minute) // The session expires, and the sweeps run.

			if len(changed) > 0 {
				t.Fatalf("the bystander hears %+v", <-changed)
			}
			audit(t, bystander, "/")
		})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// audit checks that each node lists the children it counts, and that none outlived its session.
func audit(t *testing.T, c *zkmem.Client, node string) {
	children, stat, err := c.Children(node)
	must(t, err)
	if int(stat.NumChildren) != len(children) || stat.EphemeralOwner != 0 && stat.EphemeralOwner != c.SessionID() {
		t.Fatalf("%s has the children %q and %+v", node, children, stat)
	}
	for _, child := range children {
		audit(t, c, path.Join(node, child))
	}
}
