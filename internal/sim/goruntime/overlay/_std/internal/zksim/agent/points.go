package agent

import (
	"internal/abi"
	"internal/stringslite"
	zksim "internal/synctest"
	"internal/zksim/record"
)

// The simulator decides at a point of its own processes. To ask it at each of a program's would take too long.

var (
	points       int32                 // in this turn, towards a pause
	occasions    = map[uint64]uint64{} // for a switch, at each place in this turn
	onlySwitches = map[uint64]bool{}
)

// Point is for the runtime's zksimProcess.
func (hooks) Point(hasRival bool, returns []uintptr) (switches, pauses bool) {
	if points < turn.PointsToPause && isPlace(returns) {
		points++
		if points == turn.PointsToPause {
			sendStackIfObserved(returns)
			Tell(record.Pauses, 0, 0, nil)
			return false, true
		}
	}
	if !hasRival {
		return false, false
	}
	const depth = 6 // past the runtime's own frames
	place := hashOf(returns[:min(len(returns), depth)])
	occasions[place]++
	chance := mix(turn.Seed ^ mix(place+occasions[place]))
	occasion, odds := chance>>36, greeting.SwitchOdds
	if isDue := odds > 0 && chance%(1<<odds) == 0 || onlySwitches[occasion]; !isDue || !isPlace(returns) {
		return false, false
	}
	sendStackIfObserved(returns)
	send(record.Header{Op: record.Switches, Value: int64(occasion)}, nil)
	return true, false
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// hashOf does not depend on where the program has been loaded.
func hashOf(returns []uintptr) (hash uint64) {
	for _, pc := range returns {
		hash = mix(hash + uint64(pc-abi.FuncPCABIInternal(mix)))
	}
	return hash
}

// origin is whose code a return address is.
type origin uint8

const (
	unknown origin = iota
	fromHook
	fromStandard // Go's own locks are passed over
	fromProgram  // or an operation on a file, a socket or a logger
)

var origins = map[uintptr]origin{}

// isPlace reports whether a point is of the program's own making.
func isPlace(returns []uintptr) bool {
	for _, pc := range returns {
		if origins[pc] == unknown {
			origins[pc] = originOf(pc)
		}
		if origins[pc] != fromHook {
			return origins[pc] == fromProgram
		}
	}
	return false
}

func originOf(pc uintptr) origin {
	found := fromHook
	zksim.Frames(pc, func(function, file string, _ int) {
		switch {
		case found != fromHook:
		case hasPrefix(function, "runtime.", "internal/synctest.", "context.", "sync.") && !hasPrefix(function, "sync.(*Pool)", "sync.(*Once)"):
		case hasPrefix(function, "os.", "net.(*conn)", "log.", "log/slog.") || !isStandard(file):
			found = fromProgram
		default:
			found = fromStandard
		}
	})
	return found
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if stringslite.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// isStandard is as goruntime.Frame.IsStandard.
func isStandard(file string) (is bool) {
	zksim.Frames(abi.FuncPCABIInternal(mix)+1, func(_, own string, _ int) {
		rest, ok := stringslite.CutPrefix(file, stringslite.TrimSuffix(own, "internal/zksim/agent/points.go"))
		top, _, _ := stringslite.Cut(rest, "/")
		is = ok && stringslite.IndexByte(top, '.') < 0
	})
	return is
}

var ownReturns [48]uintptr

func sendOwnStack() { sendStackIfObserved(zksim.Returns(ownReturns[:])) }

func sendStackIfObserved(returns []uintptr) {
	if greeting.IsObserved {
		sendStack(returns)
	}
}

func sendStack(returns []uintptr) {
	for _, pc := range returns {
		zksim.Frames(pc, func(function, file string, line int) {
			send(record.Header{Op: record.Function, Value: int64(line)}, bytesOf(function))
			send(record.Header{Op: record.File}, bytesOf(file))
		})
	}
}
