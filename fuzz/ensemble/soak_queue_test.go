package ensemble

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zksim/zksim/recipes"
)

const (
	queuePath = "/queue"
	// maxBacklog keeps producers from running away from the consumers.
	maxBacklog = 100
)

// queueLoad checks that an item that was put is acknowledged, by one consumer
// only, and that no two claims on it are live at once.
type queueLoad struct {
	*soak
	producers, consumers sync.WaitGroup
	taking               context.Context
	stopTaking           context.CancelFunc

	mu      sync.Mutex
	items   map[string]*itemRecord
	backlog map[string]bool // surely put, and surely not acknowledged
}

// itemRecord is what is known of an item since just before its Put.
type itemRecord struct {
	put        bool            // Put has succeeded
	acked      bool            // an Ack has succeeded
	maybeAcked bool            // an Ack has succeeded, or its outcome is unknown
	claim      context.Context // the latest that was seen live
	deliveries int
}

func newQueueLoad(s *soak) *queueLoad {
	l := &queueLoad{soak: s, items: make(map[string]*itemRecord), backlog: make(map[string]bool)}
	l.taking, l.stopTaking = context.WithCancel(s.ctx)
	for client := range s.clients {
		put := s.track(fmt.Sprintf("Put (%s)", client))
		acked := s.track(fmt.Sprintf("Ack (%s)", client))
		l.producers.Go(func() { l.produce(client, put) })
		l.consumers.Go(func() { l.consume(client, acked) })
	}
	return l
}

func (l *queueLoad) produce(client string, succeeded func()) {
	queue := recipes.NewQueue(l.clients[client], queuePath)
	for l.working.Err() == nil {
		pause()
		name, ok := l.newItem()
		if !ok {
			continue
		}
		err := queue.Put(l.ctx, []byte(name))
		l.expect("Put", err, recipes.ErrOutcomeUnknown)
		if err == nil {
			l.notePut(name)
			succeeded()
		}
	}
}

// newItem names an item, unless the backlog is full.
func (l *queueLoad) newItem() (name string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) >= maxBacklog {
		return "", false
	}
	name = fmt.Sprint("item ", len(l.items))
	l.items[name] = new(itemRecord)
	return name, true
}

func (l *queueLoad) notePut(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.items[name]
	record.put = true
	if !record.maybeAcked {
		l.backlog[name] = true
	}
}

func (l *queueLoad) consume(client string, succeeded func()) {
	queue := recipes.NewQueue(l.clients[client], queuePath)
	for {
		item, err := queue.Take(l.taking)
		if err != nil {
			l.expect("Take", err, l.taking.Err())
			return
		}
		if err := l.noteClaim(item); err != nil {
			l.fail(err)
			return
		}
		pause()
		err = item.Ack(l.ctx)
		l.expect("Ack", err, recipes.ErrLost, recipes.ErrOutcomeUnknown)
		l.noteAck(string(item.Data), err)
		if err == nil {
			succeeded()
		}
	}
}

func (l *queueLoad) noteClaim(item *recipes.Item) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.items[string(item.Data)]
	if record == nil {
		return fmt.Errorf("%q was delivered but never put", item.Data)
	}
	record.deliveries++
	if !isLive(item.Context()) {
		return nil // It ended before it could be compared.
	}
	if record.claim != nil && isLive(record.claim) {
		return fmt.Errorf("two live claims on %s", item.Data)
	}
	if record.acked {
		return fmt.Errorf("%s was delivered after it was acknowledged", item.Data)
	}
	record.claim = item.Context()
	return nil
}

func (l *queueLoad) noteAck(name string, err error) {
	if err != nil && !errors.Is(err, recipes.ErrOutcomeUnknown) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.items[name]
	record.maybeAcked = true
	delete(l.backlog, name)
	if err != nil {
		return
	}
	if record.acked {
		l.fail(fmt.Errorf("%s was acknowledged twice", name))
	}
	record.acked = true
}

func (l *queueLoad) finish() string {
	l.producers.Wait()
	l.awaitEmpty()
	l.stopTaking()
	l.consumers.Wait()

	for name := range l.backlog {
		l.fail(fmt.Errorf("%d items were put and then lost, such as %s", len(l.backlog), name))
	}
	var put, unsureAcks, repeats int
	for _, record := range l.items {
		if record.put {
			put++
		}
		if record.maybeAcked && !record.acked {
			unsureAcks++
		}
		repeats += max(record.deliveries-1, 0)
	}
	return fmt.Sprintf("Queue: %d items put and %d perhaps; %d delivered again; %d left with an Ack of unknown outcome",
		put, len(l.items)-put, repeats, unsureAcks)
}

func (l *queueLoad) awaitEmpty() {
	queue := recipes.NewQueue(l.clients[auditor], queuePath)
	for {
		length, err := queue.Len(l.ctx)
		l.expect("Len", err)
		if err != nil || length == 0 {
			return
		}
		pause()
	}
}
