package recipes_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zktest"
)

// peer is another library's lock.
type peer struct{ lock, unlock func() error }

func stockConn(t testing.TB, servers []string, dial zk.Dialer) *zk.Conn {
	conn, _, err := zk.Connect(servers, 10*time.Second, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	wantErr(t, err, nil)
	t.Cleanup(conn.Close)
	return conn
}

func goPeer(t *testing.T, env *zktest.Env, path string) peer {
	l := zk.NewLock(stockConn(t, env.Servers(), env.Dial), path, anyone)
	return peer{l.Lock, l.Unlock}
}

func curatorPeer(t *testing.T, env *zktest.Env, path string) peer {
	var jars []string
	for _, name := range []string{"curator-recipes", "curator-framework", "curator-client", "zookeeper", "guava", "slf4j-nop"} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	realzk.Require(t, append(jars, "/usr/bin/javac")...)
	return programPeer(t, realzk.Java, "-XX:TieredStopAtLevel=1", "-cp", strings.Join(jars, ":"), "testdata/CuratorPeer.java", env.Servers()[0], path)
}

func kazooPeer(t *testing.T, env *zktest.Env, path string) peer {
	realzk.Require(t, "/usr/lib/python3/dist-packages/kazoo")
	return programPeer(t, "/usr/bin/python3", "testdata/kazoo_peer.py", env.Servers()[0], path)
}

func programPeer(t *testing.T, program string, args ...string) peer {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	input, output := got(cmd.StdinPipe()).must(t), bufio.NewReader(got(cmd.StdoutPipe()).must(t))
	wantErr(t, cmd.Start(), nil)
	t.Cleanup(func() { _ = cmd.Wait() })
	step := func(line string) error {
		fmt.Fprintln(input, line)
		_, err := output.ReadString('\n')
		return err
	}
	return peer{func() error { return step("lock") }, func() error { return step("unlock") }}
}

func TestMutexExcludesOtherLibraries(t *testing.T) {
	t.Parallel()
	for name, newPeer := range map[string]func(*testing.T, *zktest.Env, string) peer{
		"zk.Lock": goPeer, "Curator": curatorPeer, "kazoo": kazooPeer,
	} {
		t.Run(name, func(t *testing.T) {
			server := realServer.Get(t).Addrs()[0]
			env := zktest.New(t, zktest.Servers(server))
			c, path := env.Client(), env.Path("lock")
			wantErr(t, recipes.CreatePath(t.Context(), c, path), nil)
			other, m := newPeer(t, env, path), recipes.NewRWMutex(c, path)

			for _, ours := range []func(context.Context) (*recipes.Hold, error){recipes.NewMutex(c, path).Lock, m.RLock} {
				wantErr(t, other.lock(), nil)
				wantErr(t, got(m.TryLock(t.Context())).err, recipes.ErrLocked)
				wantErr(t, got(m.TryRLock(t.Context())).err, recipes.ErrLocked)
				waiter := start(t.Context(), ours)
				awaitChildren(t, c, path, 2)
				wantErr(t, other.unlock(), nil)
				hold := (<-waiter).must(t)

				// The other has settled down to wait once it watches our node, as we do.
				node := got(m.Contenders(t.Context())).must(t)[0].Node
				theirs := start(t.Context(), valueless(func(context.Context) error { return other.lock() }))
				for watchers(server, node) < 2 {
					wantEqual(t, "both hold", len(theirs) > 0, false)
				}
				unlock(t, hold)
				(<-theirs).must(t)
				wantErr(t, other.unlock(), nil)
			}
		})
	}
}

// watchers asks a real server how many sessions watch a node.
func watchers(server, node string) int {
	_, sessions, _ := strings.Cut(realzk.Ask(server, "wchp"), node+"\n")
	sessions, _, _ = strings.Cut(sessions, "/")
	return len(strings.Fields(sessions))
}
