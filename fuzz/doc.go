// Package fuzz checks by generated cases. [Simulate] lets a rapid property draw
// a simulation's schedule and faults along with its own inputs, and [Compare]
// runs the conformance cases on a real cluster. The package's tests are zksim's
// own properties, and its comparison with real ZooKeeper.
package fuzz
