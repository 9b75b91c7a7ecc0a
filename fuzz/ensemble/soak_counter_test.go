package ensemble

import (
	"fmt"
	"sync"

	"github.com/zksim/zksim/recipes"
)

const counterPath = "/counter"

// counterLoad checks that each Add counts once, or at most once if its outcome is unknown.
type counterLoad struct {
	*soak
	adders sync.WaitGroup

	mu      sync.Mutex
	sums    map[int64]bool // as returned by Add
	highest int64
	unknown int64
}

func newCounterLoad(s *soak) *counterLoad {
	l := &counterLoad{soak: s, sums: make(map[int64]bool)}
	for client := range s.clients {
		succeeded := s.track(fmt.Sprintf("Add (%s)", client))
		l.adders.Go(func() { l.add(client, succeeded) })
	}
	return l
}

func (l *counterLoad) add(client string, succeeded func()) {
	counter := recipes.NewCounter(l.clients[client], counterPath)
	for l.working.Err() == nil {
		sum, err := counter.Add(l.ctx, 1)
		l.expect("Add", err, recipes.ErrOutcomeUnknown)
		l.note(sum, err)
		if err == nil {
			succeeded()
		}
		pause()
	}
}

func (l *counterLoad) note(sum int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.unknown++
		return
	}
	if l.sums[sum] {
		l.fail(fmt.Errorf("two adds returned %d", sum))
	}
	l.sums[sum] = true
	l.highest = max(l.highest, sum)
}

func (l *counterLoad) finish() string {
	l.adders.Wait()
	sure := int64(len(l.sums))
	count, err := recipes.NewCounter(l.clients[auditor], counterPath).Get(l.ctx)
	l.expect("Get", err)
	if err != nil {
		return fmt.Sprintf("Counter: not read after %d adds", sure)
	}
	if count < sure || count > sure+l.unknown || count < l.highest {
		l.fail(fmt.Errorf("the counter is %d after %d adds and %d of unknown outcome; one returned %d", count, sure, l.unknown, l.highest))
	}
	return fmt.Sprintf("Counter: %d after %d adds and %d of unknown outcome", count, sure, l.unknown)
}
