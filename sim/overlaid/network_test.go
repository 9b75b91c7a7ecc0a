package overlaid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// greeter is a service as people write it, with Go's default mux and a wait for a signal.
func greeter(*sim.Process) error {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		name, _ := os.Hostname()
		fmt.Fprint(w, name)
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()
	<-ctx.Done()
	return nil
}

func fetch(url string) (string, error) {
	reply, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func greeted(tolerate bool) sim.Scenario {
	return func(w *sim.World) {
		w.Service("one", greeter)
		w.Service("two", greeter)
		w.Driver("user", func(p *sim.Process) error {
			p.Sleep(time.Second)
			for _, host := range []string{"one", "two", "one.example.com", "TWO"} {
				name, err := fetch("http://" + host + ":8080/")
				if err != nil && !tolerate {
					return fmt.Errorf("%w: %w", errBug, err)
				}
				if err == nil && !strings.EqualFold(name, host[:3]) {
					return fmt.Errorf("%s answered for %s", name, host)
				}
			}
			return nil
		})
	}
}

func TestProcessesTalkHTTP(t *testing.T) {
	sim.Check(t, greeted(false), noFaults, sim.Runs(20))
	sim.Check(t, greeted(true), sim.Runs(300))
	replayEach(t, greeted(true), 300)
	f := mustFail(t, greeted(false), sim.Faults(1, sim.Crash))
	wantIs(t, f, errBug)
	wantText(t, f.String(), "FAULT crash")
}

func TestATraceShowsWhatProcessesSend(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		greeted(false)(w)
		w.Finally(func() error { return errBug })
	}, noFaults)
	wantText(t, f.String(), `user -> one  "GET / HTTP/1.1"`, `user <- one  "HTTP/1.1 200 OK"`)
}

// talking has a listener serve each connection, and a client dial it.
func talking(serve func(*net.TCPConn), client func(*net.TCPConn) error) sim.Scenario {
	return func(w *sim.World) {
		w.Service("far", func(*sim.Process) error {
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: 7})
			for err == nil {
				var conn *net.TCPConn
				if conn, err = listener.AcceptTCP(); err == nil {
					go serve(conn)
				}
			}
			return err
		})
		w.Driver("near", func(p *sim.Process) error {
			p.Sleep(time.Second)
			conn, err := net.DialTimeout("tcp", "far:7", 2*time.Second)
			if err != nil {
				return err
			}
			defer conn.Close()
			return client(conn.(*net.TCPConn))
		})
	}
}

func echo(conn *net.TCPConn) {
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

func TestAConnectionBehavesAsTCP(t *testing.T) {
	for name, scenario := range map[string]sim.Scenario{
		"much data, and a half close": talking(echo, func(conn *net.TCPConn) error {
			sent := bytes.Repeat([]byte("0123456789"), 500_000)
			go func() {
				buffers := net.Buffers{sent}
				_, _ = buffers.WriteTo(conn)
				_ = conn.CloseWrite()
			}()
			got, err := io.ReadAll(conn)
			return errors.Join(err, conn.SetKeepAlive(true), bugIf(!bytes.Equal(got, sent)))
		}),
		"a deadline": talking(echo, func(conn *net.TCPConn) error {
			_ = conn.SetReadDeadline(time.Now().Add(time.Second))
			_, err := conn.Read(make([]byte, 1))
			return bugIf(!errors.Is(err, os.ErrDeadlineExceeded))
		}),
		"a reader that never reads": talking(func(*net.TCPConn) {}, func(conn *net.TCPConn) error {
			_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
			_, err := conn.Write(make([]byte, 8<<20))
			return bugIf(!errors.Is(err, os.ErrDeadlineExceeded))
		}),
		"a write to the departed": talking(func(conn *net.TCPConn) { conn.Close() }, func(conn *net.TCPConn) error {
			_, first := conn.Write([]byte("x"))
			time.Sleep(time.Second)
			_, second := conn.Write([]byte("x"))
			return bugIf(first != nil || !errors.Is(second, syscall.EPIPE))
		}),
		"last words before an exit": talking(func(conn *net.TCPConn) {
			fmt.Fprint(conn, "bye")
			os.Exit(0)
		}, func(conn *net.TCPConn) error {
			got, err := io.ReadAll(conn)
			return errors.Join(err, bugIf(string(got) != "bye"))
		}),
	} {
		t.Run(name, func(t *testing.T) { sim.Check(t, scenario, noFaults, sim.Runs(5)) })
	}
}

func TestADialIntoAPartitionTimesOut(t *testing.T) {
	f := mustFail(t, talking(echo, func(*net.TCPConn) error { return nil }), sim.Faults(1, sim.Partition))
	if timeout, ok := errors.AsType[net.Error](f.Err); !ok || !timeout.Timeout() {
		t.Fatal(f)
	}
}

func TestNothingReachesTheRealNetwork(t *testing.T) {
	outside, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer outside.Close()
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		if _, err := net.Dial("tcp", outside.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("a dial of a real port: %w", err)
		}
		if _, err := net.Dial("udp", outside.Addr().String()); err == nil {
			return errors.New("it has sent UDP")
		}
		if addresses, err := net.LookupHost("any.invalid"); err != nil || !strings.HasPrefix(addresses[0], "10.") {
			return fmt.Errorf("a look-up gave %v, %w", addresses, err)
		}
		return nil
	}), noFaults, sim.Runs(2))
}

