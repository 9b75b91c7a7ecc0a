package overlay

import (
	"slices"
	"strings"
)

// edit changes text that must occur exactly count times. It adds no line, so
// that line numbers in stacks still match the installed source.
type edit struct {
	file     string
	count    int
	old, new string
	prologue bool // new goes at the start of the function whose header begins with old
}

func (e edit) apply(text string) string {
	if !e.prologue {
		return strings.ReplaceAll(text, e.old, e.new)
	}
	start, rest, _ := strings.Cut(text, e.old)
	return start + e.old + strings.Replace(rest, " {", " { "+e.new, 1)
}

func replace(file string, count int, old, changed string) edit {
	return edit{file: file, count: count, old: old, new: changed}
}

func after(file, old, more string) edit { return replace(file, 1, old, old+"; "+more) }

func before(file, old, more string) edit { return replace(file, 1, old, more+"; "+old) }

// within adds a statement to the block that old opens.
func within(file, old, more string) edit { return replace(file, 1, old, old+" "+more+";") }

func prologue(file, function, statement string) edit {
	return edit{file: file, count: 1, old: "\nfunc " + function + "(", new: statement + ";", prologue: true}
}

// setAside renames methods, such as Lock to plainLock, so that an added file can wrap them.
func setAside(file, receiver string, methods ...string) (edits []edit) {
	for _, method := range methods {
		start := "func (" + receiver + ") "
		edits = append(edits, replace(file, 1, start+method+"(", start+"plain"+strings.ToUpper(method[:1])+method[1:]+"("))
	}
	return edits
}

// release has the files that move from one release of Go to the next.
type release struct {
	hashKeys    string // draws the random keys of map hashes
	http2Server string
}

// releases are those that the overlay supports.
var releases = map[string]release{
	"go1.26": {"runtime/alg.go", "net/http/h2_bundle.go"},
	"go1.27": {"internal/runtime/maps/runtime_alg.go", "net/http/internal/http2/server.go"},
}

func editsFor(r release) []edit {
	return slices.Concat(memory, order, baton, points, clocks, owners, outside, locks, host, disk, sockets, programs, systemCalls, []edit{
		// Hashes must be the same in the next process, for a token to replay there.
		replace(r.hashKeys, 2, "bootstrapRand()", "(uint64(i)*0x9e3779b97f4a7c15 + 1)"),
		// And on the next machine: each kind of processor has an AES hash of its own, or none.
		replace(r.hashKeys, 1, "cpu.X86.HasAES", "false"),
		replace(r.hashKeys, 1, "cpu.ARM64.HasAES", "false"),
		within(r.http2Server, "e != nil && e != ErrAbortHandler {", "zksim.Recovered(e)"),
	})
}

// memory makes a new ZooKeeper connection cheap, and spares a new goroutine the growth of its stack.
var memory = []edit{
	prologue("runtime/slice.go", "makeslice",
		"if cap == zksimBufferSize && et.Size_ == 1 { if buffer := zksimBorrowBuffer(sys.GetCallerPC()); buffer != nil { return buffer } }"),
	before("runtime/stack.go", "startingStackSize = uint32(round2(int32(avg)))", "if zksimUsed { avg = max(avg, 16<<10) }"),
}

// order draws what Go leaves to chance from the run's seed.
var order = []edit{
	replace("runtime/select.go", 1, "cheaprandn(uint32(norder + 1))", "uint32(zksimOrder() % uint64(norder+1))"),
	replace("runtime/time.go", 1, "t.rand = cheaprand()", "t.rand = uint32(zksimOrder())"),
	prologue("runtime/rand.go", "rand", "if run := zksimRunOf(getg()); run != nil { return zksimNext(&run.values) }; if zksimIsProgram { return zksimNext(&zksimProgram.values) }"),
	prologue("runtime/rand.go", "maps_rand", "if zksimRunOf(getg()) != nil { return zksimOrder() }; if zksimIsMainGoroutine() { return 0 }"),
	replace("internal/runtime/maps/map.go", 4, "uintptr(rand())", "uintptr(zksimMapSeed())"),
	replace("internal/sync/hashtriemap.go", 1, "uintptr(runtime_rand())", "uintptr(zksimTrieSeed())"),
	replace("sync/pool.go", 1, "runtime_randn(4) == 0", "!zksim.Owned() && runtime_randn(4) == 0"), // Only under -race.
	prologue("crypto/internal/sysrand/rand.go", "Read", "if zksim.Owned() { zksim.Random(b); return }"),
}

