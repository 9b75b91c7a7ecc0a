package deep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Milvus issue 12951. The root coordinator changes its metadata, tells the
// data nodes, and then notes that it has. Restarted, it sends an unnoted message
// again, for which it looks up a collection that it may just have dropped. The
// twin tells the data nodes first, and skips a collection that is gone.
func milvusDDL(e *env) {
	e.mkdir("/requests", "/collections", "/unsent", "/checkpoint", "/epoch")
	e.bystanders(3, 10, sec)
	var stream []string // The message queue is a system of its own.
	e.Go("proxy", func(p *sim.Process) error {
		for i, request := range []string{"create-a", "create-b", "create-c", "drop-b", "create-d", "create-e", "drop-a", "create-f"} {
			p.Sleep(1150 * ms)
			_ = create(p.Client(), fmt.Sprint("/requests/", i), request, 0)
		}
		return nil
	})
	e.Service("rootcoord", func(p *sim.Process) error {
		c := p.Client()
		fence, err := fenceEarlierWrites(c, "/epoch")
		if err != nil {
			return err
		}
		noteSent := func() { _ = multi(c, fence, opSet("/unsent", "", -1)) }
		send := func(message string) {
			p.Sleep(5 * ms)
			stream = append(stream, message)
		}
		if unsent, _, _ := get(c, "/unsent"); unsent != "" {
			_, collection, _ := strings.Cut(unsent, "-")
			_, _, err := get(c, "/collections/"+collection)
			if err == nil {
				send(unsent)
			} else if e.flawed {
				return errors.New("the root coordinator cannot start: no such collection")
			}
			noteSent()
		}
		for {
			ids, changed, err := listW(c, "/requests")
			if err != nil {
				return err
			}
			for _, id := range ids {
				request, _, err := get(c, "/requests/"+id)
				if errors.Is(err, zk.ErrNoNode) {
					continue
				}
				verb, collection, _ := strings.Cut(request, "-")
				change := opCreate("/collections/"+collection, "", 0)
				if verb == "drop" {
					change = opDelete("/collections/" + collection)
				}
				if !e.flawed {
					send(request)
				}
				if multi(c, fence, change, opSet("/unsent", request, -1), opDelete("/requests/"+id)) != nil {
					_ = remove(c, "/requests/"+id)
				}
				if e.flawed {
					send(request)
				}
				noteSent()
			}
			await(p, changed)
		}
	})
	served, consumed := map[string]bool{}, 0
	e.Service("datanode", func(p *sim.Process) error {
		for {
			p.Sleep(900 * ms)
			for consumed < len(stream) {
				verb, collection, _ := strings.Cut(stream[consumed], "-")
				served[collection] = verb == "create"
				consumed++
				_ = set(p.Client(), "/checkpoint", fmt.Sprint(consumed), -1)
			}
		}
	})
	e.Eventually(func() error {
		for _, collection := range []string{"a", "b", "c", "d", "e", "f"} {
			if _, exists := e.peek("/collections/" + collection); exists != served[collection] {
				return errors.New("the data node and the metadata disagree")
			}
		}
		return nil
	})
}
