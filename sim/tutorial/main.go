// Command tutorial is the service of docs/tutorial.md. It has a bug.
package main

import (
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

func main() { log.Fatal(Serve()) }

// Serve announces this host in ZooKeeper, and then serves HTTP.
func Serve() error {
	conn, _, err := zk.Connect([]string{"zookeeper:2181"}, 10*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	register(conn, "/"+host)
	return http.ListenAndServe(":8080", nil)
}

// register tries until the node is there.
func register(conn *zk.Conn, path string) {
	for {
		_, err := conn.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if err == nil || errors.Is(err, zk.ErrNodeExists) {
			return
		}
		time.Sleep(time.Second)
	}
}