// baton runs a simulation's goroutines one at a time.
var baton = []edit{
	after("runtime/synctest.go", "active  int", "zksim *zksimRun; zksimOrigin int64"),
	replace("runtime/synctest.go", 2, "gp.waitreason.isIdleInSynctest()", "zksimIdle(gp)"),
	before("runtime/proc.go", "runqput(mp.p.ptr(), gp, next)\n\twakep()", "if zksimWoken(gp) { releasem(mp); return }"),
	after("runtime/proc.go", "newg := newproc1(fn, gp, pc, false, waitReasonZero)", "if zksimQueues(newg) { return }"),
	prologue("runtime/proc.go", "park_m", "zksimRun := zksimParks(gp)"),
	after("runtime/proc.go", "\t\tbubble.decActive()\n\t}", "if zksimRun != nil { zksimRun.pass() }"),
	prologue("runtime/proc.go", "goexit0", "gp.zksim.exits = true"),
	prologue("runtime/proc.go", "Gosched", "if zksimYield() { return }"),
}

// points are where a goroutine can be stopped, besides at locks.
var points = []edit{
	prologue("runtime/chan.go", "chansend", "zksimPoint(); zksimUses(c, true)"),
	prologue("runtime/chan.go", "chanrecv", "zksimPoint(); zksimUses(c, false)"),
	prologue("runtime/chan.go", "closechan", "zksimPoint(); defer zksimPoint()"),
	after("runtime/chan.go", "\tchansend(c, elem, true, sys.GetCallerPC())", "zksimPoint()"),
	prologue("runtime/select.go", "selectgo", "zksimPoint()"),
	prologue("runtime/proc.go", "newproc", "defer zksimPoint()"),
	prologue("sync/waitgroup.go", "(wg *WaitGroup) Add", "zksim.Point()"),
	prologue("sync/cond.go", "(c *Cond) Wait", "zksim.Point()"),
	prologue("sync/map.go", "(m *Map) Load", "zksim.Point()"),
	prologue("sync/map.go", "(m *Map) Store", "zksim.Point()"),
	prologue("sync/map.go", "(m *Map) Delete", "zksim.Point()"),
	prologue("context/context.go", "(c *cancelCtx) Err", "defer zksim.Point()"),
	replace("context/context.go", 2, "{ c.cancel(true, Canceled, nil) }", "{ c.cancel(true, Canceled, nil); zksim.Point() }"),
	after("context/context.go", "{ c.cancel(true, Canceled, cause)", "zksim.Point()"),
	prologue("os/file.go", "OpenFile", "zksim.Point()"),
	prologue("os/file.go", "Chmod", "zksim.Point()"),
	prologue("os/stat.go", "Stat", "zksim.Point()"),
	prologue("os/file_unix.go", "Truncate", "zksim.Point()"),
	prologue("os/file_unix.go", "Link", "zksim.Point()"),
	prologue("os/file_unix.go", "Symlink", "zksim.Point()"),
	prologue("os/file.go", "Rename", "zksim.Point()"),
	prologue("os/file.go", "Mkdir", "zksim.Point()"),
	prologue("os/file_posix.go", "(f *File) checkValid", "zksim.Point()"),
	prologue("os/file_unix.go", "Remove", "zksim.Point()"),
	prologue("os/path.go", "RemoveAll", "zksim.Point()"),
	prologue("net/net.go", "(c *conn) Write", "zksim.Point()"),
}

// clocks gives each process a wall clock, and follows its timers.
var clocks = []edit{
	prologue("runtime/time.go", "time_runtimeNow", "if b := getg().bubble; b != nil && b.zksimOrigin != 0 { return zksimNow(b) }"),
	replace("time/time.go", 1, "mono -= startNano", "if !runtimeIsBubbled() { mono -= startNano }"),
	within("runtime/time.go", "type timer struct {", "zksim zksimTimer"),
	before("runtime/time.go", "gp.sleepWhen = when", "zksimSetsTimer(t, when)"),
	before("runtime/time.go", "t.modify(when, period, f, arg, 0)\n\tt.init = true", "zksimSetsTimer(&t.timer, when)"),
	prologue("runtime/time.go", "resetTimer", "zksimSetsTimer(&t.timer, when)"),
	prologue("runtime/time.go", "(t *timer) unlockAndRun", "zksimFires(t, bubble)"),
}

