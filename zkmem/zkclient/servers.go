package zkclient

import (
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// maxChroot leaves room for the longest request of a recipe.
const maxChroot = 4096

// ParseServers splits a connect string, "host:port,host:port/chroot", into
// addresses and the chroot, which is empty if there is none. The default port
// is 2181. [Connect] takes the string whole; this is for zk.Connect, which knows no chroot.
func ParseServers(connect string) (servers []string, chroot string, err error) {
	hosts, suffix, _ := strings.Cut(strings.TrimSpace(connect), "/")
	if suffix != "" {
		chroot = "/" + strings.TrimSuffix(suffix, "/")
		if path.Clean(chroot) != chroot || chroot == "/" || strings.Contains(chroot, ",") {
			return nil, "", fmt.Errorf("zkclient: servers %q: want host:port,host:port and at most one /chroot, at the end", connect)
		}
		if len(chroot) > maxChroot {
			return nil, "", fmt.Errorf("zkclient: a chroot of %d bytes, where the limit is %d", len(chroot), maxChroot)
		}
		if strings.ContainsFunc(chroot, proto.ForbiddenInPath) {
			return nil, "", fmt.Errorf("zkclient: servers %q: the chroot has a character that ZooKeeper forbids", connect)
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		server = withPort(strings.TrimSpace(server))
		host, port, _ := net.SplitHostPort(server)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return nil, "", fmt.Errorf("zkclient: servers %q: %q is not a host:port", connect, server)
		}
		servers = append(servers, server)
	}
	return servers, chroot, nil
}

func withPort(server string) string {
	if strings.HasSuffix(server, "]") || !strings.Contains(server, ":") {
		return server + ":" + strconv.Itoa(zk.DefaultPort)
	}
	return server
}

// parseAll joins connect strings, whose chroots must agree.
func parseAll(connects []string) (servers []string, chroot string, err error) {
	if len(connects) == 0 {
		return nil, "", errors.New("zkclient: the list of servers is empty")
	}
	for _, connect := range connects {
		more, root, err := ParseServers(connect)
		switch {
		case err != nil:
			return nil, "", err
		case root != "" && chroot != "" && root != chroot:
			return nil, "", fmt.Errorf("zkclient: the servers have two chroots, %s and %s", chroot, root)
		case root != "":
			chroot = root
		}
		servers = append(servers, more...)
	}
	return servers, chroot, nil
}
