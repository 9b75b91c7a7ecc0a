package sched

import (
	"github.com/zksim/zksim/internal/server"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// World is a run as its scenario sees it. Package sim describes its methods.
type World struct{ r *run }

// Go adds a process.
func (w *World) Go(name string, body func(*Process) error) { addProcess(w.r, name, body) }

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