// owners gives each goroutine to a process, which can be killed.
var owners = []edit{
	after("runtime/runtime2.go", "valgrindStackID uintptr", "zksim zksimG"),
	after("runtime/proc.go", "newg.bubble = callergp.bubble", "zksimInherit(newg, callergp)"),
	before("runtime/proc.go", "gp.bubble = nil", "zksimDestroy(gp)"),
	after("runtime/proc.go", "\tmcall(park_m)", "if gp.zksim.killed { zksimDie(gp) }"),
	prologue("runtime/proc.go", "newproc", "if zksimRefusesGo(fn) { return }"),
	before("runtime/panic.go", "preprintpanics(&p)", "zksimPanic(p.arg, true)"),
	within("net/http/server.go", "err != nil && err != ErrAbortHandler {", "zksim.Recovered(err)"),
	before("net/http/server.go", "panicChan <- p", "if p != ErrAbortHandler { zksim.Recovered(p) }"), // TimeoutHandler may have stopped listening.
	prologue("runtime/panic.go", "sync_fatal", "zksimPanic(s, false)"),
	prologue("runtime/panic.go", "internal_sync_fatal", "zksimPanic(s, false)"),
	// A goroutine that is killed in Wait takes its lock again, as its deferred calls expect.
	after("sync/cond.go", "runtime_notifyListWait(&c.notify, t)\n\tc.L.Lock()", "zksim.LeaveIfDead()"),
	prologue("time/sleep.go", "AfterFunc", "f = zksim.Bind(f)"),
	prologue("context/context.go", "AfterFunc", "f = zksim.BindForLife(f)"),
}

// outside lets channels and timers be shared with the rest of the program.
var outside = []edit{
	// A channel does not keep its bubble from the collector, so it must itself know that a simulation made it.
	after("runtime/chan.go", "\telemsize uint16", "zksim bool; zksimUser uint32"),
	after("runtime/chan.go", "c.bubble = b", "c.zksim = b.zksim != nil"),
	replace("runtime/chan.go", 5, "c.bubble != nil && getg().bubble != c.bubble", "c.bubble != nil && !c.zksim && zksimForbids(c.bubble)"),
	replace("runtime/chan.go", 2, "if c.bubble != nil {\n\t\treason", "if c.bubble != nil && c.bubble == gp.bubble {\n\t\treason"),
	replace("runtime/select.go", 1, "getg().bubble != cas.c.bubble", "!cas.c.zksim && zksimForbids(cas.c.bubble)"),
	replace("runtime/sema.go", 2, "s.g.bubble != nil && getg().bubble != s.g.bubble", "s.g.bubble != nil && zksimForbids(s.g.bubble)"),
	replace("runtime/time.go", 1, "t.isFake && getg().bubble != c.bubble", "t.isFake && zksimForbids(c.bubble)"),
	replace("runtime/time.go", 1, "t.isFake && c.bubble != getg().bubble", "t.isFake && zksimForbids(c.bubble)"),
	replace("runtime/time.go", 2, "t.isFake && getg().bubble == nil", "t.isFake && getg().bubble == nil && !zksimUsed"),
	prologue("runtime/time.go", "resetTimer", "zksimMoveTimer(&t.timer)"),
	prologue("runtime/time.go", "(t *timer) maybeAdd", "if zksimNeverFires(t) { return }"),
	prologue("runtime/time.go", "(t *timer) maybeRunChan", "if zksimNeverFires(t) { return }"),
}

// locks makes a wait on a lock or a WaitGroup idle time.
var locks = slices.Concat(
	setAside("sync/mutex.go", "m *Mutex", "Lock", "TryLock", "Unlock"),
	setAside("sync/rwmutex.go", "rw *RWMutex", "Lock", "TryLock", "Unlock", "RLock", "TryRLock", "RUnlock"),
	setAside("sync/waitgroup.go", "wg *WaitGroup", "Wait"),
	[]edit{
		prologue("runtime/chan.go", "send", "zksimHandsOver(c, sg.g)"),
		prologue("runtime/chan.go", "recv", "zksimHandsOver(c, sg.g)"),
		replace("sync/rwmutex.go", 4, "rw.w.", "rw.w.mu."),
		replace("sync/waitgroup.go", 1, "if synctest.IsInBubble() {", "if synctest.IsInBubble() && !zksim.Owned() {"),
		before("sync/waitgroup.go", "if v > 0 || w == 0 {", "if v == 0 && zksim.Owned() { zksim.GroupIsDone(unsafe.Pointer(wg)) }"),
	},
)

