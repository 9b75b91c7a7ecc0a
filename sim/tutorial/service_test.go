// Package tutorial is the code of docs/tutorial.md.
package tutorial

import (
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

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

// ServeMended is Serve with the one line changed.
func ServeMended() error {
	conn, _, err := zk.Connect([]string{"zookeeper:2181"}, 10*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	go stayRegistered(conn, "/"+host)
	return http.ListenAndServe(":8080", nil)
}

// stayRegistered makes the node again whenever it goes.
func stayRegistered(conn *zk.Conn, path string) {
	for {
		register(conn, path)
		if exists, _, changed, err := conn.ExistsW(path); err == nil && exists {
			<-changed
		}
	}
}
