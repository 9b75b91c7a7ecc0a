package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// startServe returns the line that serve prints, and a function that stops it and returns its log.
func startServe(t *testing.T, args ...string) (addrs string, stop func() string) {
	ctx, cancel := context.WithCancel(context.Background()) // The clean-ups of its clients need it still.
	printed, stdout := io.Pipe()
	var log strings.Builder
	done := make(chan error, 1)
	go func() {
		defer stdout.Close()
		done <- executeTo(ctx, stdout, &log, append([]string{"serve"}, args...)...)
	}()
	stop = sync.OnceValue(func() string {
		cancel()
		noError(t, <-done)
		return log.String()
	})
	t.Cleanup(func() { stop() })
	line, err := bufio.NewReader(printed).ReadString('\n')
	noError(t, err)
	return strings.TrimSuffix(line, "\n"), stop
}

func TestServe(t *testing.T) {
	fixture := tempFile(t, `{"version": 1, "nodes": {"/app/config": "loaded"}}`)
	line, stop := startServe(t, "--listen=127.0.0.1:0", "--members=3", "--tick=1s", "--log-level=debug", "--load", fixture)
	addrs := strings.Split(line, ",")
	for _, addr := range addrs {
		c, err := zkclient.Connect(t.Context(), []string{addr}, time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if data, _, err := c.Get("/app/config"); string(data) != "loaded" || c.Status().Timeout != 20*time.Second {
			t.Errorf("%s: %q, %v, with the timeout %v", addr, data, err, c.Status().Timeout)
		}
		c.Close()
	}
	if log := stop(); len(addrs) != 3 || strings.Count(log, "get /app/config") != 3 {
		t.Errorf("served on %v, and logged:\n%s", addrs, log)
	}
}

func TestServeKeepsAConfigToLoopbackAndOffTheDisk(t *testing.T) {
	port, dataDir := freePort(t), filepath.Join(t.TempDir(), "data")
	config := tempFile(t, fmt.Sprintf("clientPort=%d\nclientPortAddress=0.0.0.0\nsecureClientPort=1\ndataDir=%s\ntickTime=700\nmaxClientCnxns=9\n4lw.commands.whitelist=conf", port, dataDir))
	addr, stop := startServe(t, "--config", config, "--max-client-cnxns=5")
	if addr != loopbackPort(port) {
		t.Errorf("it listens on %s", addr)
	}
	wantLines(t, realzk.Ask(addr, "conf"), "tickTime=700\n", "maxClientCnxns=5\n")
	if log := stop(); strings.Count(log, "dataDir") != 1 || !strings.Contains(log, "[clientPortAddress dataDir secureClientPort]") {
		t.Errorf("it logged:\n%s", log)
	}
	if _, err := os.Stat(dataDir); err == nil {
		t.Error("dataDir was made")
	}
}

func TestServeTakesBothPortsFromAConfig(t *testing.T) {
	plain, secure := freePort(t), freePort(t)
	config := tempFile(t, fmt.Sprintf("clientPort=%d\nsecureClientPort=%d\n4lw.commands.whitelist=*", plain, secure))
	dir := t.TempDir()
	if addr, _ := startServe(t, "--config", config, "--tls-dir", dir); addr != loopbackPort(secure) {
		t.Errorf("it listens on %s", addr)
	}
	noError(t, dumpOverTLS(t, loopbackPort(secure), dir, "client.pem"))
	wantLines(t, realzk.Ask(loopbackPort(plain), "conf"), fmt.Sprint("secureClientPort=", secure))
}

func TestAnEnsemblesTwoRangesOfPortsDoNotOverlap(t *testing.T) {
	f := serverFlags{securityFlags: securityFlags{tlsDir: "any"}}
	err := f.adopt(&zkmem.Config{Members: 3, ClientPort: 2181, SecureClientPort: 2182}, func(string) bool { return false })
	if err != nil || f.plainListen != loopbackPort(2181) || f.listen != loopbackPort(2184) {
		t.Error(f.plainListen, f.listen, err)
	}
}

func TestServeRefusals(t *testing.T) {
	taken := zkmem.Start(t).Addr()
	_, port, _ := net.SplitHostPort(taken)
	number, _ := strconv.Atoi(port)
	wantRefusals(t, "serve", map[string][]string{
		"--tick must be":             {"--tick=0"},
		"missing unit":               {"--tick=2000"},
		"--members must be":          {"--members=16"},
		"want host:port":             {"--listen=2181"},
		"from 0 to 65533":            {"--listen=127.0.0.1:65535", "--members=3"},
		"address already in use":     {"--listen", taken},
		"bind":                       {"--listen=127.0.0.1:" + strconv.Itoa(number-1), "--members=2"},
		"no such file":               {"--listen=127.0.0.1:0", "--load=missing.json"},
		"tree.json: line 2":          {"--listen=127.0.0.1:0", "--load", tempFile(t, "{\n,}")},
		"--control 2180: want host":  {"--listen=127.0.0.1:0", "--control=2180"},
		"needs --control":            {"--control-host=zk"},
		"log-level":                  {"--log-level=loud"},
		"--jute-maxbuffer must be":   {"--jute-maxbuffer=0"},
		"--max-client-cnxns must be": {"--max-client-cnxns=-1"},
		"no client can show":         {"--tls-dir", t.TempDir(), "--tls-client-auth=none", "--require-auth=x509"},
		"tickTime: want":             {"--config", tempFile(t, "tickTime=fast")},
		"its only port, needs TLS":   {"--config", tempFile(t, "secureClientPort=2281")},
		"give a --sasl-user":         {"--config", tempFile(t, "sessionRequireClientSASLAuth=true")},
		"form user:password":         {"--sasl-user=ann"},
		"--require-auth takes":       {"--require-auth=ldap"},
		"x509 is required":           {"--require-auth=x509"},
		"need --tls-cert":            {"--tls-ca=ca.pem"},
		"--plain-listen needs TLS":   {"--plain-listen=127.0.0.1:0"},
		`snapshot, not a fixture: start a ZooKeeper on its data, and make a fixture with "zksim dump"`: {"--load", tempFile(t, "ZKSN\x00\x00\x00\x02\xff\xff")},
	})
}