// host gives a process what a real one has to itself.
var host = append(setAside("net/http/server.go", "mux *ServeMux", "findHandler"),
	prologue("os/proc.go", "Exit", "if h := zksim.OwnHost(); h != nil { h.Exit(code) }"),
	prologue("os/sys.go", "Hostname", "if h := zksim.OwnHost(); h != nil { return h.Hostname(), nil }"),
	prologue("os/file.go", "(f *File) Write", "if zksimPrints(f, b) { return len(b), nil }"),
	prologue("os/signal/signal.go", "Notify", "if zksim.Owned() && !agent.IsProgram { return }"),
	prologue("os/signal/signal.go", "cancel", "if zksim.Owned() && !agent.IsProgram { return }"), // Ignore and Reset.
	prologue("testing/testing.go", "(c *common) log", "if h := zksim.OwnHost(); h != nil { h.TestLog(s); return }"),
	prologue("testing/testing.go", "(o *outputWriter) Write", "if h := zksim.OwnHost(); h != nil { h.Print(string(p)); return len(p), nil }"),
	prologue("testing/testing.go", "(c *common) Fail", "if h := zksim.OwnHost(); h != nil { h.TestFail(); return }"),
	prologue("testing/testing.go", "(c *common) FailNow", "if h := zksim.OwnHost(); h != nil { h.TestFail(); runtime.Goexit() }"),
	prologue("testing/testing.go", "(c *common) Cleanup", "if h := zksim.OwnHost(); h != nil { h.TestCleanup(f); return }"),
	prologue("testing/testing.go", "(c *common) Context", "if h, ok := zksim.Hooks().(interface{ TestContext() context.Context }); ok { return h.TestContext() }"),
	prologue("net/http/server.go", "(mux *ServeMux) registerErr", "mux = mux.zksimOwn()"),
	replace("net/http/transport.go", 1, "type Transport struct {", "type Transport struct { zksimIsCopy bool;"),
	prologue("net/http/transport.go", "(t *Transport) roundTrip", "t = t.zksimOwn()"),
	prologue("net/http/transport.go", "(t *Transport) CloseIdleConnections", "t = t.zksimOwn()"),
	prologue("net/http/transport.go", "ProxyFromEnvironment", "if zksim.Owned() { return nil, nil }"),
)

// disk knows which files a process has open, and keeps one that has crashed from changing any.
var disk = []edit{
	after("os/file_unix.go", "stdoutOrErr: fd == 1 || fd == 2,\n\t}}", "if kind == kindOpenFile { syscall.ZksimOpened(fd, f.Close) }"),
	before("os/file_unix.go", "if e := file.pfd.Close(); e != nil {", "syscall.ZksimCloses(file.pfd.Sysfd)"),
	prologue("internal/testlog/log.go", "Logger", "if zksim.HasCrashed() { return nil }"), // It could flush what go test's cache needs.
	prologue("os/exec.go", "StartProcess", "if zksim.HasCrashed() { return nil, ErrPermission }"),
	refuse("syscall/syscall_linux.go", "Syscall", "trap, a1, a3"),
	refuse("syscall/syscall_linux.go", "Syscall6", "trap, a1, a3"),
	after("syscall/syscall_linux.go", "a4, a5, a6)\n\truntime_exitsyscall()", "zksimReturned(trap, r1, err)"),
	refuse("syscall/syscall_darwin.go", "syscall", "fn, a2, a3"),
	refuse("syscall/syscall_darwin.go", "syscallX", "fn, a2, a3"),
	refuse("syscall/syscall_darwin.go", "syscall6", "fn, a2, a3"),
	refuse("syscall/syscall_darwin.go", "syscall6X", "fn, a2, a3"),
}

func refuse(file, function, arguments string) edit {
	return prologue(file, function, "if zksimRefuses("+arguments+") { return zksimRefusal("+arguments+") }")
}

