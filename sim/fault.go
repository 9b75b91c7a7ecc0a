package sim

import "github.com/zksim/zksim/internal/sim/sched"

// Fault is a kind of fault. Most heal within three session timeouts; see [LongOutages]. Disconnect,
// Delay and Partition hit all of a process's links, or only those to ZooKeeper, to one server or to one
// other process. As text it is its name in lower case.
type Fault = sched.Fault

const (
	// Disconnect breaks a process's links and loses what is in flight, so a
	// write may land without its reply. The client reconnects.
	Disconnect Fault = sched.Disconnect
	// Delay stalls one direction of a process's links while time passes. What
	// is held arrives in order, unless the link breaks first.
	Delay Fault = sched.Delay
	// Partition silences a process's links, one way or both, for less or more
	// than the session timeout.
	Partition Fault = sched.Partition
	// Crash ends a process where it stands. Its context ends, and then only its
	// deferred calls run. Its nodes stay until its session times out. Without
	// [Main], a goroutine that waits elsewhere than in a fake's call, Yield or
	// Sleep is unwound by errors instead.
	Crash Fault = sched.Crash
	// Failover stops a server, which may be the leader, and later restarts it.
	// This and the other faults on servers cause elections of up to three seconds.
	Failover Fault = sched.Failover
	// Pause stops a whole process, timers and heartbeats too, perhaps past the session timeout. It can
	// begin at a call, or at an operation on a lock, a channel or a file. Without [Main] it stops
	// only calls, Yield and Sleep. Only a fence survives it.
	Pause Fault = sched.Pause
	// Expire ends a process's session with no warning. Only a fence survives it.
	Expire Fault = sched.Expire
	// Isolate cuts a member off from the others, in silence. For ten seconds it
	// answers reads and pings, while its clients' writes wait and their sessions
	// can expire. If it is the leader, no write is committed anywhere.
	Isolate Fault = sched.Isolate
	// Depose isolates the leader, and has the others elect another at once. The
	// old one goes on answering reads, pings and Sync from a stale tree.
	Depose Fault = sched.Depose
	// Freeze stops a server as a long collection would: it accepts connections
	// and answers nothing.
	Freeze Fault = sched.Freeze
	// Overload has all servers answer some requests with zkclient.ErrThrottled, or take
	// seconds over each write, or both. It is off by default: a stock server never throttles.
	Overload Fault = sched.Overload
	// ClockJump sets a process's wall clock forward or back, by seconds or more. Its timers,
	// and Sub, Since and Before, are not affected. It is off by default, and needs [Main].
	ClockJump Fault = sched.ClockJump
)
