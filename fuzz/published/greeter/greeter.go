// Package greeter is an HTTP service that lists itself in ZooKeeper, and its client.
package greeter

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	node = "/greeter"
	port = ":8080"
)

// Serve has a flaw. If its node exists, it assumes that it made the node and the
// reply was lost. After a quick restart, that node belongs to the earlier session.
func Serve(servers []string) error {
	return serve(servers, func(conn *zk.Conn, address string, events <-chan zk.Event) {
		for event := range events {
			if event.State != zk.StateHasSession {
				continue
			}
			for err := list(conn, address); err != nil; err = list(conn, address) {
				time.Sleep(time.Second)
			}
		}
	})
}

// ServeMended lists itself again whenever the node goes, whoever made it.
func ServeMended(servers []string) error {
	return serve(servers, func(conn *zk.Conn, address string, _ <-chan zk.Event) {
		for {
			exists, _, changed, err := conn.ExistsW(node)
			if err == nil && !exists {
				err = list(conn, address)
			}
			if err != nil {
				time.Sleep(time.Second)
				continue
			}
			<-changed
		}
	})
}

func serve(servers []string, stayListed func(conn *zk.Conn, address string, events <-chan zk.Event)) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	conn, events, err := zk.Connect(servers, 10*time.Second)
	if err != nil {
		return err
	}
	go stayListed(conn, host+port, events)
	http.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	return http.ListenAndServe(port, nil)
}

func list(conn *zk.Conn, address string) error {
	_, err := conn.Create(node, []byte(address), zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	if err == nil || errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	log.Print("cannot list the greeter: ", err)
	return err
}

var client = http.Client{Timeout: 5 * time.Second}

// Greeting finds the service and asks it.
func Greeting(conn *zk.Conn) (string, error) {
	address, _, err := conn.Get(node)
	if err != nil {
		return "", fmt.Errorf("cannot find the greeter: %w", err)
	}
	reply, err := client.Get("http://" + string(address) + "/hello")
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return string(text), err
}
