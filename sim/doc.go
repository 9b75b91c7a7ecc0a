// Package sim finds bugs in code that uses ZooKeeper, by running it many times
// against an in-memory server under different schedules and faults.
//
//	sim.Check(t, func(w *sim.World) {
//		for _, name := range []string{"a", "b"} {
//			w.Go(name, func(p *sim.Process) error {
//				return recipes.CreatePath(p.Context(), p.Client(), "/app/"+name)
//			})
//		}
//	})
//
// A [Scenario] starts processes and states what must hold. [Check] searches for
// a run that breaks it, shrinks that run, and prints its steps with a command
// that repeats it. Processes are ordinary goroutines in a testing/synctest
// bubble, so time is virtual and a minute's sleep costs nothing.
//
// A step delivers one message, wakes one goroutine, fires one timer or injects
// one fault; then everything runs until it blocks. Time moves only when no
// other step is possible. A run replays exactly if what happens within a step
// does not depend on chance: see [ErrNondeterministic].
package sim
