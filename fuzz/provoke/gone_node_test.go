package provoke

import (
	"sync"
	"time"

	"github.com/zksim/zksim/sim"
)

// briefly is a job that keeps a ticket in dir while it works for d.
func briefly(dir string, d time.Duration) func(*sim.Process) error {
	return process(func(h host) {
		t := h.enqueue(dir)
		h.work("working", d)
		h.remove(t.path)
	})
}

// skipRelisting leads without listing again once the only node ahead of it has gone.
// Sequence numbers only grow, so nobody can have got in front.
func skipRelisting(w *sim.World) {
	prepare(w, "/election")
	services(w, func(h host) {
		for {
			t := h.enqueue("/election")
			ahead, inLine := h.ahead(t)
			h.work("loading a snapshot", 15*time.Second)
			if len(ahead) == 1 {
				h.awaitGone(ahead[0])
			} else if len(ahead) > 1 {
				inLine = h.awaitTurn(t)
			}
			if inLine && h.c.SessionID() == t.session {
				h.Logf("leading")
				h.awaitExpiry(t.session)
			}
		}
	}, "candidate-1", "candidate-2", "candidate-3")
}

// checkpoint waits for each transaction in one listing, and then writes to its own disk.
// One that has gone is over, and those that begin later belong to the next checkpoint.
func checkpoint(w *sim.World) {
	prepare(w, "/transactions")
	w.Go("short", briefly("/transactions", 4*time.Second))
	w.Go("long", briefly("/transactions", 8*time.Second))
	services(w, func(h host) {
		h.Sleep(2 * time.Second)
		for {
			for _, transaction := range h.line("/transactions") {
				h.awaitGone(transaction)
			}
			h.work("writing a checkpoint", time.Second)
			h.Sleep(6 * time.Hour)
		}
	}, "checkpointer")
}

// awaitReturn picks a volume from a listing, and from then on its files are only there.
// If the volume has gone, the watch is a wait for it to come back, which it does.
func awaitReturn(w *sim.World) {
	prepare(w, guards, "/volumes")
	services(w, func(h host) {
		entry := "/volumes/" + h.Name()
		session := h.register(entry)
		h.awaitExpiryOr(session, time.After(6*time.Second))
		h.release(entry, session)
		h.work("scrubbing the disk", 45*time.Minute)
		for {
			h.awaitExpiry(h.register(entry))
		}
	}, "volume")
	services(w, func(h host) {
		var volumes []string
		for pause := time.Second; len(volumes) == 0; pause = min(2*pause, time.Minute) {
			h.Sleep(pause)
			volumes = h.list("/volumes")
		}
		h.work("spooling files", 3*time.Second)
		for {
			owner, changed := h.watch(volumes[0])
			h.Logf("uploading: %t", owner != 0)
			<-changed
		}
	}, "uploader")
}

// warmOnce lets one server warm a shared cache while the others hold back. Once the marker
// has gone they just serve: if the warmer died, the cache fills on demand.
func warmOnce(w *sim.World) {
	prepare(w, guards)
	services(w, func(h host) {
		c := h.claim("/warming")
		if c.won {
			h.work("warming the cache", 100*time.Millisecond)
			h.release("/warming", c.owner)
		} else if c.owner != 0 {
			<-c.changed
		}
		h.Logf("serving")
	}, "server-1", "server-2", "server-3")
}

// gracePeriod has a standby that finds the primary gone wait half an hour for its return,
// since a failover costs more than a restart. After that it does take over.
func gracePeriod(w *sim.World) {
	const seat = "/primary"
	services(w, func(h host) {
		for {
			h.awaitExpiry(h.register(seat))
			h.work("replaying the journal", 20*time.Minute)
		}
	}, "primary")
	services(w, func(h host) {
		h.Sleep(5 * time.Second)
		for {
			if c := h.claim(seat); c.won {
				h.awaitExpiry(c.owner)
			}
			h.awaitLongAbsence(seat, 30*time.Minute)
		}
	}, "standby")
}

// awaitLongAbsence returns once it has seen no ephemeral node at path for the whole of d.
func (h host) awaitLongAbsence(path string, d time.Duration) {
	for {
		owner, changed := h.watch(path)
		var elapsed <-chan time.Time
		if owner == 0 {
			elapsed = time.After(d)
		}
		select {
		case <-changed:
		case <-elapsed:
			return
		}
	}
}

// periodicPurge skips its round if a peer is at it, and only waits to log the end.
// Each purge covers all that is due, so the next makes up for one that died.
func periodicPurge(w *sim.World) {
	prepare(w, guards)
	services(w, func(h host) {
		rounds := time.Tick(2 * time.Hour)
		for {
			if c := h.claim("/purging"); c.won {
				h.work("purging", 2*time.Second)
				h.release("/purging", c.owner)
			} else {
				h.awaitGone("/purging")
				h.Logf("a peer's purge has ended")
			}
			<-rounds
		}
	}, "purger-1", "purger-2")
}

// profiler follows the jobs that are running when it starts, each in a goroutine, and is done
// when they have ended. A job that ends before the profiler has attached needs no profile.
func profiler(w *sim.World) {
	prepare(w, "/jobs")
	w.Go("job-1", briefly("/jobs", 7*time.Second))
	w.Go("job-2", briefly("/jobs", 9*time.Second))
	services(w, func(h host) {
		h.Sleep(2 * time.Second)
		var followers sync.WaitGroup
		for _, job := range h.list("/jobs") {
			followers.Go(func() {
				h.work("attaching", 4*time.Second)
				if owner, changed := h.watch(job); owner != 0 {
					<-changed // An expiry also ends the profile, which is only a sample.
				}
			})
		}
		followers.Wait()
		h.Logf("the profiles are ready")
	}, "profiler")
}
