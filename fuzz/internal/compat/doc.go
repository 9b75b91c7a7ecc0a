// Package compat holds only tests. They run other people's ZooKeeper clients,
// and go-zookeeper's own test suite, unchanged against zkmem. They are left out
// under the race detector, as their work is done in other processes.
package compat
