package main

import (
	"fmt"
	"io"
	"time"
)

// progressLine is rewritten on a terminal. Elsewhere it is repeated now and then.
type progressLine struct {
	texts chan string
	ended chan struct{}
}

func showProgress(to io.Writer) *progressLine {
	p := &progressLine{make(chan string), make(chan struct{})}
	interval, start, end := 5*time.Second, "", "\n"
	if isTerminal(to) {
		interval, start, end = 200*time.Millisecond, clearLine, ""
	}
	go func() {
		defer close(p.ended)
		latest := "starting"
		for began, ticks, isOn := time.Now(), time.Tick(interval), true; isOn; {
			select {
			case latest, isOn = <-p.texts:
			case <-ticks:
				fmt.Fprintf(to, "%s%v: %s%s", start, time.Since(began).Round(time.Second), latest, end)
			}
		}
		fmt.Fprint(to, start)
	}()
	return p
}

func (p *progressLine) say(format string, args ...any) { p.texts <- fmt.Sprintf(format, args...) }

func (p *progressLine) end() {
	close(p.texts)
	<-p.ended
}
