package published

import (
	"time"

	"github.com/docker/leadership"
	"github.com/docker/libkv/store/zookeeper"
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// libkvWatch states that a watcher comes to see the last value that was written.
func libkvWatch(w *sim.World) {
	_, _ = w.Admin().Create("/config", []byte("v0"), 0, zk.WorldACL(zk.PermAll))
	w.Go("writer", func(p *sim.Process) error {
		kv, err := zookeeper.New(p.Servers(), nil)
		if err != nil {
			return err
		}
		return kv.Put("config", []byte("v1"), nil)
	})
	var seen string
	w.Service("watcher", func(p *sim.Process) error {
		kv, err := zookeeper.New(p.Servers(), nil)
		if err != nil {
			return err
		}
		values, err := kv.Watch("config", nil)
		if err != nil {
			return err
		}
		for pair := range values {
			seen = string(pair.Value)
		}
		return nil
	})
	w.Eventually(func() error {
		stored, _, err := w.Admin().Get("/config")
		if err == nil && seen != string(stored) {
			return violation("the watcher has %s, and ZooKeeper has %s", seen, stored)
		}
		return err
	})
}

// leadershipElection states only that two leaders do not last, which is the least that an election can promise.
func leadershipElection(w *sim.World) {
	leaders := make(map[string]bool)
	w.Eventually(func() error { return atMostOne(leaders, "lead") })
	for _, name := range []string{"a", "b"} {
		w.Service(name, func(p *sim.Process) error {
			defer delete(leaders, name)
			kv, err := zookeeper.New(p.Servers(), nil)
			if err != nil {
				return err
			}
			for {
				elected, failed := leadership.NewCandidate(kv, "leader", name, 15*time.Second).RunForElection()
				for err = nil; err == nil; {
					select {
					case leaders[name] = <-elected:
					case err = <-failed:
					}
				}
				leaders[name] = false
				time.Sleep(time.Second)
			}
		})
	}
}
