package deep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After ClickHouse pull request 112844. An insert whose commit has no answer
// keeps its part, unless the query's own time limit ends the wait: then it rolls
// the part back, though the log may name it. One query has such a limit. The
// twin keeps the part then too.
func clickhouseInsert(e *env) {
	const inserts, limited = 13, 10
	e.mkdir("/blocks", "/numbers", "/log", "/pointer")
	e.bystanders(3, 11, sec)
	onDisk, next := map[string]bool{}, 0
	e.Service("replica0", func(p *sim.Process) error {
		for c := p.Client(); next < inserts; {
			p.Sleep(sec)
			part, limit := fmt.Sprint("part", next), time.Hour
			if next == limited {
				limit = 5 * sec
			}
			next++
			number, err := c.Create("/numbers/block-", nil, zk.FlagEphemeralSequential, acl)
			if err != nil {
				continue
			}
			onDisk[part] = true
			query, cancel := context.WithTimeout(p.Context(), limit)
			err = multi(c.WithContext(query), opCreate("/blocks/"+part, "", 0), opCreate("/log/log-", part, zk.FlagSequence), opDelete(number))
			cancel()
			if errors.Is(err, context.DeadlineExceeded) && e.flawed {
				onDisk[part] = false
			}
		}
		return nil
	})
	e.Service("replica1", func(p *sim.Process) error {
		for c := p.Client(); ; {
			pointer, _, err1 := get(c, "/pointer")
			entries, changed, err2 := listW(c, "/log")
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			for _, entry := range entries {
				if entry > pointer {
					_, _, _ = get(c, "/log/"+entry)
					_ = set(c, "/pointer", entry, -1)
				}
			}
			await(p, changed)
		}
	})
	e.Finally(func() error {
		for i := range inserts {
			part := fmt.Sprint("part", i)
			if _, committed := e.peek("/blocks/" + part); committed && !onDisk[part] {
				return errors.New("a committed part is on no replica")
			}
		}
		return nil
	})
}