// sockets keeps a process off the real network.
var sockets = slices.Concat(keepAliveOptions("unix"), keepAliveOptions("darwin"), keepAliveOptions("windows"), []edit{
	prologue("net/sock_posix.go", "socket", "if zksim.Owned() { return zksimOpen(ctx, net, family, laddr, raddr, ctrlCtxFn) }"),
	after("net/fd_posix.go", "\tpfd poll.FD", "zksim *zksimSocket"),
	prologue("net/fd_posix.go", "(fd *netFD) Close", "if fd.zksim != nil { return fd.zksim.close() }"),
	prologue("net/fd_posix.go", "(fd *netFD) shutdown", "if fd.zksim != nil { return fd.zksim.shutdown(how) }"),
	prologue("net/fd_posix.go", "(fd *netFD) Read", "if fd.zksim != nil { return fd.zksim.read(p) }"),
	prologue("net/fd_posix.go", "(fd *netFD) Write", "if fd.zksim != nil { return fd.zksim.write(p) }"),
	prologue("net/fd_posix.go", "(fd *netFD) SetDeadline", "if fd.zksim != nil { return fd.zksim.setDeadline(Conn.SetDeadline, t) }"),
	prologue("net/fd_posix.go", "(fd *netFD) SetReadDeadline", "if fd.zksim != nil { return fd.zksim.setDeadline(Conn.SetReadDeadline, t) }"),
	prologue("net/fd_posix.go", "(fd *netFD) SetWriteDeadline", "if fd.zksim != nil { return fd.zksim.setDeadline(Conn.SetWriteDeadline, t) }"),
	replace("net/tcpsock_posix.go", 1, "ln.fd.accept()", "ln.fd.zksimAccept()"),
	prologue("net/tcpsock_posix.go", "(c *TCPConn) readFrom", "if c.fd.zksim != nil { return genericReadFrom(c, r) }"),
	prologue("net/tcpsock_posix.go", "(c *TCPConn) writeTo", "if c.fd.zksim != nil { return genericWriteTo(c, w) }"),
	prologue("net/net.go", "(v *Buffers) WriteTo", "if c, ok := w.(zksimWriter); ok && c.zksimNetFD() != nil { return c.zksimNetFD().zksimWritev(v) }"),
	prologue("net/rawconn.go", "(c *rawConn) Control", "if c.ok() && c.fd.zksim != nil { return c.fd.zksimRawControl(f) }"),
	prologue("net/rawconn.go", "(c *rawConn) Read", "if c.ok() && c.fd.zksim != nil { return c.fd.zksimRawRead(f) }"),
	prologue("syscall/syscall_unix.go", "Read", "if fd >= ZksimFirstFD && ZksimRead != nil { return ZksimRead(fd, p) }"),
	prologue("internal/poll/sockopt.go", "(fd *FD) SetsockoptInt", "if zksim.Owned() { return nil }"),
	socketOption("net/sockopt_posix.go", "Linger", "sec"),
	socketOption("net/sockopt_posix.go", "ReadBuffer", "bytes"),
	socketOption("net/sockopt_posix.go", "WriteBuffer", "bytes"),
	socketOption("net/sockopt_posix.go", "KeepAlive", "keepalive"),
	prologue("net/tcpsockopt_posix.go", "setNoDelay", "if fd.zksim != nil && fd.zksim.closed.Load() { return ErrClosed }"),
	prologue("net/lookup.go", "(r *Resolver) LookupHost", "if zksim.Owned() { return zksimLookupHost(host) }"),
	prologue("net/lookup.go", "(r *Resolver) lookupIPAddr", "if zksim.Owned() { return zksimLookupIPAddr(host) }"),
	prologue("net/conf.go", "(c *conf) mustUseGoResolver", "if zksim.Owned() { return true }"),
	prologue("net/dnsclient_unix.go", "(r *Resolver) tryOneName",
		`if zksim.Owned() { return dnsmessage.Parser{}, "", newDNSError(errNoSuchHost, name, "") }`),
	replace("net/interface.go", 4, "interfaceTable(", "zksimInterfaces("),
	replace("net/interface.go", 2, "interfaceAddrTable(", "zksimInterfaceAddrs("),
})

func socketOption(file, option, argument string) edit {
	return prologue(file, "set"+option, "if fd.zksim != nil { return zksimSetOption(fd.zksim, zksimTCP.Set"+option+", "+argument+") }")
}

func keepAliveOptions(system string) []edit {
	file := "net/tcpsockopt_" + system + ".go"
	return []edit{socketOption(file, "KeepAliveIdle", "d"), socketOption(file, "KeepAliveInterval", "d"), socketOption(file, "KeepAliveCount", "n")}
}
