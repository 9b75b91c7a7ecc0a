package provoke

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func ephemeral(path, data string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: []byte(data), Acl: acl, Flags: zk.FlagEphemeral}
}

// tryReplace makes one attempt to put its own ephemeral node at path, whoever has it now.
func (h host) tryReplace(conn zkclient.Conn, path string) error {
	_, err := conn.Multi(&zk.DeleteRequest{Path: path, Version: anyVersion}, ephemeral(path, h.Name()))
	if errors.Is(err, zk.ErrNoNode) {
		_, err = conn.Create(path, []byte(h.Name()), zk.FlagEphemeral, acl)
	}
	return err
}

// replace takes path over, and returns the session that owns it.
func (h host) replace(path string) int64 {
	for {
		session := h.session()
		err := h.tryReplace(h.c, path)
		if !h.failed(err, zk.ErrNodeExists) && err == nil && h.c.SessionID() == session {
			return session
		}
	}
}

// preferredPrimary takes its route back from the fallback whenever it has a new session.
// Either can serve any request, and the fallback watches the route and stands by again.
func preferredPrimary(w *sim.World) {
	services(w, func(h host) {
		for {
			h.awaitExpiry(h.replace("/route"))
		}
	}, "primary")
	services(w, func(h host) {
		h.Sleep(5 * time.Second)
		for {
			h.awaitChange("/route", h.register("/route"))
		}
	}, "fallback")
}

// freshSession drops its connection at any sign of trouble, and takes its entry over with a
// new session. The name is its own, so the owner can only be an earlier session or life of it.
func freshSession(w *sim.World) {
	prepare(w, "/brokers")
	services(w, func(h host) {
		entry := "/brokers/" + h.Name()
		for {
			fresh := h.dial()
			session := fresh.replace(entry)
			trouble := fresh.c.Status().Changed
			if owner, changed := fresh.watch(entry); owner == session {
				select {
				case <-changed:
				case <-trouble:
				}
			}
			fresh.c.Close()
		}
	}, "broker")
}

// invalidateCache deletes the cached quote in the same multi that changes the price.
// The quote is stale whoever made it, and a new one is checked against the price's version.
func invalidateCache(w *sim.World) {
	prepare(w, "/price")
	services(w, func(h host) {
		for {
			change := &zk.SetDataRequest{Path: "/price", Data: []byte(time.Now().String()), Version: anyVersion}
			invalidate := &zk.DeleteRequest{Path: "/quote", Version: anyVersion}
			_, err := h.c.Multi(change, invalidate)
			if errors.Is(err, zk.ErrNoNode) {
				// The create proves that there is still no quote.
				_, err = h.c.Multi(change, ephemeral("/quote", ""), invalidate)
			}
			if h.failed(err, zk.ErrNodeExists) || err != nil {
				continue
			}
			price, version := h.get("/price")
			_, err = h.c.Multi(&zk.CheckVersionRequest{Path: "/price", Version: version}, ephemeral("/quote", price))
			h.failed(err, zk.ErrBadVersion, zk.ErrNodeExists) // The quote is optional.
			h.Sleep(20 * time.Second)
		}
	}, "pricer-1", "pricer-2")
}

// dirtyFlag merges requests for a rescan into one flag, and rescans on a timer besides.
// Whoever clears the flag rescans afterwards, which serves the peer that raised it too.
func dirtyFlag(w *sim.World) {
	const roundsPerFullScan = 3
	services(w, func(h host) {
		for round := 1; ; round++ {
			if round%roundsPerFullScan == 0 || h.create("/dirty", zk.FlagEphemeral) {
				h.Sleep(3 * time.Second) // Let more changes gather.
				h.remove("/dirty")
				h.work("rescanning", time.Second)
			}
			h.Sleep(7 * time.Second)
		}
	}, "scanner-1", "scanner-2")
}

// sharedAlert has any prober raise an alert when the backend fails it, and any clear it on
// success. The alert shows the latest probe, so it does not matter who raised it.
func sharedAlert(w *sim.World) {
	services(w, func(h host) {
		h.work("starting", 12*time.Second)
		listen(func(string) int { return http.StatusOK })
	}, "backend")
	services(w, func(h host) {
		for pause := 5 * time.Second; ; pause = min(pause+time.Second, time.Minute) {
			if call("backend", "/healthz") {
				h.remove("/alert")
			} else {
				h.create("/alert", zk.FlagEphemeral)
			}
			h.Sleep(pause)
		}
	}, "prober-1", "prober-2")
}

// publishAddress has each new leader replace the address that the last one left. The lock's
// lease is the guard, and a leader watches the address and mends it for as long as it leads.
func publishAddress(w *sim.World) {
	const term = 20 * time.Second
	services(w, func(h host) {
		leadership := recipes.NewMutex(h.c, "/leadership")
		for {
			h.under(h.Context(), leadership, func(ctx context.Context) {
				ctx, cancel := context.WithTimeout(ctx, term)
				defer cancel()
				h.publish(ctx, "/address")
			})
		}
	}, "master-1", "master-2")
}

// publish keeps its own node at path until ctx ends, and then leaves it there.
func (h host) publish(ctx context.Context, path string) {
	for ctx.Err() == nil {
		err := h.tryReplace(h.c.WithContext(ctx), path)
		if h.failed(err, zk.ErrNodeExists, ctx.Err()) || err != nil {
			continue
		}
		if owner, changed := h.watch(path); owner != 0 && owner == h.c.SessionID() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

// rebalance has a consumer that joins revoke every claim, so that partitions go back to their
// homes. Delivery is at least once, and each consumer watches its claims and contends again.
func rebalance(w *sim.World) {
	names := []string{"east", "west"}
	prepare(w, "/partitions")
	services(w, func(h host) {
		for _, home := range names {
			go h.consume("/partitions/"+home, home == h.Name())
		}
		for {
			session := h.session()
			for _, home := range names {
				h.remove("/partitions/" + home)
			}
			h.awaitExpiry(session)
		}
	}, names...)
}

// consume contends for a partition for ever. Its home consumer has a head start.
func (h host) consume(partition string, isHome bool) {
	for {
		if !isHome {
			h.Sleep(2 * time.Second)
		}
		if c := h.claim(partition); c.won {
			h.awaitChange(partition, c.owner)
		} else if c.owner != 0 {
			<-c.changed
		}
	}
}
