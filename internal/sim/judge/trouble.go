package judge

import (
	"errors"
	"fmt"
	"time"
)

// maxExits is how often in a row a service may exit with no fault to blame.
const maxExits = 10

// trouble is the faults and the deaths of a run.
type trouble struct {
	anyFault, anyDeath bool
	healsAt            time.Duration // of the fault that lasts longest
	diedAt             time.Duration // of the latest process to crash or exit
	provenAt           time.Duration // when the services that have exited will have outlived their last lives
	exits              map[string]int
}

func (t *trouble) wasUpset() bool { return t.anyFault || t.anyDeath }

// recoveryTime is long enough for every session to feel a fault or a death.
func recoveryTime(s Scene) time.Duration { return 2 * s.SessionTimeout() }

// FaultBegan is told when the fault will heal, which may be now.
func (r *Run) FaultBegan(healsAt time.Duration) {
	r.trouble.anyFault, r.trouble.healsAt = true, max(r.trouble.healsAt, healsAt)
}

// Died follows a crash or an exit.
func (r *Run) Died(now time.Duration) { r.trouble.anyDeath, r.trouble.diedAt = true, now }

// Exit is a call of os.Exit.
type Exit struct {
	Process   string
	IsService bool
	Status    int
	WasAsked  bool   // by a signal
	LastWords string // what it printed last, as log.Fatal does
}

func (e Exit) String() string { return e.after(fmt.Sprintf("exit status %d", e.Status)) }

func (e Exit) after(what string) string {
	if e.LastWords == "" {
		return what
	}
	return fmt.Sprintf("%s, after printing %q", what, e.LastWords)
}

func (e Exit) blame(what string) error { return &Blame{Part{ProcessRole, e.Process}, errors.New(what)} }

// Exited precedes Died. It returns how often in a row the process has now exited with no fault to blame, at least 1.
func (r *Run) Exited(s Scene, e Exit) (inARow int) {
	t := &r.trouble
	if t.exits == nil {
		t.exits = make(map[string]int)
	}
	t.exits[e.Process]++
	if e.WasAsked {
		r.FaultBegan(s.Now())
	}
	if t.anyFault && s.Now() < t.healsAt+recoveryTime(s) {
		t.exits[e.Process] = 1
	}
	r.fail(s.TakeError(), "")
	switch {
	case e.IsService && t.exits[e.Process] >= maxExits:
		r.fail(e.blame(e.after(fmt.Sprintf("it has exited %d times in a row with no fault to blame", maxExits))), "")
	case !e.IsService && e.Status != 0:
		r.fail(e.blame(e.String()), "")
	}
	return t.exits[e.Process]
}

// RestartsAfterExit is told when a service starts again, and how long its last life was. It
// may be in a loop, which shows only if it gets the time to exit again.
func (r *Run) RestartsAfterExit(at, lastLife time.Duration) {
	r.trouble.provenAt = max(r.trouble.provenAt, at+2*lastLife+time.Second)
}
