package lease

import "time"

// CanAssume reports whether heartbeats are in their plain rhythm, which AssumeHeartbeats needs.
func (k *Keeper) CanAssume() bool { return !k.beating && len(k.proof.later) == 0 && !k.hurries() }

// AssumeHeartbeats is for a client that sends none. While on is true, each is
// taken as sent and answered at the instant when it is due.
func (k *Keeper) AssumeHeartbeats(on bool, now time.Duration) {
	k.Advance(now)
	k.assumed = on
	if on {
		k.writeTime, k.slowUntil = 0, 0
		k.note(Sync, k.proof.stamp(now), now) // One that is overdue could not have gone sooner.
	}
	k.Advance(now)
}

// assumeUntil takes constant time, however many heartbeats were due.
func (k *Keeper) assumeUntil(now time.Duration) {
	if due := k.syncDue(); now >= due {
		last := now - (now-due)%k.interval()
		if last > due {
			before := last - k.interval()
			k.proof.touch = roundTrip{before, before}
		}
		k.note(Sync, k.proof.stamp(last), last)
	}
	if k.needsCommit() {
		k.proof.committed(k.proof.stamp(now))
	}
	if at := max(k.readDue(), k.advancedTo); at <= now {
		k.proof.keepSpare(roundTrip{at, at}, k.interval())
	}
}

// assumedDeadline is when leases lapse although heartbeats are assumed. After a
// slow answer, either of the next two can be too late; none after them can.
func (k *Keeper) assumedDeadline() time.Duration {
	if k.deadline() <= k.syncDue() {
		return k.deadline()
	}
	if next := k.proof.touch.sent + length(k.shortest); next <= k.syncDue()+k.interval() {
		return next
	}
	return Never
}
