// Package fuzz checks code with generated inputs, schedules and calls.
//
//	rapid.Check(t, func(rt *rapid.T) {
//		jobs := rapid.IntRange(1, 50).Draw(rt, "jobs")
//		fuzz.Simulate(t, rt, producer(jobs))
//	})
//
// [Simulate] lets a rapid property draw a simulation's schedule and faults along
// with its own inputs; above, producer returns a sim.Scenario. [Compare] runs the
// conformance cases on a real cluster.
package fuzz
