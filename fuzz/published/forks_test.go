package published

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	dubbogo "github.com/dubbogo/go-zookeeper/zk"
	"github.com/go-zookeeper/zk"
	linkedin "github.com/linkedin/go-zk"
	samuel "github.com/samuel/go-zookeeper/zk"
	zdivision "github.com/z-division/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// client is what the forks have in common.
type client interface {
	Sync(path string) (string, error)
	Close()
}

type locker interface{ Lock() error }

const sessionTimeout = 10 * time.Second

var forks = map[string]func(servers []string) (client, locker, error){
	"go-zookeeper": func(servers []string) (client, locker, error) {
		conn, _, err := zk.Connect(servers, sessionTimeout)
		return conn, zk.NewLock(conn, "/lock", zk.WorldACL(zk.PermAll)), err
	},
	"samuel": func(servers []string) (client, locker, error) {
		conn, _, err := samuel.Connect(servers, sessionTimeout)
		return conn, samuel.NewLock(conn, "/lock", samuel.WorldACL(samuel.PermAll)), err
	},
	"z-division": func(servers []string) (client, locker, error) {
		conn, _, err := zdivision.Connect(servers, sessionTimeout)
		return conn, zdivision.NewLock(conn, "/lock", zdivision.WorldACL(zdivision.PermAll)), err
	},
	"linkedin": func(servers []string) (client, locker, error) {
		conn, _, err := linkedin.Connect(servers, sessionTimeout)
		return conn, linkedin.NewLock(conn, "/lock", linkedin.WorldACL(linkedin.PermAll)), err
	},
	"dubbogo": func(servers []string) (client, locker, error) {
		conn, _, err := dubbogo.Connect(servers, sessionTimeout)
		return conn, dubbogo.NewLock(conn, "/lock", dubbogo.WorldACL(dubbogo.PermAll)), err
	},
}

func TestACrashedProcessDoesNotPanic(t *testing.T) {
	for name, connect := range forks {
		t.Run(name, func(t *testing.T) {
			result := sim.Explore(t, func(w *sim.World) {
				w.Go("a", func(p *sim.Process) error {
					conn, _, err := connect(p.Servers())
					if err != nil {
						return err
					}
					defer conn.Close()
					defer conn.Sync("/") //nolint:errcheck // The point is a call after the crash.
					for i := 0; i < 3 && err == nil; i++ {
						_, err = conn.Sync("/")
					}
					return err
				})
			}, sim.Faults(1, sim.Crash), sim.Runs(100), sim.Seed(1))
			if result.Failure != nil || result.Faults[sim.Crash] == 0 {
				t.Fatal(result, result.Failure)
			}
		})
	}
}

// nextLine is the place of the line after the caller's.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line+1)
}

func TestAForkBorrowsItsBuffers(t *testing.T) {
	const runs, bufferSize = 100, 1536 << 10
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	sim.Check(t, func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			conn, _, err := forks["linkedin"](p.Servers())
			if err == nil {
				_, err = conn.Sync("/")
			}
			return err
		})
	}, noFaults, sim.Runs(runs))
	runtime.ReadMemStats(&after)
	const ballast = 64 << 20 // The search allocates at most this, once.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > ballast+runs*bufferSize/2 {
		t.Errorf("%d runs allocated %d bytes", runs, allocated)
	}
}

func TestATraceBlamesTheUsersLine(t *testing.T) {
	for name, connect := range forks {
		t.Run(name, func(t *testing.T) {
			lines := make(map[string]string)
			f := mustFail(t, func(w *sim.World) {
				w.Go("a", func(p *sim.Process) error {
					conn, lock, err := connect(p.Servers())
					if err != nil {
						return err
					}
					lines["sync"] = nextLine()
					_, syncErr := conn.Sync("/")
					lines["create"] = nextLine()
					lockErr := lock.Lock()
					return errors.Join(errors.New("show the trace"), syncErr, lockErr)
				})
			}, noFaults).Failure
			for call, line := range lines {
				var sources []string
				for _, step := range f.Trace {
					if step.Kind == sim.StepRequest && strings.Contains(step.Text, call) {
						sources = append(sources, step.Source)
					}
				}
				if len(sources) == 0 || strings.Join(sources, "") != strings.Repeat(line, len(sources)) {
					t.Errorf("%s is at %s, and not at %q:\n%v", call, line, sources, f)
				}
			}
		})
	}
}
