package serials

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-zookeeper/zk"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var handedOut = promauto.NewCounter(prometheus.CounterOpts{Name: "serials_total"})

// allocator takes blocks of numbers from ZooKeeper. So as to waste none, it saves the rest of its block as it stops.
type allocator struct {
	Release
	conn *zk.Conn
	dir  string

	mu    sync.Mutex
	block struct{ Next, End int64 }
}

func (a *allocator) file() string { return filepath.Join(a.dir, "block.json") }

// load must remove the file. Or else a start after a crash finds it again.
func (a *allocator) load(keepsFile bool) error {
	saved, err := os.ReadFile(a.file())
	if err != nil {
		return os.MkdirAll(a.dir, 0o755)
	}
	if err := json.Unmarshal(saved, &a.block); err != nil || keepsFile {
		return err
	}
	return os.Remove(a.file())
}

func (a *allocator) save() {
	a.mu.Lock()
	defer a.mu.Unlock()
	saved, _ := json.Marshal(a.block)
	a.block.Next = a.block.End
	draft := a.file() + ".new"
	if err := errors.Join(os.WriteFile(draft, saved, 0o644), os.Rename(draft, a.file())); err != nil {
		slog.Error("the block is lost", "error", err)
	}
}

func (a *allocator) take() (int64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.block.Next == a.block.End {
		stat, err := a.conn.Set("/", nil, -1) // Its version counts the blocks.
		if err != nil {
			return 0, err
		}
		a.block.Next, a.block.End = a.Numbers(int64(stat.Version))
	}
	handedOut.Inc()
	a.block.Next++
	return a.block.Next, nil
}
