package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-zookeeper/zk"
)

// maxTakers is how many Takes on one Queue ask the server at a time. The rest wait for them.
const maxTakers = 32

// takerPool lends takers, the last used first, since that one knows the most.
type takerPool struct {
	turns chan struct{}
	mu    sync.Mutex
	idle  []*taker
}

func newTakerPool() *takerPool { return &takerPool{turns: make(chan struct{}, maxTakers)} }

func (p *takerPool) take(ctx context.Context, q *Queue, policy *retryPolicy) (*Item, error) {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t := p.borrow(q)
	defer p.giveBack(t)
	return (&take{taker: t, queue: q, policy: policy, line: takerLine{queue: q}}).run(ctx)
}

func (p *takerPool) borrow(q *Queue) *taker {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return &taker{backlog: backlog{dir: q.itemsDir(), threshold: q.threshold, inbox: newInbox()}}
	}
	t := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return t
}

func (p *takerPool) giveBack(t *taker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t)
}

// taker is what one Take leaves for the next.
type taker struct {
	backlog    backlog
	contention contention
	lineLength int // as it was last seen
}

// contention is how much a consumer has seen of others.
type contention int

const (
	alone     contention = iota // it claims without looking
	nearby                      // it probes first
	colliding                   // it also stands in line
)

// take is one call to Take.
type take struct {
	*taker
	queue  *Queue
	policy *retryPolicy // nil unless it is for Consume
	line   takerLine

	seen    contention // in this call
	waited  bool
	stall   stall
	chosen  probe
	skipped []probe // the free items before that one, which are for those ahead in line
	item    *Item   // nil until one is chosen
	hasTurn bool    // the client's, for a suspect
}

// errItemRefused marks a refusal that concerns one item, and not the queue.
var errItemRefused = errors.New("an item is out of reach")

func (t *take) run(ctx context.Context) (*Item, error) {
	err := t.queue.retry(ctx, t.claimNext)
	t.contention, t.lineLength = t.seen, t.line.length
	if t.line.ticket != nil {
		t.line.ticket.withdraw(ctx)
	}
	if err == nil {
		t.item.isSuspect = t.hasTurn
		t.awaitSkipped(ctx)
		return t.item, nil
	}
	defer t.endTurn()
	if t.item == nil {
		return nil, err
	}
	giveBack := t.item.thenOffer(t.item.claim.discard)
	if errors.Is(err, errItemRefused) { // The next Take goes on to the others.
		giveBack = t.item.claim.discard
		t.backlog.delay(t.chosen.candidate, refusedItemDelay)
	}
	if t.policy != nil { // The claim has counted an attempt, which closing the client would leave counted.
		var stop context.CancelFunc
		ctx, stop = withGrace(ctx, releaseGrace)
		defer stop()
	}
	if t.item.claim.id != "" {
		_ = t.queue.cleanUp(ctx, giveBack) // The first error is the one to report.
	} else if !errors.Is(err, errItemRefused) {
		t.backlog.add(t.chosen.candidate)
	}
	return nil, err
}

func (t *take) claimNext(l link) error {
	t.backlog.use(l)
	if t.contention < colliding || t.backlog.busyIsStale() {
		if err := t.backlog.recheckBusy(l); err != nil {
			return err
		}
	}
	for ; ; t.item = nil {
		if t.item == nil {
			if err := t.prepareClaim(l); err != nil {
				return err
			}
		}
		err := t.item.take(l)
		if err == nil {
			t.line.forgetPlace()
			return nil
		}
		if err := t.learnFrom(l, err); err != nil {
			return err
		}
	}
}

// chooseInTurn is choose that takes the client's turn for a suspect, or passes it over.
func (t *take) chooseInTurn(l link) error {
	t.endTurn()
	for {
		if err := t.choose(l); err != nil || t.policy == nil || !t.policy.suspects(t.chosen.attempts) {
			return err
		}
		turnEnded := t.queue.memo().Suspects.TryTake()
		t.hasTurn = turnEnded == nil
		if t.hasTurn {
			return nil
		}
		t.backlog.setAside(t.chosen.behind(turnEnded))
	}
}

func (t *take) endTurn() {
	if t.hasTurn {
		t.queue.memo().Suspects.End()
		t.hasTurn = false
	}
}

func (t *take) prepareClaim(l link) error {
	if err := t.chooseInTurn(l); err != nil {
		return err
	}
	node, err := t.queue.beside(l, t.queue.itemPath(t.chosen.number))
	if errors.Is(err, zk.ErrNoNode) {
		t.backlog.forget(0)
		return errAgain
	} else if err != nil {
		return err
	}
	t.backlog.remove(t.chosen.candidate)
	t.item = &Item{queue: t.queue, number: t.chosen.number, claim: claim{recipe: node, listedAt: t.backlog.listedAt}, inbox: t.backlog.inbox}
	if t.policy != nil {
		t.item.countAttempt(t.chosen.attempts)
	}
	firstFree := t.chosen
	if len(t.skipped) > 0 {
		firstFree = t.skipped[0]
	}
	t.item.claim.alsoOnClaim = append(t.item.attemptOps(), t.line.leaveOps(t.backlog.created, firstFree.number)...)
	if len(t.skipped) > 0 {
		t.item.claim.meanwhile = t.dropClaimedSkips
	}
	return nil
}

// learnFrom returns nil if a claim has failed in a way that leaves the Take free to choose again.
func (t *take) learnFrom(l link, err error) error {
	rider, riderFailed := errors.AsType[*riderError](err)
	switch {
	case riderFailed:
		t.backlog.add(t.chosen.candidate)
		t.item = nil
		return t.handleRiderError(l, rider)
	case errors.Is(err, ErrLocked):
		if t.contention > alone || len(t.backlog.candidates) > 0 {
			t.noteContention(colliding)
		}
		t.noteContention(nearby)
		t.backlog.setAside(probe{candidate: t.chosen.candidate, state: itemClaimed})
	case errors.Is(err, errNewerThanListing): // The queue was deleted and made again.
		t.backlog.forget(t.item.claim.czxid)
	case errors.Is(err, zk.ErrNoNode):
		t.noteContention(nearby)
	case errors.Is(err, zk.ErrNoAuth) && t.item.hasOwnACL(l):
		return fmt.Errorf("%w: %w", errItemRefused, err)
	default:
		return err
	}
	return nil
}

// handleRiderError deals with the failure of an operation that rode along with a claim.
func (t *take) handleRiderError(l link, rider *riderError) error {
	_, isFirstAttempt := rider.op.(*zk.CreateRequest)
	isOfLine := t.policy == nil || rider.index > 0
	switch {
	case isOfLine && errors.Is(rider.err, zk.ErrNoNode):
		t.line.forgetPlace()
		return nil
	case isOfLine:
		return t.line.closeIfRefused(rider.err)
	case errors.Is(rider.err, zk.ErrNoAuth):
		return rider.err
	case isFirstAttempt && errors.Is(rider.err, zk.ErrNoNode):
		return t.queue.makeBeside(l, t.queue.child(attemptsName))
	}
	return nil // The attempts have changed, and will be read again.
}

func (t *take) noteContention(c contention) {
	t.seen = max(t.seen, c)
	t.contention = max(t.contention, c)
}
