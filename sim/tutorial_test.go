package sim_test

// The code of docs/tutorial.md.

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
)

// Register announces an instance for as long as its session lasts.
func Register(conn *zk.Conn, name string) error {
	for {
		_, err := conn.Create("/"+name, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if !errors.Is(err, zk.ErrConnectionClosed) && !errors.Is(err, zk.ErrNoServer) {
			return err
		}
	}
}

func TestRegister(t *testing.T) {
	srv := zkmem.Start(t)
	conn, _, err := zk.Connect([]string{srv.Addr()}, 10*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	if err := Register(conn, "web-1"); err != nil {
		t.Fatal(err)
	}
	if srv.Owner("/web-1") != conn.SessionID() {
		t.Fatalf("not registered:\n%s", srv.Tree())
	}
}

func registers(register func(*zk.Conn, string) error) sim.Scenario {
	return func(w *sim.World) {
		w.Go("web-1", func(p *sim.Process) error {
			conn, _, err := zk.Connect(p.Servers(), 10*time.Second, zk.WithDialer(p.Dial), zk.WithLogger(p.Logger()))
			if err != nil {
				return err
			}
			defer conn.Close()
			return register(conn, p.Name())
		})
	}
}

func TestRegisterFailsOnALostReply(t *testing.T) {
	f := mustFail(t, registers(Register))
	wantIs(t, f, zk.ErrNodeExists)
	t.Log(f)
}

// RegisterOnce also accepts a node that an earlier attempt has made.
func RegisterOnce(conn *zk.Conn, name string) error {
	for {
		err := Register(conn, name)
		if !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		exists, stat, err := conn.Exists("/" + name)
		switch {
		case exists && err == nil && stat.EphemeralOwner == conn.SessionID():
			return nil
		case exists && err == nil:
			return zk.ErrNodeExists
		}
	}
}

func TestRegisterOnce(t *testing.T) {
	sim.Check(t, registers(RegisterOnce), sim.Runs(200))
}
