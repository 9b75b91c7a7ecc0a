package search

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/trace"
)

// checkReach fails a whole search, or its first shard, that had no message to schedule.
func checkReach(s *search) *trace.Report {
	if s.total.messages > 0 || s.cfg.Draw != nil || s.cfg.Shard > 1 || s.cfg.Until.Err() != nil {
		return nil
	}
	advice := "A process must use Process.Client or Process.Dial, if it is not to dial by itself.\n" + judge.MainAdvice
	if s.shared.Overlaid() {
		advice = "ZooKeeper is at Process.Servers, and on port 2181 of any host. Every other dial was refused."
	}
	return &trace.Report{Err: errors.New("no request reached the server in any run, so the search has tested nothing"), Details: advice + "\n"}
}

// checkGoals fails a whole search that never brought about one of the scenario's conditions.
func checkGoals(s *search) *trace.Report {
	unreached := s.total.coverage.Unreached()
	if len(unreached) == 0 || s.cfg.Draw != nil || s.cfg.Shards > 1 || s.cfg.Until.Err() != nil {
		return nil
	}
	for i, name := range unreached {
		unreached[i] = strconv.Quote(name)
	}
	return &trace.Report{
		Err:     fmt.Errorf("%w: %s", judge.ErrNeverReached, strings.Join(unreached, ", ")),
		Details: "So the search has not tested what depends on that. It may need more runs, or more faults, or the code cannot get there.\n",
	}
}
