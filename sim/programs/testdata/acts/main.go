// Command acts does what its first argument names, and then waits for ever.
package main

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sys/unix"
)

var (
	inits  int
	isDone atomic.Bool
	drawn  = rand.Uint64()
	args   = os.Args[2:]
	client *zk.Conn
)

func init() { inits++ }

func main() {
	client, _, _ = zk.Connect([]string{"zookeeper:2181"}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	acts[os.Args[1]]()
	select {}
}

func create(path string) error {
	_, err := client.Create(path, nil, 0, zk.WorldACL(zk.PermAll))
	return err
}

func awaitSignal(kind os.Signal) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, kind)
	defer signal.Stop(signals)
	<-signals
}

var acts = map[string]func(){
	"idle": func() { fmt.Println("idles") },
	"describe": func() {
		host, _ := os.Hostname()
		dir, _ := os.Getwd()
		fmt.Printf("%s in %s, inits %d, arguments %q, %q\n", host, dir, inits, args, os.Environ())
	},
	"draw": func() { fmt.Println(drawn, rand.Uint64()) },
	"print": func() {
		fmt.Print("one ")
		fmt.Fprint(os.Stderr, "line\ntwo\n")
		println("builtin")
		_, _ = syscall.Write(1, []byte("raw\nno end"))
		awaitSignal(syscall.SIGTERM)
		os.Exit(0)
	},
	"count": func() {
		defer fmt.Println("deferred")
		before, _ := os.ReadFile("lives")
		_ = os.WriteFile("lives", append(before, '+'), 0o644)
		fmt.Println("life", len(before)+1)
		awaitSignal(syscall.SIGTERM)
		os.Exit(3)
	},
	"signal-self": func() {
		time.AfterFunc(time.Second, func() {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Signal(syscall.SIGUSR1)
		})
		awaitSignal(syscall.SIGUSR1)
		fmt.Println("signalled")
	},
	"ignore": func() {
		signal.Ignore(syscall.SIGTERM)
		fmt.Println("ignores")
	},
	"exit": func() {
		fmt.Println("no configuration")
		os.Exit(1)
	},
	"panic": func() {
		fmt.Println("about to fail")
		if create("/once") != nil {
			var none *int
			*none = 1 // The line of the panic.
		}
	},
	"fatal": func() { new(sync.Mutex).Unlock() },
	"panic-on-timer": func() {
		time.Sleep(7 * time.Second)
		panic("late")
	},
	"panic-in-an-hour": func() { time.AfterFunc(50*time.Minute, func() { panic("late") }) },
	"spin": func() {
		fmt.Println("about to spin")
		for !isDone.Load() { // The line of the spin.
		}
	},
	"two-files": func() {
		index, _ := os.ReadFile("/var/index")
		data, _ := os.ReadFile("data")
		if string(index) != string(data) {
			panic("the index is not the data's")
		}
		for _, name := range []string{"data", "/var/index"} {
			_ = os.WriteFile(name+".new", append(data, '+'), 0o644)
			_ = os.Rename(name+".new", name)
		}
	},
	"race": func() {
		_ = create("/ready")
		var claims atomic.Int32
		var lock sync.Mutex
		for range 2 {
			go func() {
				if claims.Load() == 0 {
					lock.Lock()
					defer lock.Unlock()
					if claims.Add(1) > 1 {
						panic("claimed twice")
					}
				}
			}()
		}
	},
	"hurry": func() {
		var lock sync.Mutex
		for ; ; time.Sleep(time.Second) {
			_ = create("/ready")
			began := time.Now()
			for range 20 {
				lock.Lock()
				lock.Unlock()
			}
			if time.Since(began) > 50*time.Millisecond {
				panic("it has been held up")
			}
		}
	},
	"clock": func() {
		for last := time.Now().UnixNano(); time.Now().UnixNano() >= last; time.Sleep(time.Second) {
			last = time.Now().UnixNano()
		}
		panic("the clock has gone back")
	},
	"poll": func() {
		for polls := 1; ; polls++ {
			time.Sleep(time.Millisecond)
			if polls%20_000 == 0 {
				fmt.Println(create("/" + args[0] + strconv.Itoa(polls)))
			}
		}
	},
	"pipe": func() {
		r, w, _ := os.Pipe()
		go func() {
			time.Sleep(time.Second)
			_, _ = w.Write(make([]byte, 1<<20))
			w.Close()
		}()
		size, err := io.Copy(io.Discard, r)
		fmt.Println(size, err)
	},
	"collect": func() {
		var kept [][]byte
		for i := range 400 {
			kept = append(kept[max(len(kept)-20, 0):], make([]byte, 1<<20))
			if i%100 == 0 {
				runtime.GC()
				_ = create("/collected")
			}
		}
		fmt.Println(len(kept))
	},
	"reach-out": func() {
		pid, _ := strconv.Atoi(args[0])
		port, _ := strconv.Atoi(args[1])
		fmt.Println("exec:", exec.Command("touch", args[2]).Run())
		fmt.Println("kill:", unix.Kill(pid, unix.SIGUSR1))
		socket, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		fmt.Println("connect:", unix.Connect(socket, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}))
		for _, network := range []string{"tcp", "udp"} {
			_, err := net.Dial(network, "127.0.0.1:"+args[1])
			fmt.Println(network+":", err != nil)
		}
		panic("done")
	},
	"echo": func() {
		panic(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/panic" {
				panic("in a handler")
			}
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		})))
	},
	"fetch": func() {
		for ; ; time.Sleep(9 * time.Second) {
			if response, err := (&http.Client{Timeout: 3 * time.Second}).Get(args[0]); err == nil {
				fmt.Println(response.Status)
				response.Body.Close()
			}
			_ = create("/fetched")
		}
	},
}
