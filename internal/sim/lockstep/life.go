package lockstep

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/sim/filetree"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// Host is the simulated machine under a program. A stack is nil unless it is wanted.
type Host interface {
	Lookup(name string) netip.Addr
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	Listen(on netip.AddrPort) (net.Listener, error)

	// Go makes a call that may wait. Wake follows its end.
	Go(call func())
	Wake()

	PrintLine(line string)
	Refused(why string, stack []uintptr)
	// AwaitStep is to call then in a step of its own.
	AwaitStep(does string, stack []uintptr, then func())
	Switched(occasion uint64, stack []uintptr)
	Paused(stack []uintptr)
	// TimerSite is nil for one that does not matter.
	TimerSite(span time.Duration, stack []uintptr) *goruntime.TimerSite
}

// Command is one start of a program.
type Command struct {
	*Binary
	Args, Env []string
	Watch     *Watch
	Files     *filetree.Tree
	Hostname  string
	Seed      uint64
	record.Greeting
	OnlySwitches []uint64
}

// Life is a program from one start to its end. Only one goroutine of a run uses it at a time.
type Life struct {
	host    Host
	child   child
	watch   *Watch
	sockets sockets
	files   files
	output  output

	queued, sent []byte // records for the next turn; room for a whole one
	wantsTurn    bool   // though nothing is queued
	rest         record.Rest

	held       []message // what it has said in its latest turn, if that is yet to be served
	heldData   []byte
	stack      []uintptr
	timerSites []*goruntime.TimerSite
	isCutShort bool // its latest turn has had no end
}

// Start runs none of the program's code. That waits for the first turn. It takes locks that all runs share.
func Start(cmd Command, host Host) (*Life, error) {
	env := slices.Concat([]string{fmt.Sprintf("ZKSIM_PROGRAM=%016x", cmd.Seed)}, cmd.Env)
	p, err := spawn(cmd.path, slices.Concat([]string{cmd.Name}, cmd.Args), env, cmd.workshop, cmd.Watch.IsAlone)
	if err != nil {
		return nil, err
	}
	l := &Life{host: host, child: child{process: p}, watch: cmd.Watch, files: files{cmd.Files, record.Home}}
	l.sockets, l.output = sockets{host: host, queue: l.queue}, output{printLine: func(line string) { host.PrintLine(cmd.Files.Disguise(line)) }}
	l.queue(record.Header{Op: record.Hello}, record.Bytes(&cmd.Greeting))
	l.queue(record.Header{Op: record.Name}, []byte(cmd.Hostname))
	for _, occasion := range cmd.OnlySwitches {
		l.queue(record.Header{Op: record.OnlySwitch, Value: int64(occasion)}, nil)
	}
	return l, nil
}

func (l *Life) queue(h record.Header, data []byte) {
	l.queued = appendRecord(l.queued, h, data)
	l.host.Wake()
}

// Signal arrives with the next turn.
func (l *Life) Signal(signal syscall.Signal) {
	l.queue(record.Header{Op: record.Signal, Value: int64(signal)}, nil)
}

// Kill runs none of the program's code. It may be called at any time, by any goroutine.
func (l *Life) Kill() { l.child.end() }

// IsHeld is true between Run and Serve.
func (l *Life) IsHeld() bool { return len(l.held) > 0 || l.isCutShort }

// HasNews is true if the program waits for more than a timer.
func (l *Life) HasNews() bool { return l.IsHeld() || len(l.queued) > 0 || l.wantsTurn }

// DueAt is the time of the next Run or Serve. News waits for a program that has run ahead.
func (l *Life) DueAt() time.Duration {
	if l.HasNews() {
		return time.Duration(l.rest.Now)
	}
	return time.Duration(l.rest.NextTimer)
}

// TimersFired counts those of the whole life.
func (l *Life) TimersFired() int { return int(l.rest.TimersFired) }

