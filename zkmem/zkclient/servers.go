package zkclient

import (
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// ParseServers splits a connect string, "host:port,host:port/chroot", into
// addresses and the chroot, which is empty if there is none. The default port
// is 2181. go-zookeeper knows no chroot, so the caller puts it before each path.
func ParseServers(connect string) (servers []string, chroot string, err error) {
	hosts, suffix, _ := strings.Cut(strings.TrimSpace(connect), "/")
	if suffix != "" {
		chroot = "/" + strings.TrimSuffix(suffix, "/")
		if path.Clean(chroot) != chroot || chroot == "/" || strings.Contains(chroot, ",") {
			return nil, "", fmt.Errorf("zkclient: servers %q: want host:port,host:port and at most one /chroot, at the end", connect)
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		server = zk.FormatServers([]string{strings.TrimSpace(server)})[0]
		host, port, _ := net.SplitHostPort(server)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return nil, "", fmt.Errorf("zkclient: servers %q: %q is not a host:port", connect, server)
		}
		servers = append(servers, server)
	}
	return servers, chroot, nil
}
