package main

import (
	"fmt"
	"io"
	"time"

	"github.com/zksim/zksim/sim"
)

// progressLine shows that a search is at work, even while it shrinks what it has found.
type progressLine struct {
	results chan sim.Result
	ended   chan struct{}
}

func showProgress(to io.Writer) *progressLine {
	p := &progressLine{make(chan sim.Result), make(chan struct{})}
	interval, start, end := 5*time.Second, "", "\n"
	if isTerminal(to) {
		interval, start, end = 200*time.Millisecond, clearLine, ""
	}
	go func() {
		defer close(p.ended)
		var latest sim.Result
		for began, ticks, isOn := time.Now(), time.Tick(interval), true; isOn; {
			select {
			case latest, isOn = <-p.results:
			case <-ticks:
				fmt.Fprintf(to, "%s%v: %d runs, of which %d have failed%s", start, time.Since(began).Round(time.Second), latest.Runs, latest.FailedRuns, end)
			}
		}
		fmt.Fprint(to, start)
	}()
	return p
}

func (p *progressLine) update(r sim.Result) { p.results <- r }

func (p *progressLine) end() {
	close(p.results)
	<-p.ended
}
