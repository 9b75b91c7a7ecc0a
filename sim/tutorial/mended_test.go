package main

import (
	"net/http"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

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
