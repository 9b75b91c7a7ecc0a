package deep

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/sim"
)

// After Kubernetes issue 59848. A kubelet that restarts lists its pods from
// the cache of any API server. One that is cut off from the store still shows a
// pod that has since moved, and the kubelet starts it again. The twin first
// learns the store's version, and ignores a cache that is older.
func kubernetesRelist(e *env) {
	type watchCache struct {
		pod     string
		version int32
		changed chan struct{}
	}
	nodes := []string{"node0", "node1"}
	e.seed("/pod", nodes[0])
	e.bystanders(3, 10, 3*sec)
	caches := make([]watchCache, 2)
	for i := range caches {
		cache := &caches[i]
		*cache = watchCache{version: -1, changed: make(chan struct{})}
		e.Service(fmt.Sprint("apiserver", i), func(p *sim.Process) error {
			for {
				pod, stat, changed, err := getW(p.Client(), "/pod")
				if err != nil {
					return err
				}
				watchers := cache.changed
				*cache = watchCache{pod, stat.Version, make(chan struct{})}
				close(watchers)
				await(p, changed)
			}
		})
	}
	running := map[string]bool{} // Containers outlive their kubelet.
	for _, node := range nodes {
		connections := 0
		e.Service("kubelet-"+node, func(p *sim.Process) error {
			c, cache := p.Client(), &caches[connections%len(caches)] // Each start takes the next API server.
			connections++
			var oldest int32
			if !e.flawed {
				catchUp(c)
				_, stat, err := get(c, "/pod")
				if err != nil {
					return err
				}
				oldest = stat.Version
			}
			for alive(p) {
				seen := *cache
				if seen.version >= oldest {
					oldest = seen.version
					if seen.pod == "leaving "+node {
						p.Sleep(2 * sec) // the grace period
						running[node] = false
						_ = set(c, "/pod", "deleted", seen.version)
					}
					running[node] = seen.pod == node
				}
				select {
				case <-seen.changed:
				case <-p.Context().Done():
				}
			}
			return nil
		})
	}
	e.Driver("statefulset", func(p *sim.Process) error {
		const versionsPerMove = 3
		c := p.Client()
		for move := range int32(3) {
			p.Sleep(10 * sec)
			_ = set(c, "/pod", "leaving "+nodes[move%2], move*versionsPerMove)
			for {
				pod, _, changed, _ := getW(c, "/pod")
				if pod == "deleted" {
					break
				}
				await(p, changed)
			}
			_ = set(c, "/pod", nodes[(move+1)%2], move*versionsPerMove+2)
		}
		return nil
	})
	e.Invariant(func() error {
		if running[nodes[0]] && running[nodes[1]] {
			return errors.New("the pod runs on two nodes")
		}
		return nil
	})
}
