package deep

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

var acl = zk.WorldACL(zk.PermAll)

func lost(err error) bool {
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrSessionExpired)
}

func retry(call func() error) error {
	for {
		if err := call(); !lost(err) {
			return err
		}
	}
}

func except(err error, harmless ...error) error {
	if slices.Contains(harmless, err) {
		return nil
	}
	return err
}

func get(c zkclient.Conn, path string) (data string, stat *zk.Stat, err error) {
	var bytes []byte
	err = retry(func() error { bytes, stat, err = c.Get(path); return err })
	return string(bytes), stat, err
}

func getW(c zkclient.Conn, path string) (data string, stat *zk.Stat, changed <-chan zk.Event, err error) {
	var bytes []byte
	err = retry(func() error { bytes, stat, changed, err = c.GetW(path); return err })
	return string(bytes), stat, changed, err
}

func list(c zkclient.Conn, path string) (names []string, err error) {
	err = retry(func() error { names, _, err = c.Children(path); return err })
	slices.Sort(names)
	return names, err
}

func listW(c zkclient.Conn, path string) (names []string, changed <-chan zk.Event, err error) {
	err = retry(func() error { names, _, changed, err = c.ChildrenW(path); return err })
	slices.Sort(names)
	return names, changed, err
}

func set(c zkclient.Conn, path, data string, version int32) error {
	return retry(func() error { _, err := c.Set(path, []byte(data), version); return err })
}

func create(c zkclient.Conn, path, data string, flags int32) error {
	return retry(func() error { _, err := c.Create(path, []byte(data), flags, acl); return err })
}

func remove(c zkclient.Conn, path string) error {
	return except(retry(func() error { return c.Delete(path, -1) }), zk.ErrNoNode)
}

// removeIfOwn deletes a node of a session's, and no successor's: the same multi deletes a guard that goes with that session.
func removeIfOwn(c zkclient.Client, path string, session int64) {
	guard := fmt.Sprint(path, "-guard-", session)
	if except(create(c, guard, "", zk.FlagEphemeral), zk.ErrNodeExists) == nil && c.SessionID() == session {
		_ = multi(c, &zk.DeleteRequest{Path: guard, Version: -1}, &zk.DeleteRequest{Path: path, Version: -1})
	}
	_ = remove(c, guard)
}

func multi(c zkclient.Conn, ops ...any) error {
	return retry(func() error { _, err := c.Multi(ops...); return err })
}

func opCreate(path, data string, flags int32) any {
	return &zk.CreateRequest{Path: path, Data: []byte(data), Flags: flags, Acl: acl}
}

func opSet(path, data string, version int32) any {
	return &zk.SetDataRequest{Path: path, Data: []byte(data), Version: version}
}

func opDelete(path string) any { return &zk.DeleteRequest{Path: path, Version: -1} }

// fenceEarlierWrites raises the version of path, and returns a check of it for a multi. A write
// can land after its process has crashed; one that carries an earlier check now fails instead.
// The raise is conditional, so that a late one cannot fence its successor.
func fenceEarlierWrites(c zkclient.Conn, path string) (fence any, err error) {
	for {
		_, stat, err := get(c, path)
		if err != nil {
			return nil, err
		}
		if err := set(c, path, "", stat.Version); !errors.Is(err, zk.ErrBadVersion) {
			return &zk.CheckVersionRequest{Path: path, Version: stat.Version + 1}, err
		}
	}
}

// stayRegistered keeps an ephemeral node at path for as long as the process lives.
func stayRegistered(p *sim.Process, path string) error {
	for c := p.Client(); ; {
		if err := except(create(c, path, "", zk.FlagEphemeral), zk.ErrNodeExists); err != nil {
			return err
		}
		if _, _, gone, err := getW(c, path); err == nil {
			<-gone
		}
	}
}

// await waits for a watch. A crash fires it too, and must end the process there.
func await(p *sim.Process, watch <-chan zk.Event) {
	<-watch
	if !alive(p) {
		runtime.Goexit()
	}
}

// awaitOwnership calls claim until the ephemeral node at path belongs to p's session.
func awaitOwnership(p *sim.Process, path string, claim func() error) (session int64, gone <-chan zk.Event) {
	for c := p.Client(); ; {
		_ = claim()
		_, stat, gone, err := getW(c, path)
		if err != nil {
			continue
		} else if stat.EphemeralOwner == c.SessionID() {
			return stat.EphemeralOwner, gone
		}
		await(p, gone)
	}
}

// ownEphemeral creates an ephemeral node at path, once any other session's has gone.
func ownEphemeral(p *sim.Process, path string) (session int64, gone <-chan zk.Event) {
	return awaitOwnership(p, path, func() error { return create(p.Client(), path, "", zk.FlagEphemeral) })
}
