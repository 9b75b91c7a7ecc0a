package provoke

import (
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// countedTicks renews its inventory entry on every 600th tick of its main loop, if the
// session has changed. The inventory feeds a daily report, so twenty minutes is soon enough.
func countedTicks(w *sim.World) {
	const ticksPerCheck = 600
	prepare(w, "/inventory")
	services(w, func(h host) {
		entry := "/inventory/" + h.Name()
		session := h.register(entry)
		ticks := 0
		for range time.Tick(2 * time.Second) {
			ticks++
			if ticks%ticksPerCheck == 0 && h.c.SessionID() != session {
				session = h.register(entry)
			}
		}
	}, "agent")
}

// flapDamping keeps a backend that has lost its session out of the pool, for longer each
// time, so that a bad link cannot keep moving traffic. It always comes back.
func flapDamping(w *sim.World) {
	prepare(w, "/pool")
	services(w, func(h host) {
		for penalty := 15 * time.Minute; ; penalty = min(2*penalty, 2*time.Hour) {
			h.awaitExpiry(h.register("/pool/" + h.Name()))
			h.work("sitting out a penalty", penalty)
		}
	}, "backend-1", "backend-2")
}

// registerOnDemand advertises a builder's warm cache with each build that it is sent.
// Builds reach it by its host name, so a missing advert costs at most a cache miss.
func registerOnDemand(w *sim.World) {
	prepare(w, "/warm")
	services(w, func(h host) {
		var mu sync.Mutex
		var session int64
		listen(func(string) int {
			mu.Lock()
			defer mu.Unlock()
			if session != h.session() {
				session = h.register("/warm/" + h.Name())
			}
			return http.StatusOK
		})
	}, "builder")
	services(w, func(h host) {
		for {
			for !call("builder", "/build") {
				h.Sleep(time.Second)
			}
			h.Sleep(3 * time.Hour)
		}
	}, "scheduler")
}

// rolloutMarker shows that it is ready for as long as the rollout lasts. Nobody reads the
// marker after that, so it is neither deleted nor made again.
func rolloutMarker(w *sim.World) {
	names := []string{"web-1", "web-2"}
	prepare(w, "/ready", "/rollout")
	services(w, func(h host) {
		for {
			if state, _ := h.get("/rollout"); state == "done" {
				return
			}
			h.awaitExpiry(h.register("/ready/" + h.Name()))
		}
	}, names...)
	w.Driver("deployer", process(func(h host) {
		for len(h.list("/ready")) < len(names) {
			h.Sleep(2 * time.Second)
		}
		h.set("/rollout", "done")
	}))
}

// freshName takes a new worker id for each session, because ids must never be reused.
// The old name stays empty for good, and the worker is back at once under the new one.
func freshName(w *sim.World) {
	digitToLetter := func(digit rune) rune { return digit - '0' + 'q' }
	prepare(w, "/ids", "/workers")
	services(w, func(h host) {
		for {
			id := h.set("/ids", h.Name())
			home := "/workers/" + strings.Map(digitToLetter, strconv.Itoa(int(id)))
			h.create(home, zk.FlagPersistent)
			h.awaitExpiry(h.register(home + "/alive"))
		}
	}, "minter-1", "minter-2")
}

// quarantine takes a store that has lost its session out of service until an operator
// readmits it. It files a ticket that outlives it, and the operator works through those.
func quarantine(w *sim.World) {
	prepare(w, "/stores", "/quarantine")
	services(w, func(h host) {
		readmitted := make(chan struct{})
		go listen(func(string) int {
			select {
			case readmitted <- struct{}{}:
				return http.StatusOK
			default:
				return http.StatusConflict
			}
		})
		filed := "/quarantine/" + h.Name()
		for {
			if slices.Contains(h.list("/quarantine"), filed) {
				h.Logf("waiting for the operator")
				<-readmitted
				h.remove(filed)
			}
			h.awaitExpiry(h.register("/stores/" + h.Name()))
			h.create(filed, zk.FlagPersistent)
		}
	}, "store")
	services(w, func(h host) {
		for range time.Tick(2 * time.Hour) {
			for _, filed := range h.list("/quarantine") {
				h.Logf("readmitted %s: %t", filed, call(path.Base(filed), "/readmit"))
			}
		}
	}, "operator")
}

// rebuildFirst is a replica that may have missed updates once its session has ended. It
// must not be listed until it has verified every segment, and needs no session for that.
func rebuildFirst(w *sim.World) {
	const segments = 500
	prepare(w, "/replicas")
	services(w, func(h host) {
		for {
			listed := h.dial()
			listed.awaitExpiry(listed.register("/replicas/" + h.Name()))
			listed.c.Close()
			for range segments {
				h.work("verifying a segment", 3*time.Second)
			}
		}
	}, "replica")
}

// livenessProbe registers once, and reports itself unhealthy when that session has ended.
// Its supervisor restarts it after three failed probes, and so it registers again.
func livenessProbe(w *sim.World) {
	const failureThreshold = 3
	prepare(w, "/apps")
	services(w, func(h host) {
		var expired atomic.Bool
		go listen(func(path string) int {
			if path == "/quit" {
				os.Exit(1)
			}
			if expired.Load() {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		})
		h.awaitExpiry(h.register("/apps/" + h.Name()))
		expired.Store(true)
	}, "app")
	services(w, func(h host) {
		failures := 0
		for range time.Tick(5 * time.Minute) {
			failures++
			if call("app", "/healthz") {
				failures = 0
			}
			if failures >= failureThreshold {
				h.Logf("restarting the app")
				call("app", "/quit") // The next probe shows whether it worked.
			}
		}
	}, "supervisor")
}