// Run gives the program a turn. What it says is held for Serve, which is due at the time when it has said that.
// Run returns how many points it has counted towards a pause.
func (l *Life) Run(turn record.Turn) (points int32) {
	l.sockets.announceRoom(func(h record.Header) { l.queued = appendRecord(l.queued, h, nil) })
	l.sent = appendRecord(l.sent[:0], record.Header{Op: record.Begin}, record.Bytes(&turn))
	l.sent = appendRecord(append(l.sent, l.queued...), record.Header{Op: record.Go}, nil)
	l.queued, l.wantsTurn, l.heldData, l.rest.Now = l.queued[:0], false, l.heldData[:0], turn.Now
	defer l.watch.await(&l.child)()
	l.child.write(l.sent)
	hasSpoken := false
	for m, ok := l.child.next(); ok; m, ok = l.child.next() {
		switch m.Op {
		case record.Rests:
			l.rest = record.Parse[record.Rest](m.data)
			if !hasSpoken {
				l.serveHeld()
			}
			return l.rest.Points
		case record.Speaks:
			hasSpoken, l.rest.Now = true, m.Value
		case record.Path:
			l.child.write(l.files.answer(m))
		default:
			l.hold(m)
		}
	}
	l.isCutShort = true
	return 0
}

func (l *Life) hold(m message) {
	start := len(l.heldData)
	l.heldData = append(l.heldData, m.data...)
	l.held = append(l.held, message{m.Header, l.heldData[start:]})
}

// Serve does what the program has asked in its latest turn. It returns nil, unless the life has ended.
func (l *Life) Serve() *Ending {
	exit := l.serveHeld()
	if !l.isCutShort {
		l.output.printRuntimeText()
		return nil
	}
	return l.output.ending(exit, l.child.end(), l.child.hasHung.Load())
}

// serveHeld returns the status, if the program has exited.
func (l *Life) serveHeld() (exit *int) {
	for i, m := range l.held {
		switch m.Op {
		case record.Function:
		case record.File:
			function := l.held[i-1]
			l.stack = append(l.stack, goruntime.AddressOf(goruntime.Frame{Function: string(function.data), File: string(m.data), Line: int(function.Value)}))
		case record.Exits:
			exit = new(int(uint8(m.Value)))
		default:
			l.serve(m)
			l.stack = nil
		}
	}
	l.held = l.held[:0]
	return exit
}

func (l *Life) serve(m message) {
	switch m.Op {
	case record.Prints:
		l.output.printRuntimeText()
		l.output.print(m.data)
	case record.RuntimeSays:
		l.output.runtimeText = append(l.output.runtimeText, m.data...)
	case record.IsRefused:
		l.host.Refused(string(m.data), l.stack)
	case record.ChangesFile:
		l.host.AwaitStep(l.files.Disguise(string(m.data)), l.stack, func() { l.queue(record.Header{Op: record.Answer, ID: m.ID}, nil) })
	case record.Pauses:
		l.wantsTurn = true
		l.host.Paused(l.stack)
	case record.Switches:
		l.host.Switched(uint64(m.Value), l.stack)
	case record.SetsTimer:
		l.timerSites = append(l.timerSites, l.host.TimerSite(time.Duration(m.Value), l.stack))
	case record.TimerFired:
		if site := l.timerSites[m.Handle]; site != nil {
			site.Fired = true
		}
	default:
		l.sockets.serve(m)
	}
}

// ask puts a question between two turns, and yields the records of the reply.
func (l *Life) ask(question record.Header, reply func(message)) {
	if l.isCutShort {
		return
	}
	defer l.watch.await(&l.child)()
	l.child.write(appendRecord(nil, question, nil))
	for m, ok := l.child.next(); ok; m, ok = l.child.next() {
		reply(m)
		if m.Op == question.Op {
			return
		}
	}
}

// Goroutines are the program's.
func (l *Life) Goroutines() (all []goruntime.Goroutine) {
	l.ask(record.Header{Op: record.Stacks}, func(m message) { all = goruntime.ParseDump(string(m.data)) })
	return all
}

// LastTimer is as goruntime.Overlay.ZksimLastTimer, but gives a time since the run began.
func (l *Life) LastTimer(now, within time.Duration) (last time.Duration) {
	if len(l.timerSites) == 0 {
		return 0
	}
	l.ask(record.Header{Op: record.LongTimers, Value: int64(within)}, func(m message) {
		if m.Op == record.LongTimers {
			last = time.Duration(m.Value)
		} else if int(m.Handle) < len(l.timerSites) && l.timerSites[m.Handle] != nil {
			l.timerSites[m.Handle].Left = m.Value - int64(now)
		}
	})
	return last
}
