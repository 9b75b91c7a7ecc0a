package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const sessionTimeout = 10 * time.Second

// goZookeeperScenarios run the unmodified zk.Lock of go-zookeeper v1.0.4. Their
// twins run recipes.Mutex on the same client, under the same checks.
func goZookeeperScenarios() []Scenario {
	options := []sim.Option{sim.Runs(20_000), sim.Faults(2, sim.Disconnect, sim.Delay, sim.Partition, sim.Pause)}
	return []Scenario{{
		Name: "go-zookeeper-lock", About: "zk.Lock returns nil to a session that has no lock node",
		Run: stockContest(lockStock, ownsWhenLocked), Twin: stockContest(lockRecipe, ownsWhenLocked), Options: options, Flawed: true,
	}, {
		Name: "go-zookeeper-orphan", About: "zk.Lock leaves its node behind when a call fails while it waits",
		Run: stockContest(lockStock, ownsNoneWhenRefused), Twin: stockContest(lockRecipe, ownsNoneWhenRefused), Options: options, Flawed: true,
	}}
}

// locker connects and tries to lock. The connection is returned even if that fails.
type locker func(p *sim.Process) (conn zkclient.Conn, unlock func() error, err error)

func lockStock(p *sim.Process) (zkclient.Conn, func() error, error) {
	conn, _, err := zk.Connect(p.Servers(), sessionTimeout, zk.WithDialer(p.Dial), zk.WithLogger(p.Logger()))
	if err != nil {
		return nil, nil, err
	}
	lock := zk.NewLock(conn, lockPath, openACL)
	return conn, lock.Unlock, lock.Lock()
}

func lockRecipe(p *sim.Process) (zkclient.Conn, func() error, error) {
	client, err := zkclient.Connect(p.Context(), p.Servers(), sessionTimeout, zkclient.WithDialer(p.Dial))
	if err != nil {
		return nil, nil, err
	}
	hold, err := recipes.NewMutex(client, lockPath).Lock(p.Context())
	return client, func() error { return hold.Unlock(context.Background()) }, err
}

func stockContest(lock locker, check func(session zkmem.Session, lockErr error) error) sim.Scenario {
	return func(w *sim.World) {
		mustCreate(w, lockPath)
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				conn, unlock, lockErr := lock(p)
				if conn == nil {
					return lockErr
				}
				defer conn.Close()
				p.Logf("Lock returns %v", lockErr)
				// No lock can know that its session has just expired, so only a live one is checked.
				sessions := w.Server().Sessions()
				if i := slices.IndexFunc(sessions, func(s zkmem.Session) bool { return s.ID == conn.SessionID() }); i >= 0 {
					if err := check(sessions[i], lockErr); err != nil {
						return err
					}
				}
				if lockErr == nil {
					p.Sleep(time.Minute)
					_ = unlock() // If it fails, Close removes the node.
				}
				return nil
			})
		}
	}
}

func ownsWhenLocked(session zkmem.Session, lockErr error) error {
	if lockErr == nil && len(session.Ephemerals) == 0 {
		return errors.New("the lock was granted, but the client's session owns no node under " + lockPath)
	}
	return nil
}

func ownsNoneWhenRefused(session zkmem.Session, lockErr error) error {
	if lockErr != nil && len(session.Ephemerals) > 0 {
		return fmt.Errorf("the lock was refused (%w), but its node stays, and blocks everyone while the session lives", lockErr)
	}
	return nil
}
