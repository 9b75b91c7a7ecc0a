package sched

import (
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// World is a run as its scenario sees it. Package sim describes its methods.
type World struct{ r *run }

// Go adds a process.
func (w *World) Go(name string, body func(*Process) error) { addProcess(w.r, name, ordinary, body) }

// Driver adds a process that no fault strikes.
func (w *World) Driver(name string, body func(*Process) error) { addProcess(w.r, name, driver, body) }

// Service adds a process that need not return, and is started again.
func (w *World) Service(name string, body func(*Process) error) { addProcess(w.r, name, service, body) }

// Admin is a client for set-up and checks.
func (w *World) Admin() zkclient.Client { return w.r.zk.Admin() }

// Server is the run's server.
func (w *World) Server() *server.Server {
	w.r.serverExposed.Store(true)
	return w.r.zk.Server()
}

// Invariant adds a check to make after every step.
func (w *World) Invariant(check func() error) {
	w.r.mu.Lock()
	defer w.r.mu.Unlock()
	w.r.invariants = append(w.r.invariants, check)
}

// Finally adds a check to make at the end.
func (w *World) Finally(check func() error) {
	w.r.mu.Lock()
	defer w.r.mu.Unlock()
	w.r.finals = append(w.r.finals, check)
}

// Eventually adds a check that must come true, and stay so, once the run is calm.
func (w *World) Eventually(check func() error) {
	w.r.mu.Lock()
	defer w.r.mu.Unlock()
	w.r.ending.checks = append(w.r.ending.checks, check)
}

// Sometimes adds a condition that some run of the search must bring about.
func (w *World) Sometimes(name string, condition func() bool) { w.r.goals.add(name, condition) }
