//go:build !race

package compat_test

import (
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

// Each client runs on a real server too, which shows that it expects the right things.
func onBothServers(t *testing.T, needs []string, test func(t *testing.T, addr string)) {
	realzk.Require(t, needs...)
	t.Parallel()
	t.Run("zksim", func(t *testing.T) { test(t, serve(t)) })
	t.Run("real", func(t *testing.T) { test(t, realzk.Start(t, realzk.Tick(tick)).Addrs()[0]) })
}

func TestZkCli(t *testing.T) {
	onBothServers(t, []string{realzk.Java, realzk.Jar}, func(t *testing.T, addr string) {
		const shell = "org.apache.zookeeper.ZooKeeperMain"
		a, b := java(t, shell, "-server", addr), java(t, shell, "-server", addr)
		a.run("create /app v0", "Created /app")
		a.run("create -s /app/job- work", "Created /app/job-0000000000")
		a.run("create -c /app/box", "Created /app/box")
		a.run("create -t 3600000 /app/ttl", "Created /app/ttl")
		b.run("ls /app", "[box, job-0000000000, ttl]")

		b.run("get -w /app", "v0")
		a.run("set -s -v 0 /app v1", "dataVersion = 1")
		b.expect("type:NodeDataChanged path:/app")
		a.run("set -v 0 /app v2", "version No is not valid")

		a.run("addauth digest alice:secret")
		a.run("whoami", "digest: alice")
		a.run("create /private x auth::cdrwa", "Created /private")
		b.run("get /private", "Insufficient permission")

		a.run("create -e /lock a", "Created /lock")
		b.run("create -e /lock b", "Node already exists")
		b.run("stat -w /lock", "numChildren = 0")
		a.run("quit")
		b.expect("type:NodeDeleted path:/lock")
		b.run("create -e /lock b", "Created /lock")

		b.run("addWatch /app/box")
		b.run("deleteall /app", "type:NodeDeleted path:/app/box")
		b.run("ls /", "[lock, private, zookeeper]")
	})
}

func TestKazoo(t *testing.T) {
	onBothServers(t, []string{kazoo}, func(t *testing.T, addr string) {
		python(t, "testdata/kazoo_work.py", addr).expect("all is well")
	})
}

func TestCurator(t *testing.T) {
	onBothServers(t, []string{realzk.Java, realzk.Jar}, func(t *testing.T, addr string) {
		java(t, "testdata/CuratorWork.java", addr).expect("all is well")
	})
}
