package sched

import (
	"testing"
	"time"
)

func TestWithoutTheOverlayOnlyAStockClientsTimeIsWork(t *testing.T) {
	workOfADay := func(dialled bool) int {
		return (&Outcome{Dialled: dialled, Elapsed: 24 * time.Hour}).Work(false)
	}
	if stock, fake := workOfADay(true), workOfADay(false); stock < 20_000 || fake > 100 {
		t.Errorf("a day costs %d steps with a stock client, and %d with the fake", stock, fake)
	}
}
