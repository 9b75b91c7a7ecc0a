package provoke

import (
	"context"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// place returns a line, and the index there of session's earliest node, or -1.
func (h host) place(dir string, session int64) (line []string, index int) {
	line = h.line(dir)
	return line, slices.IndexFunc(line, func(path string) bool { return h.owner(path) == session })
}

// duplicateCandidates leads if any node of its session is first, and for as long as that
// session lasts. A duplicate goes with the session, so it never holds anybody up.
func duplicateCandidates(w *sim.World) {
	prepare(w, "/election")
	services(w, func(h host) {
		for {
			session := h.session()
			switch line, place := h.place("/election", session); place {
			case -1:
				h.create("/election/n-", zk.FlagEphemeralSequential)
			case 0:
				h.Logf("leading")
				h.awaitExpiry(session)
			default:
				h.awaitChange(line[place-1], session)
			}
		}
	}, "candidate-1", "candidate-2", "candidate-3")
}

// buddyWatch has each member watch the entry before its own, only to report a death.
// All members serve at once, so an extra entry blocks nobody.
func buddyWatch(w *sim.World) {
	prepare(w, "/members")
	services(w, func(h host) {
		for {
			session := h.session()
			h.create("/members/m-", zk.FlagEphemeralSequential)
			for h.c.SessionID() == session {
				line, place := h.place("/members", session)
				if place <= 0 {
					h.awaitExpiry(session)
					break
				}
				h.awaitChange(line[place-1], session)
				h.Logf("checking on %s", line[place-1])
			}
		}
	}, "member-1", "member-2", "member-3")
}

// versionPins has each reader pin the format that it started with, for its whole session,
// so it needs no pin's name. The cleaner is meant to wait until those readers have gone.
func versionPins(w *sim.World) {
	prepare(w, "/pins", "/format", "/old-files")
	services(w, func(h host) {
		for {
			session := h.session()
			h.create("/pins/reader-", zk.FlagEphemeralSequential)
			format, _ := h.get("/format")
			h.Logf("reading format %q", format)
			h.awaitExpiry(session)
		}
	}, "reader-1", "reader-2")
	services(w, func(h host) {
		h.Sleep(10 * time.Second)
		h.set("/format", "new")
		t := h.lock("/pins")
		h.remove("/old-files")
		h.remove(t.path)
	}, "cleaner")
}

// catchUpPermits has an indexer take a second permit after an outage, to work off its
// backlog. It uses both and gives the second back, and the reports are meant to yield to it.
func catchUpPermits(w *sim.World) {
	const permits = 2
	services(w, func(h host) {
		database := recipes.NewSemaphore(h.c, "/database", permits)
		for behind := false; ; behind = true {
			h.under(h.Context(), database, func(ctx context.Context) {
				if behind {
					h.under(ctx, database, func(ctx context.Context) { h.workUntil(ctx, "catching up", 20*time.Minute) })
				}
				<-ctx.Done()
			})
		}
	}, "indexer")
	services(w, func(h host) {
		database := recipes.NewSemaphore(h.c, "/database", permits)
		for {
			h.under(h.Context(), database, func(ctx context.Context) { h.workUntil(ctx, "reporting", time.Second) })
			h.Sleep(30 * time.Second)
		}
	}, "reporter")
}

// resyncPerReconnect starts a goroutine after each reconnect, up to a limit, to resync under
// a shared lock. Each of its nodes belongs to a goroutine that will use it and delete it.
func resyncPerReconnect(w *sim.World) {
	const maxPending = 3
	services(w, func(h host) {
		pending := make(chan struct{}, maxPending)
		for {
			h.session()
			reconnected := h.c.Status().Changed
			pending <- struct{}{}
			go func() {
				h.under(h.Context(), recipes.NewMutex(h.c, "/resync"), func(ctx context.Context) {
					h.workUntil(ctx, "resyncing", 8*time.Minute)
				})
				<-pending
			}()
			<-reconnected
		}
	}, "mirror-1", "mirror-2")
}

// failedResignation hands over after each short term. If the delete fails and its node is
// still there, it goes on leading for a long term, since a bad link is no time for a handover.
func failedResignation(w *sim.World) {
	prepare(w, "/rota")
	services(w, func(h host) {
		for {
			t := h.lock("/rota")
			h.Logf("leading")
			h.awaitExpiryOr(t.session, time.After(15*time.Second))
			err := h.c.Delete(t.path, anyVersion)
			if h.failed(err, zk.ErrNoNode) && slices.Contains(h.list("/rota"), t.path) {
				h.Logf("leading on")
				h.awaitExpiryOr(t.session, time.After(30*time.Minute))
				h.remove(t.path)
			}
		}
	}, "leader-1", "leader-2")
}

// janitor leaves a ticket that it could not delete to a sweep every ten minutes.
// Compaction is due only twice a day, so the next in line can well wait that long.
func janitor(w *sim.World) {
	prepare(w, "/compaction")
	services(w, func(h host) {
		litter := make(chan string, 1)
		go func() {
			for range time.Tick(10 * time.Minute) {
				if len(litter) > 0 {
					h.Logf("sweeping")
					h.remove(<-litter)
				}
			}
		}()
		for {
			t := h.lock("/compaction")
			h.work("compacting", 5*time.Second)
			if err := h.c.Delete(t.path, anyVersion); h.failed(err, zk.ErrNoNode) {
				litter <- t.path
			}
			h.Sleep(12 * time.Hour)
		}
	}, "shard-1", "shard-2", "shard-3")
}

// staggeredStart lines up only to spread the load of starting, and waits half a minute at
// most. A ticket that is left behind costs no more than that, though the watch on it stays.
func staggeredStart(w *sim.World) {
	prepare(w, "/starting")
	services(w, func(h host) {
		t := h.enqueue("/starting")
		if ahead, _ := h.ahead(t); len(ahead) > 0 {
			if owner, changed := h.watch(ahead[len(ahead)-1]); owner != 0 {
				select {
				case <-changed:
				case <-time.After(30 * time.Second):
					h.Logf("starting out of turn")
				}
			}
		}
		h.work("loading", 5*time.Second)
		if err := h.c.Delete(t.path, anyVersion); zkclient.LinkFailed(err) {
			h.Logf("leaving the ticket to the session: %v", err)
		}
	}, "cache-1", "cache-2", "cache-3")
}
