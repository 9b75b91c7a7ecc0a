package deep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After the kind of bug that recovery in HDFS's quorum journal has had. A new
// active name node adopts the longest log that it finds. That may be an old
// writer's unfinished batch, on a journal that has missed a whole term. The twin
// prefers the log of the latest writer.
func qjmRecovery(e *env) {
	batches := []int{1, 4, 1, 2, 5, 1, 1, 3, 1} // how many edits each sync has
	e.bystanders(2, 10, 4*sec)
	journals := make(journalSet, 3)
	for i := range journals {
		j := &journalNode{}
		journals[i] = j
		e.Service(fmt.Sprint("journal", i), func(p *sim.Process) error { return trackLink(p, &j.online) })
	}
	var committed []string
	begun := 0
	serve := func(p *sim.Process, online *bool, epoch int64) error {
		var best journalNode
		inSync := journals.call(p, online, epoch, func(j *journalNode) {
			if e.flawed || j.writer == best.writer {
				if len(j.edits) > len(best.edits) {
					best = *j
				}
			} else if j.writer > best.writer {
				best = *j
			}
		})
		for edits := best.edits; len(inSync) >= journalQuorum; {
			inSync = inSync.call(p, online, epoch, func(j *journalNode) { j.writer, j.edits = epoch, edits })
			if len(inSync) < journalQuorum {
				break
			}
			if len(edits) < len(committed) || !slices.Equal(edits[:len(committed)], committed) {
				return errors.New("recovery has lost a committed edit")
			}
			committed = edits
			p.Sleep(5 * sec)
			if begun == len(batches) {
				break
			}
			edits = slices.Concat(edits, slices.Repeat([]string{fmt.Sprint("batch", begun)}, batches[begun]))
			begun++
		}
		return nil
	}
	for i := range 2 {
		e.Service(fmt.Sprint("namenode", i), func(p *sim.Process) error {
			online := false
			p.Go("link", func() error { return trackLink(p, &online) })
			for c := p.Client(); begun < len(batches); p.Sleep(2 * sec) {
				session, _ := ownEphemeral(p, "/active")
				_, lock, err := get(c, "/active")
				if err != nil || lock.EphemeralOwner != session {
					continue
				}
				if err := serve(p, &online, lock.Czxid); err != nil {
					return err
				}
				if !e.flawed {
					removeIfOwn(c, "/active", session)
				} else if c.SessionID() == session {
					_ = remove(c, "/active")
				}
			}
			return nil
		})
	}
}

const journalQuorum = 2

type journalNode struct {
	online           bool
	promised, writer int64 // epochs
	edits            []string
}

type journalSet []*journalNode

// call has each journal handle a request, and returns those that did. The rest are left out for the term.
func (s journalSet) call(p *sim.Process, online *bool, epoch int64, handle func(*journalNode)) (answered journalSet) {
	for _, j := range s {
		if len(answered) < journalQuorum { // The writer waits only for a quorum.
			p.Sleep(20 * ms)
		}
		if *online && j.online && epoch >= j.promised {
			j.promised = epoch
			handle(j)
			answered = append(answered, j)
		}
	}
	return answered
}

// trackLink takes a machine to be on the network while it is connected to ZooKeeper.
func trackLink(p *sim.Process, online *bool) error {
	defer func() { *online = false }()
	events := p.Client().SessionEvents(p.Context())
	*online = p.Client().State() == zk.StateHasSession
	for event := range events {
		*online = event.State == zk.StateHasSession
	}
	return nil
}
