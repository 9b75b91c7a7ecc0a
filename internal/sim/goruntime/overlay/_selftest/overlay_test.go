// Package selftest tries the overlay on a release of Go that nobody has tried it on. It uses only the standard library.
package selftest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var _ = http.DefaultClient // The edits to that package must compile too.

// process has the hooks of a process, and never switches or pauses.
type process struct{}

type timerSite = struct {
	Fired bool
	Left  int64
}

func (process) Point(bool, []uintptr) (switches, pauses bool) { return false, false }
func (process) TimerSet(int64) *timerSite                     { return nil }
func (process) Hostname() string                              { return "simulated" }
func (process) Exit(int)                                      { panic("exit") }
func (process) Print(string)                                  {}
func (process) Variables() *sync.Map                          { return new(sync.Map) }
func (process) TestLog(string)                                {}
func (process) TestFail()                                     {}
func (process) TestCleanup(func())                            {}

func panicked(value any) { panic(value) }

// simulate runs main as a process for a virtual hour, and then kills it.
func simulate(t *testing.T, seed uint64, main func()) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			synctest.Wait()
			t.ZksimBegin(process{}, panicked)
			t.ZksimSeed(seed)
			owner := t.ZksimNewOwner(process{}, panicked)
			go func() {
				t.ZksimJoin(owner)
				main()
			}()
			time.Sleep(time.Hour)
			for t.ZksimKill(owner) {
				synctest.Wait()
			}
		}()
		<-ended
	})
}

var packageMap = numbers()

func numbers() map[string]bool {
	m := make(map[string]bool)
	for i := range 30 {
		m[fmt.Sprint(i)] = true
	}
	return m
}

func keysOf(m map[string]bool) (order string) {
	for key := range m {
		order += key
	}
	return order
}

func selectOrder() (order string) {
	closed := make(chan struct{})
	close(closed)
	for range 30 {
		select {
		case <-closed:
			order += "a"
		case <-closed:
			order += "b"
		}
	}
	return order
}

func wakingOrder() (order string) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	for i := range 20 {
		workers.Go(func() {
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			time.Sleep(time.Second) // Time must pass while the others wait for the lock.
			order += fmt.Sprint(i)
		})
	}
	workers.Wait()
	return order
}

func TestChanceFollowsTheSeed(t *testing.T) {
	for name, draw := range map[string]func() string{
		"random numbers":      func() string { return fmt.Sprint(rand.Uint64()) },
		"a map":               func() string { return keysOf(numbers()) },
		"a package-level map": func() string { return keysOf(packageMap) },
		"select":              selectOrder,
		"goroutines":          wakingOrder,
	} {
		seen := make(map[string]bool)
		for seed := range uint64(20) {
			var first, again string
			simulate(t, seed, func() { first = draw() })
			simulate(t, seed, func() { again = draw() })
			if first != again {
				t.Fatalf("%s: one seed gave %q, and then %q", name, first, again)
			}
			seen[first] = true
		}
		if len(seen) == 1 {
			t.Errorf("%s: every seed gave the same", name)
		}
	}
}

func TestAProcessIsKilledWhereItWaits(t *testing.T) {
	hasUnwound := false
	simulate(t, 1, func() {
		defer func() { hasUnwound = true }()
		<-make(chan struct{})
	})
	if !hasUnwound {
		t.Error("its deferred call has not run")
	}
}

func TestAProcessHasAHostOfItsOwn(t *testing.T) {
	var name string
	var listenErr error
	simulate(t, 1, func() {
		name, _ = os.Hostname()
		_, listenErr = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	})
	if name != "simulated" || listenErr == nil {
		t.Errorf("its name is %q, and a real socket gave %v", name, listenErr)
	}
}
