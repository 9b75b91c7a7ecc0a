package transport

import (
	"context"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// Package zkclient tests the rest, through a server.

// listen returns two loopback addresses that listen on one port, and that port.
func listen(t *testing.T) (hosts []string, port string) {
	port = "0"
	for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
		l, err := net.Listen("tcp", net.JoinHostPort(host, port))
		if err != nil && runtime.GOOS != "linux" {
			t.Skip("this system has one loopback address")
		} else if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { l.Close() })
		_, port, _ = net.SplitHostPort(l.Addr().String())
		hosts = append(hosts, host)
	}
	return hosts, port
}

func TestEachAttemptLooksTheNameUpAndTakesAnotherAddress(t *testing.T) {
	hosts, port := listen(t)
	var addresses []string
	defer func(usual func(context.Context, string) ([]string, error)) { lookupHost = usual }(lookupHost)
	lookupHost = func(context.Context, string) ([]string, error) { return slices.Clone(addresses), nil }

	var d Dialer
	reached := func() string {
		conn, err := d.Connect(t.Context(), "zk:"+port, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		return host
	}
	for _, host := range hosts {
		addresses = []string{host, "127.0.0.3"} // Nothing listens on the second.
		if first, second := reached(), reached(); first != host || second != host {
			t.Errorf("the name stands for %s, but led to %s and %s", host, first, second)
		}
	}
	addresses = hosts
	if first, second := reached(), reached(); first == second {
		t.Errorf("two attempts went to %s", first)
	}
}

func TestEachServerHasOneVote(t *testing.T) {
	defer func(usual func(context.Context, string) ([]string, error)) { lookupHost = usual }(lookupHost)
	lookupHost = func(_ context.Context, host string) ([]string, error) {
		return map[string][]string{
			"all": {"10.0.0.1", "10.0.0.2", "10.0.0.3"}, "one": {"10.0.0.1"}, "both": {"::1", "127.0.0.1"}, "six": {"::2"},
		}[host], nil
	}
	for servers, want := range map[string]int{"all:1": 3, "all:1 one:1": 3, "one:1 one:2": 2, "both:1": 1, "one:1 six:1": 2, "one:1 unknown:1": 2} {
		got := new(Dialer).resolve(t.Context(), strings.Fields(servers), address{endpoint: "10.0.0.1:1"}, time.Minute)
		if len(got) != want {
			t.Errorf("%s stand for %v", servers, got)
		}
	}
}