func TestLoopbackIsApartFromTheNetwork(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		if _, err := net.Listen("tcp", "localhost:7"); err != nil {
			return err
		}
		if _, err := net.Dial("tcp", "a:7"); !errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("a dial by the host's name: %w", err)
		}
		conn, err := net.Dial("tcp", "localhost:7")
		if err == nil && !conn.LocalAddr().(*net.TCPAddr).IP.IsLoopback() {
			return fmt.Errorf("a dial of localhost comes from %v", conn.LocalAddr())
		}
		return err
	}), noFaults, sim.Runs(2))
}

func TestProcessesTalkTLS(t *testing.T) {
	scenario := func(w *sim.World) {
		w.Go("a", func(*sim.Process) error {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.EnableHTTP2 = true
			server.StartTLS()
			reply, err := server.Client().Get(server.URL)
			if err != nil {
				return err
			}
			return errors.Join(reply.Body.Close(), bugIf(reply.StatusCode != http.StatusNotFound || reply.ProtoMajor != 2))
		})
	}
	sim.Check(t, scenario, sim.Runs(30))
}

func TestABrokenConnectionIsNoCleanEnd(t *testing.T) {
	sim.Check(t, talking(func(conn *net.TCPConn) {
		fmt.Fprint(conn, "first ")
		time.Sleep(time.Second)
		fmt.Fprint(conn, "second")
		conn.Close()
	}, func(conn *net.TCPConn) error {
		got, err := io.ReadAll(conn)
		return bugIf(err == nil && string(got) != "first second")
	}), sim.Faults(1, sim.Disconnect), sim.Runs(100))
}

var packageClient = &http.Client{Transport: &http.Transport{}}

func TestProcessesShareNoConnection(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		w.Service("far", func(*sim.Process) error {
			return http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) }))
		})
		seen := make(map[string]bool)
		for i, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				p.Sleep(time.Duration(i+1) * time.Second)
				reply, err := packageClient.Get("http://far")
				if err != nil {
					return err
				}
				defer reply.Body.Close()
				address, err := io.ReadAll(reply.Body)
				shared := seen[string(address)]
				seen[string(address)] = true
				return errors.Join(err, bugIf(shared))
			})
		}
	}, noFaults, sim.Runs(3))
}

func TestAServerThatClosesWithItsContextLeaksNothing(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		w.Service("web", func(p *sim.Process) error {
			server := &http.Server{Addr: ":80", ReadHeaderTimeout: time.Second}
			context.AfterFunc(p.Context(), func() { _ = server.Close() })
			return server.ListenAndServe()
		})
		w.Driver("user", func(*sim.Process) error {
			if reply, err := http.Get("http://web/"); err == nil {
				return reply.Body.Close()
			}
			return nil
		})
	}, sim.NoLeaks(), sim.Seed(1), sim.Runs(50))
}
