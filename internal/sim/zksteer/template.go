package zksteer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

// Template is what the user has said of the servers of a search. It never changes. The zero value has the defaults.
type Template struct {
	given           *server.Config // nil if there are no options
	hasMembers      bool
	hasElectionTime bool
}

var defaultConfig = server.Config{Config: core.Config{Tick: server.DefaultTick}}

// NewTemplate fails for options that conflict, or that cannot be simulated.
func NewTemplate(opts []zkmem.Option) (Template, error) {
	if len(opts) == 0 {
		return Template{}, nil
	}
	cfg, err := configOf(opts)
	if err != nil {
		return Template{}, err
	}
	if cfg.TLS != nil {
		return Template{}, errors.New("zkmem.TLS cannot be simulated; leave it out, and have the processes connect without TLS")
	}
	// Options are opaque. A setting is among them if it comes out the same from other defaults.
	other, err := configOf(slices.Concat([]zkmem.Option{zkmem.Ensemble(2), zkmem.ElectionTime(time.Second)}, opts))
	return Template{given: &cfg, hasMembers: cfg.Members == other.Members, hasElectionTime: cfg.ElectionTime == other.ElectionTime}, err
}

func configOf(opts []zkmem.Option) (cfg server.Config, err error) {
	if slices.ContainsFunc(opts, func(opt zkmem.Option) bool { return opt == nil }) {
		return cfg, errors.New("an option is nil")
	}
	defer func() {
		if conflict := recover(); conflict != nil { // That is how zkmem.New refuses.
			err = fmt.Errorf("%v", conflict)
		}
	}()
	srv := zkmem.New(opts...)
	defer srv.Close()
	return (*server.Server)(srv).Config(), nil
}

func (t Template) config() *server.Config {
	if t.given == nil {
		return &defaultConfig
	}
	return t.given
}

// Members is the size of the ensemble, if the options give one.
func (t Template) Members() (members int, isGiven bool) { return t.config().Members, t.hasMembers }

// SessionTimeout is what Process.Client is granted.
func (t Template) SessionTimeout() time.Duration { return t.config().Grant(fake.DefaultSessionTimeout) }

func (t Template) refusesClients() bool {
	return t.config().LimitsConnections() || len(t.config().RequiredAuth) > 0
}

// checkRoom spares a set-up the wait for a connection that nobody will give up.
func (cs *clients) checkRoom() error {
	room := cs.c.template.config().MaxCnxns * cs.c.srv.Members()
	if room > 0 && cs.user.host.Index() >= room && !time.Now().After(cs.c.loop.Start()) {
		return fmt.Errorf("sim.StockClient connects each process as it is added, and maxCnxns has room for only %d", room)
	}
	return nil
}

// configFor is for one run, which starts now.
func (t Template) configFor(members, layout int) server.Config {
	cfg := *t.config()
	cfg.Start, cfg.Members, cfg.FirstLeader, cfg.Backwards = time.Now(), members, layout%members, layout >= members
	cfg.LimitsMachines = true
	return cfg
}

// restoreSnapshot must follow loop.Drive, since a TTL node or a container sets a timer.
func (c *Cluster) restoreSnapshot() {
	origin := c.template.config().Origin
	if origin == nil {
		return
	}
	image := origin()
	if image.Tree.Len()-builtInNodes > largestShownWhole {
		c.changes = &treeChanges{origin: image.Tree.Clone(), paths: make(map[string]struct{})}
		c.srv.Cluster().Changed = c.changes.note
	}
	c.srv.Restore(image)
}

// SetElectionTime applies to later elections, unless the user has fixed their time.
func (c *Cluster) SetElectionTime(d time.Duration) {
	if !c.template.hasElectionTime {
		c.srv.SetElectionTime(d)
	}
}
