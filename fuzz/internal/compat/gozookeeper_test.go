//go:build !race

package compat_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// Every test of the suite that starts a server, but for the two on reconfig.
var (
	singleServerTests = strings.Fields(`
		Auth BadSession ChildWatch Children Create CreateContainer CreateTTL DNSHostProviderCreate ExpiringWatch
		GetSetACL IfAuthdataSurvivesReconnect Lock MaxBufferSize Multi MultiFailures MultiLevelLock
		OpsAfterCloseDontDeadlock SetWatchers SlowServer StateChanges WaitForClose`)
	clusterTests = strings.Fields(`BasicCluster ClientClusterFailover DNSHostProviderReconnect NoQuorum RecurringReAuthHang`)
)

func TestGoZookeeperSuite(t *testing.T) {
	if os.Getenv("CI") != "true" && os.Getenv("ZKSIM_SUITE") == "" {
		t.Skip("the suite sleeps for a minute: set ZKSIM_SUITE=1 to run it")
	}
	t.Parallel()
	launcher, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	names := slices.Concat(singleServerTests, clusterTests)
	suite := exec.CommandContext(t.Context(), "go", "test", "-v", "-count=1", "-vet=off", "-timeout=5m",
		"-run", "^TestIntegration_("+strings.Join(names, "|")+")$", "github.com/go-zookeeper/zk")
	suite.Env = append(os.Environ(), "ZOOKEEPER_BIN_PATH="+launcher, fmt.Sprint("STAND_IN_PORT=", startStandIn(t)))
	output, err := suite.CombinedOutput()
	for _, name := range names {
		if !bytes.Contains(output, []byte("--- PASS: TestIntegration_"+name+" ")) {
			t.Errorf("%s did not pass", name)
		}
	}
	if err != nil || t.Failed() {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%d tests passed", len(names))
}

// standIn serves for the launchers. Those of one cluster share a zkmem ensemble.
type standIn struct {
	t        *testing.T
	mu       sync.Mutex
	clusters map[string]*zkmem.Server // by directory
	members  map[string]*member       // by configuration file
}

type member struct {
	zkmem.Member
	launched sync.Mutex // A launcher waits until the death of the one before has been noticed.
}

func startStandIn(t *testing.T) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &standIn{t: t, clusters: make(map[string]*zkmem.Server), members: make(map[string]*member)}
	go func() {
		for {
			launcher, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { launcher.Close() })
			go func() {
				if err := s.serve(launcher); err != nil {
					fmt.Fprintln(launcher, err) // The suite logs it.
				}
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func (s *standIn) serve(launcher io.Reader) error {
	lines := bufio.NewScanner(launcher)
	lines.Scan()
	file := lines.Text()
	lines.Scan()
	m, err := s.member(file, lines.Text())
	if err != nil {
		return err
	}
	m.launched.Lock()
	defer m.launched.Unlock()
	if err := m.Restart(); err != nil {
		return err
	}
	lines.Scan() // Until the launcher is killed.
	m.Stop()
	return nil
}

func (s *standIn) member(file, jvmFlags string) (*member, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.members[file]; m != nil {
		return m, nil
	}
	dir := filepath.Dir(file)
	config, configErr := os.ReadFile(file)
	id, idErr := os.ReadFile(filepath.Join(dir, "myid"))
	if err := cmp.Or(configErr, idErr); err != nil {
		return nil, err
	}
	settings := fmt.Sprintf("%s myid=%s %s", config, id, jvmFlags)
	setting := func(name string) string { return regexp.MustCompile(name + `=(\S+)`).FindStringSubmatch(settings)[1] }
	tick, tickErr := time.ParseDuration(setting("tickTime") + "ms")
	number, numberErr := strconv.Atoi(setting("myid"))
	if err := cmp.Or(tickErr, numberErr); err != nil {
		return nil, err
	}

	srv := s.clusters[filepath.Dir(dir)]
	if srv == nil {
		size := max(strings.Count(settings, "\nserver."), 1)
		srv = zkmem.Start(s.t, zkmem.Ensemble(size), zkmem.Tick(tick), zkmem.SuperDigest(setting("superDigest")))
		srv.Stop()
		s.clusters[filepath.Dir(dir)] = srv
	}
	m := &member{Member: srv.Member(number - 1)}
	s.members[file] = m
	_, err := m.Listen("127.0.0.1:" + setting("clientPort"))
	return m, err
}
