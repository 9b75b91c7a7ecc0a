package wire_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/script"
)

const patience = 30 * time.Second

// player plays a case in raw frames. Beside the requests it knows these verbs:
//
//	connect, resume  a handshake, on a new connection; resume "b" takes b's session
//	dial             a new connection with no handshake
//	bytes "..."      bytes with no frame
//	together; ...    requests in one write
//	login "u:p"      an exchange of SASL tokens
//	mute             no more traffic from this actor until its next step
//	wait             nothing, for ms= milliseconds
//	kill, restart    for the actor "server"
//
// An actor with no connection gets a new session first. With await=n a step
// waits for n more events, or for the hang-up. The option mute is as the verb.
// A reply or an event shows its zxid after "@".
type player struct {
	t        testing.TB
	cluster  *cluster
	view     *script.View
	actors   []*actor
	epochs   []int64
	lastZxid int64
	answer   []string
}

type actor struct {
	name     string
	conn     net.Conn // nil after a hang-up
	session  int64
	password []byte
	xid      int32
	mute     bool
}

func newPlayer(t testing.TB, c *cluster, root string) *player {
	p := &player{t: t, cluster: c}
	p.view = script.NewView(root, p.zxid)
	return p
}

// zxid numbers the epochs as they are seen, since a real election may skip one.
func (p *player) zxid(zxid int64) string {
	if zxid < 1<<32 {
		return fmt.Sprint(zxid)
	}
	if !slices.Contains(p.epochs, zxid>>32) {
		p.epochs = append(p.epochs, zxid>>32)
	}
	return fmt.Sprintf("%d:%d", slices.Index(p.epochs, zxid>>32)+1, uint32(zxid))
}

func (p *player) say(format string, args ...any) {
	p.answer = append(p.answer, strings.Split(fmt.Sprintf(format, args...), "\n")...)
}

func (p *player) play(step script.Step) ([]string, error) {
	p.answer = nil
	if step.Actor == "server" {
		p.cluster.do(step.Op)
	} else {
		p.act(p.actor(step.Actor), step.Op)
	}
	// Events precede any later reply, so after one none is still on its way.
	for _, a := range p.actors {
		if a.conn != nil && !a.mute {
			p.send(a, framed(int32(1), opcodes["sync"], "/"))
			p.nextReply(a)
		}
	}
	if step.Verb == "close" { // A real server deletes the ephemerals in hash order.
		sortEventRuns(p.answer)
	}
	return p.answer, nil
}

func sortEventRuns(lines []string) {
	start := 0
	for i, line := range lines {
		if strings.Contains(line, " hears ") {
			slices.Sort(lines[start : i+1])
		} else {
			start = i + 1
		}
	}
}

func (p *player) actor(name string) *actor {
	i := slices.IndexFunc(p.actors, func(a *actor) bool { return a.name == name })
	if i < 0 {
		i, p.actors = len(p.actors), append(p.actors, &actor{name: name})
	}
	return p.actors[i]
}

func (p *player) act(a *actor, op script.Op) {
	if a.conn == nil && !slices.Contains([]string{"connect", "resume", "dial", "wait"}, op.Verb) {
		p.connect(a, script.Op{})
		p.answer = nil
	}
	a.mute = op.Verb == "mute" || op.Verb == "dial" || op.Has("mute")
	switch op.Verb {
	case "mute":
	case "connect", "resume":
		p.connect(a, op)
	case "dial":
		a.conn = p.cluster.dial(0)
	case "bytes":
		p.send(a, []byte(op.Path))
	case "wait":
		time.Sleep(time.Duration(op.Options["ms"]) * time.Millisecond)
	case "login":
		p.login(a, op)
	case "together":
		p.exchange(a, op.Parts...)
	default:
		p.exchange(a, op)
	}
	for n := op.Options["await"]; n > 0 && a.conn != nil; n-- {
		if r := p.receive(a); r != nil && !p.heard(a, r) {
			p.say("a reply to nothing: %q", r)
		}
	}
}

