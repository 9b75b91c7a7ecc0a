package shrink

import (
	"testing"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

func TestWithoutTheOverlayOnlyAStockClientsTimeIsWork(t *testing.T) {
	workOfADay := func(dialled bool) int {
		return workOf(&sched.Outcome{Dialled: dialled, Elapsed: 24 * time.Hour}, false)
	}
	if stock, fake := workOfADay(true), workOfADay(false); stock < stepBudget/20 || fake > 100 {
		t.Errorf("a day costs %d steps with a stock client, and %d with the fake", stock, fake)
	}
}
