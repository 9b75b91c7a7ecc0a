// Command daemon joins a group, and has the flaws that its arguments name.
package main

import (
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-zookeeper/zk"
)

func has(flaw string) bool { return slices.Contains(os.Args[2:], flaw) }

func main() {
	if group, _ := os.ReadFile("group"); string(group) != os.Getenv("GROUP") {
		log.Fatal("no configuration")
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	conn, events, _ := zk.Connect([]string{"zookeeper:2181"}, 10*time.Second)
	defer conn.Close()
	hasExpired := false
	go http.ListenAndServe("localhost:8080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if hasExpired && has("stays-sick") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	for {
		_, err := conn.Create("/member-"+os.Args[1], nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if errors.Is(err, zk.ErrConnectionClosed) && has("panics") {
			panic("<b>it cannot join</b>")
		}
		select {
		case event := <-events:
			if event.State == zk.StateExpired {
				hasExpired = true
				log.Print("out of the group since ", time.Now())
			}
		case <-time.After(30 * time.Second):
		case <-stop:
			if has("will-not-stop") {
				select {} // The line at which it waits.
			}
			return
		}
	}
}