func (p *player) connect(a *actor, op script.Op) {
	var resumed actor
	if op.Verb == "resume" {
		resumed = *p.actor(cmp.Or(op.Path, a.name))
	}
	if op.Has("wrongpassword") {
		resumed.password = make([]byte, 16)
	}
	timeout, given := op.Options["timeout"]
	if !given {
		timeout = 40000
	}
	var tail []any
	if readOnly, given := op.Options["readonly"]; given {
		tail = append(tail, readOnly != 0)
	}
	if old := a.conn; old != nil {
		defer old.Close()
	}
	a.conn = p.cluster.dial(int(op.Options["member"]))
	p.send(a, handshake(op.Options["seen"], int32(timeout), resumed.session, resumed.password, tail...))
	r := p.receive(a)
	if r == nil {
		return
	}
	protocol, granted, session, password := next[int32](r), next[int32](r), next[int64](r), r.buffer()
	if session == 0 {
		p.say("expired: protocol=%d timeout=%d password=%x rest=%x%s", protocol, granted, password, r.Next(1), r.flaws())
		return
	}
	if session == resumed.session && !bytes.Equal(password, resumed.password) {
		p.say("the password has changed")
	}
	a.session, a.password = session, password
	p.view.NameSession(session, a.name)
	p.say("session %s: protocol=%d timeout=%d password=<%d bytes> rest=%x%s", p.view.Session(session), protocol, granted, len(password), r.Next(1), r.flaws())
}

func (p *player) exchange(a *actor, ops ...script.Op) {
	var frames []byte
	xids := make([]int32, len(ops))
	for i, op := range ops {
		a.xid++
		xids[i] = a.xid
		if op.Has("xid") {
			xids[i] = op.Int32("xid")
		}
		frames = append(frames, request(p.view, op, xids[i], p.lastZxid)...)
	}
	p.send(a, frames)
	for i, op := range ops {
		r := p.nextReply(a)
		if r == nil {
			return
		}
		xid, zxid, code := next[int32](r), next[int64](r), next[int32](r)
		p.lastZxid = max(p.lastZxid, zxid)
		text := errorName(code) + " @" + p.zxid(zxid)
		if xid != xids[i] {
			text += fmt.Sprint(" xid=", xid)
		}
		if code == 0 {
			text += r.body(cmp.Or(op.Int32("op"), opcodes[op.Verb]))
		}
		p.say("%s%s", text, r.flaws())
		// A hang-up is due. A real server might still answer a request that races with it.
		if (op.Verb == "close" || zxid == -1) && p.nextReply(a) == nil {
			return
		}
	}
}

func (p *player) send(a *actor, data []byte) {
	_, _ = a.conn.Write(data) // If the server has hung up, the next read says so.
}

// receive returns nil after a hang-up.
func (p *player) receive(a *actor) *reply {
	frame, err := readFrame(a.conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("%s has heard nothing for %v, after %q", a.name, patience, p.answer)
	}
	if err != nil {
		a.conn.Close()
		a.conn = nil
		p.say("%s is cut off", a.name)
		return nil
	}
	return &reply{Buffer: bytes.NewBuffer(frame), view: p.view}
}

func (p *player) nextReply(a *actor) *reply {
	for {
		if r := p.receive(a); r == nil || !p.heard(a, r) {
			return r
		}
	}
}

// heard notes r if it is an event.
func (p *player) heard(a *actor, r *reply) bool {
	if !bytes.HasPrefix(r.Bytes(), pack(int32(-1))) {
		return false
	}
	_, zxid, code := next[int32](r), next[int64](r), next[int32](r)
	event, state := next[zk.EventType](r), next[zk.State](r)
	p.say("%s @%s%s", p.view.Event(a.name, event, r.string()), p.zxid(zxid), r.flaws())
	if state != zk.StateSyncConnected || code != 0 {
		p.say("in state %d, with error %d", state, code)
	}
	return true
}

func readFrame(conn net.Conn) ([]byte, error) {
	var length uint32
	if err := errors.Join(conn.SetReadDeadline(time.Now().Add(patience)), binary.Read(conn, binary.BigEndian, &length)); err != nil {
		return nil, err
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(conn, frame)
	return frame, err
}
