package goruntime

import (
	"testing"
	"time"
)

func inState(bubble int64, states ...string) (all []Goroutine) {
	for i, state := range states {
		all = append(all, Goroutine{ID: 100*bubble + int64(i), bubble: bubble, State: state})
	}
	return all
}

func TestLoadDoesNotChangeWhenAStepHangs(t *testing.T) {
	const second, never = time.Second, time.Hour
	for name, c := range map[string]struct {
		own, others []Goroutine
		processor   time.Duration // in each second
		hangsAfter  time.Duration
	}{
		"it computes":                   {inState(1, "running"), nil, second, 11 * second},
		"it is starved":                 {inState(1, "runnable"), nil, second / 20, 201 * second},
		"other tests compute too":       {inState(1, "runnable"), append(inState(2, "running", "runnable"), inState(0, "running", "runnable", "sleep")...), second, 41 * second},
		"it makes many system calls":    {inState(1, "syscall"), nil, second / 10, 101 * second},
		"it waits on a pipe":            {inState(1, "IO wait"), inState(0, "chan receive"), second / 200, 4 * second},
		"it waits on a mutex":           {inState(1, "sync.Mutex.Lock", "sleep (durable)"), nil, second / 10, 2 * second},
		"it waits for a starved logger": {inState(1, "sync.Mutex.Lock"), inState(0, "runnable"), second / 10, 201 * second},
		"its bubble has ended":          {nil, nil, 0, never},
	} {
		var s stall
		var took time.Duration
		for ; s.verdict(c.own).Hung == nil && took < never; took += second {
			s.add(usage{second, c.processor}, c.own, c.others)
		}
		if took != c.hangsAfter {
			t.Errorf("if %s, it hangs after %v, not %v", name, took, c.hangsAfter)
		}
	}
}

func TestParseGoroutine(t *testing.T) {
	for header, want := range map[string]Goroutine{
		"goroutine 7 [chan receive (durable), synctest bubble 12]:": {ID: 7, bubble: 12, State: "chan receive (durable)"},
		"goroutine 8 [select, 2 minutes]:":                          {ID: 8, State: "select, 2 minutes"},
	} {
		if got := parseGoroutine(header); got != want {
			t.Errorf("%s gives %+v", header, got)
		}
	}
}
