// Add_job is a program for zksim sweep to break: after a lost reply it adds its job twice.
package main

import (
	"log"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

func main() {
	conn, _, err := zk.Connect([]string{os.Getenv("ZKSIM_SERVERS")}, 10*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	for {
		path, err := conn.Create("/job-", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll))
		if err != nil {
			continue
		}
		if path != "/job-0000000000" {
			log.Fatal("the job was added twice")
		}
		return
	}
}
