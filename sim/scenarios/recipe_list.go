package scenarios

import (
	"slices"
	"time"

	"github.com/zksim/zksim/sim"
)

// Recipe is a recipe's scenario before its processes are chosen, so that a
// property test can generate them. Play checks safety and progress for any two
// to six roles whose durations are at most [LongestRole].
type Recipe struct {
	Name, About string
	Play        func(roles []Role) sim.Scenario
	Options     []sim.Option

	roles []Role // for the built-in scenario
}

// Recipes returns the scenario of each recipe.
func Recipes() []Recipe {
	var (
		plain     = Role{}
		slow      = Role{Works: LongestRole}
		other     = Role{Variant: true}
		slowOther = Role{Variant: true, Works: LongestRole}
		late      = Role{Arrives: time.Second}
		hasty     = Role{GivesUp: true}
		lateOther = Role{Arrives: time.Second, Variant: true, Works: LongestRole}
		tiring    = Role{Works: time.Second, GivesUp: true, Patience: time.Second / 2}
	)
	few := []sim.Option{sim.Runs(300)} // So that a run of every scenario stays quick.
	anyFault := []sim.Option{sim.Faults(3, sim.Disconnect, sim.Delay, sim.Partition, sim.Crash, sim.Pause, sim.Expire, sim.ClockJump,
		sim.Failover, sim.Isolate, sim.Depose, sim.Freeze, sim.Overload)}
	all := []Recipe{
		{"mutex-crowd", "contenders for a Mutex wait, try and give up", takeTurns(mutexes), nil, []Role{slow, plain, hasty, slow, other}},
		{"simple-lock", "contenders for a SimpleLock wait, try and give up", takeTurns(simpleLocks), nil, []Role{slow, slow, hasty, other}},
		{"rw-mutex", "readers share an RWMutex and writers do not", takeTurns(rwMutexes), nil, []Role{slow, other, slowOther, plain, hasty}},
		{"semaphore", "at most two hold a Semaphore, and no permit lies idle", semaphore, nil, []Role{plain, slow, plain, slow, hasty, other}},
		{"election", "one leader at a time, and an observer follows", election, nil, []Role{slow, plain, hasty}},
		{"fenced-mutex", "writes fenced by a Mutex never interleave, whatever happens", fencedWrites(mutexes), anyFault, []Role{plain, slow, other}},
		{"fenced-simple-lock", "the same for a SimpleLock", fencedWrites(simpleLocks), anyFault, []Role{plain, slow, other}},
		{"do", "jobs under Do never overlap, and hear when their callers give up", jobs, few, []Role{slow, other, hasty}},
		{"lead", "Lead stands again after a loss, and an observer sees the leader's data", lead, few, []Role{slow, hasty}},
		{"shards", "a shard has one owner while a member comes and goes", shards, few, []Role{plain, lateOther}},
		{"shards-spread", "a member that comes and stays gets its share", shards, few, []Role{plain, late}},
		{"shared-counter", "goroutines that share a Counter's writes each get their own sum", sharedCounter, few, []Role{hasty, plain}},
		{"counter", "a Counter is linearizable", counter, nil, []Role{plain, other, hasty}},
		{"queue", "a Queue keeps order, and loses and doubles nothing", queue(1), nil, []Role{plain, slowOther, hasty, hasty}},
		{"queue-crowd", "consumers that collide keep a Queue's order", queueCrowd, few, []Role{plain, plain, hasty}},
		{"consume", "Consume counts attempts, and moves a bad item to the dead letters once", consume, few, []Role{plain, tiring}},
		{"threshold-queue", "a queue hands out nothing below its threshold", queue(3), nil, []Role{plain, plain, late, other}},
		{"barrier", "nobody passes a raised Barrier", barrier, nil, []Role{slow, plain, late}},
		{"double-barrier", "all enter a DoubleBarrier together and leave together", doubleBarrier, nil, []Role{plain, slow, late}},
		{"group", "a Group lists the living, and a watcher follows", group, nil, []Role{slow, other, hasty}},
		{"watched-value", "a watcher reaches a Value's last state", watchedValue, nil, []Role{slow, other}},
		{"watched-tree", "a watcher follows CreatePath and DeleteTree", watchedTree, nil, []Role{slow, other}},
	}
	for i := range all {
		all[i].Options = slices.Concat(usualOptions, all[i].Options)
	}
	return all
}

// usualOptions add an overload to the default kinds of fault.
var usualOptions = []sim.Option{sim.Runs(1000), sim.Faults(2, sim.Disconnect, sim.Delay, sim.Partition, sim.Crash,
	sim.Failover, sim.Isolate, sim.Depose, sim.Freeze, sim.Overload)}

// shippedRuns are few, since each takes thirty times as long as one with fakes.
const shippedRuns = 24

func recipeScenarios() []Scenario {
	all := []Scenario{{Name: "mutex", About: "three processes take turns under recipes.Mutex", Run: mutex("a", "b", "c"), Options: usualOptions}}
	for _, r := range Recipes() {
		all = append(all, Scenario{Name: r.Name, About: r.About, Run: r.Play(r.roles), Options: r.Options})
	}
	for _, s := range all {
		s.Name, s.About = "shipped-"+s.Name, s.Name+", through the client that ships"
		s.Options = slices.Concat(s.Options, []sim.Option{sim.StockClient(), sim.Runs(shippedRuns)})
		all = append(all, s)
	}
	return all
}
