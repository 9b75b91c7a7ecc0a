//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

var open = zk.WorldACL(zk.PermAll)

func connect() zkclient.Client {
	c, err := zkclient.Connect(context.Background(), []string{os.Getenv("ZKSIM_SERVERS")}, time.Minute)
	if err != nil {
		panic(err)
	}
	return c
}

// persist repeats a call until it is answered, and returns how often it was not.
func persist(call func() error) (failures int) {
	for err := call(); err != nil && err != zk.ErrNodeExists; err = call() { //nolint:errorlint // The client wraps none.
		failures++
	}
	return failures
}

func create(c zkclient.Client, path string) (failures int) {
	return persist(func() error {
		_, err := c.Create(path, nil, 0, open)
		return err
	})
}

// workloads report whether they have passed.
var workloads = map[string]func() bool{
	"sound":              func() bool { return create(connect(), "/a") >= 0 },
	"survives one fault": func() bool { return create(connect(), "/a") < 2 },
	// It resets as a fixture does, has clients that race, and gives each a name that looks like a word.
	"writes twice": func() bool {
		if _, err := http.Post(os.Getenv("ZKSIM_CONTROL")+"/api/reset", "", nil); err != nil {
			return false
		}
		var clients sync.WaitGroup
		var versions [2]int32
		for i := range versions {
			clients.Go(func() {
				c, path := connect(), "/"+strings.Map(func(r rune) rune { return 'g' + r%20 }, rand.Text()[:10])
				create(c, path)
				persist(func() error {
					stat, err := c.Set(path, nil, -1)
					if err == nil {
						versions[i] = stat.Version
					}
					return err
				})
			})
		}
		clients.Wait()
		fmt.Println("\x1b[2Jversions", versions)
		return versions == [2]int32{1, 1}
	},
	// Its name is the same for the clean runs and the first fault, and then changes.
	"renames late": func() bool {
		return create(connect(), "/"+strings.Repeat("x", max(countRun()-3, 1))) == 0
	},
	"fails in its second run": func() bool { return create(connect(), "/a") >= 0 && countRun() != 2 },
	"never gets over a fault": func() bool {
		damage := filepath.Join(os.Getenv("SCRATCH"), "damage")
		if create(connect(), "/a") > 0 {
			_ = os.Mkdir(damage, 0o700)
		}
		_, err := os.Stat(damage)
		return err != nil
	},
	"hangs": func() bool {
		if create(connect(), "/a") > 0 {
			time.Sleep(time.Hour)
		}
		return true
	},
	"fails once": func() bool {
		return create(connect(), "/a") == 0 || os.Mkdir(filepath.Join(os.Getenv("SCRATCH"), "failed"), 0o700) != nil
	},
	"differs":           func() bool { return syncThenCreate(countRun() == 1, 1) },
	"mostly differs":    func() bool { return syncThenCreate(countRun() == 1, 2) },
	"sometimes differs": func() bool { return syncThenCreate(slices.Contains([]int{1, 9}, countRun()), 1) },
	"fails after a loop": func() bool {
		c := connect()
		createMany(c, 20)
		return create(c, "/last") == 0
	},
	"10 requests":   func() bool { return createMany(connect(), 10) },
	"3000 requests": func() bool { return createMany(connect(), 3000) },
	"echoes signals": func() bool {
		signals := make(chan os.Signal, 10)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1)
		fmt.Println("ready")
		for sig := range signals {
			fmt.Println(sig)
		}
		return true
	},
}

func syncThenCreate(syncs bool, count int) bool {
	c := connect()
	for i := 0; syncs && i < count; i++ {
		_, _ = c.Sync("/")
	}
	return create(c, "/a") >= 0
}

func createMany(c zkclient.Client, count int) bool {
	for i := range count {
		create(c, fmt.Sprint("/job-", i))
	}
	return true
}

// countRun returns the number of this run of a workload, from 1.
func countRun() int {
	number := 1
	for os.Mkdir(filepath.Join(os.Getenv("SCRATCH"), fmt.Sprint(number)), 0o700) != nil {
		number++
	}
	return number
}

func runWorkload(name string) {
	if !workloads[name]() {
		os.Exit(3)
	}
}
