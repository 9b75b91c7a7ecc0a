package machine

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/lockstep"
	"github.com/zksim/zksim/internal/sim/peer"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Config is what the machines of one run are given.
type Config struct {
	Clock     *Clock
	Loop      *loop.Loop
	Network   *network.Scheduler
	ZooKeeper ZooKeeper
	Stock     bool              // Process.Client speaks the wire protocol
	Overlay   goruntime.Overlay // nil if there is none
	Instant   bool              // dials take no time
	Watch     *lockstep.Watch
	// Remark is told what processes log, and of each quirk with its stack. It is nil unless the run is observed.
	Remark func(speaker, text string, stack []uintptr)
	Plan
}

// Plan is what a run's machines do that takes no choice of a step.
type Plan struct {
	Seed        uint64 // for the quirks, select and map order, under the overlay
	Quirks      Quirks
	Retirements []Retirement
}

// ZooKeeper is the cluster, as machines reach it.
type ZooKeeper interface {
	Servers() []string
	// MemberAt says which member an address leads to, if it is the cluster's.
	MemberAt(netip.AddrPort) (member int, ok bool)
	// DialDirectly is for the set-up and the checks, which have no machine.
	DialDirectly(address string) (net.Conn, error)
	// NewClients is for a process that is born on a host, and lives as long as ctx.
	NewClients(ctx context.Context, host *network.Host) Clients
}

// NextMember stands for each member in turn.
const NextMember = -1

// Clients are those of one process. They end together.
type Clients interface {
	// ConnectFake and ConnectStock give Client its session. With neither, Client makes a fake on first use.
	ConnectFake()
	ConnectStock(zk.Dialer) error
	Client() zkclient.Client
	// Dial connects a client that speaks the wire protocol. If its calls race, those
	// that it writes within one step may arrive in any order.
	Dial(member int, callsRace bool) (net.Conn, error)

	// CloseStock starts to close the client from ConnectStock, if there is one.
	CloseStock()
	// DiscardIfUnused ends at once the session of a fake that Client has never returned.
	DiscardIfUnused()
	// NoteGiveUp is called within a stock client's call that its context has ended.
	NoteGiveUp()
	// Crash closes the clients with no word to the server. It is called with the loop's lock held.
	Crash()
}

// environment is what the machines of a run share.
type environment struct {
	Config
	peers *peer.Directory // nil without the overlay

	quirks              quirkSource
	hasQuirks, switches bool // within steps; of that kind

	timersMu sync.Mutex
	timers   []*Timer

	inScenario, hasServices, hasNewDial atomic.Bool
	firstError                          atomic.Pointer[error]
	hasDialled                          atomic.Bool
	anyExit                             atomic.Bool // that the scheduler has yet to see
	isOver                              atomic.Bool // the server is closed, and whatever is left has been left behind

	testContext    context.Context // stands for t.Context, under the overlay
	endTestContext context.CancelFunc
	isCleaningUp   atomic.Bool

	mu       sync.Mutex // guards these, and the state of every machine and process
	isEnding bool       // no more steps are taken
	changed  []int32    // the machines whose due waits may have changed
	cleanups []cleanup
	part     judge.Part // of the scenario, that the scheduler is in or was last
}

// cleanup is what was given to t.Cleanup.
type cleanup struct {
	run func()
	of  *Process // nil for the set-up or a check
}

// Report notes that something has gone wrong. Only the first error is kept. It takes no lock.
func (e *environment) Report(err error) {
	if err != nil {
		e.firstError.CompareAndSwap(nil, &err)
	}
}

// TakeError returns what Report has kept, and forgets it.
func (e *environment) TakeError() error {
	if e.firstError.Load() == nil {
		return nil
	}
	return *e.firstError.Swap(nil)
}
