package realzk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// member is one Java process and its directory.
type member struct {
	dir, addr  string
	secureAddr string
	args       []string
	process    *os.Process // nil while killed
	done       chan struct{}
	frozen     bool
}

const settings = `tickTime=%d
initLimit=%d
syncLimit=%d
dataDir=%s
clientPortAddress=127.0.0.1
clientPort=%d
maxClientCnxns=0
forceSync=no
admin.enableServer=false
4lw.commands.whitelist=*
`

// peerPatience is how long members wait for each other, whatever the tick,
// unless SyncLimit says otherwise.
const peerPatience = 10 * time.Second

// configure writes each member's directory. With a network, it starts the relays too.
func configure(dir string, cfg config, relays *network) ([]*member, error) {
	ports, err := freePorts(4 * cfg.members)
	if err != nil {
		return nil, err
	}
	direct := make([]peerPorts, cfg.members)
	for i := range direct {
		direct[i] = peerPorts{quorum: ports[3*i+1], election: ports[3*i+2]}
	}
	views := slices.Repeat([][]peerPorts{direct}, cfg.members)
	if relays != nil {
		views, err = relays.startRelays(direct)
		if err != nil {
			return nil, err
		}
	}
	initLimit := max(int(peerPatience/cfg.tick), 2)
	syncLimit := cmp.Or(cfg.syncLimit, initLimit)
	members := make([]*member, cfg.members)
	for i := range members {
		m := &member{dir: filepath.Join(dir, strconv.Itoa(i)), addr: loopback(ports[3*i]), args: javaArgs(cfg)}
		text := fmt.Appendf(nil, settings, cfg.tick.Milliseconds(), initLimit, syncLimit, m.dir, ports[3*i])
		if cfg.secure {
			port := ports[3*cfg.members+i]
			m.secureAddr = loopback(port)
			text = fmt.Appendf(text, "secureClientPortAddress=127.0.0.1\nsecureClientPort=%d\n", port)
		}
		if err := errors.Join(
			os.Mkdir(m.dir, 0o700),
			os.WriteFile(filepath.Join(m.dir, jaasFile), []byte(cfg.jaas), 0o600),
			os.WriteFile(filepath.Join(m.dir, "myid"), []byte(strconv.Itoa(i+1)), 0o600),
			os.WriteFile(filepath.Join(m.dir, "zoo.cfg"), slices.Concat(text, serverLines(views[i]), cfg.settings), 0o600),
		); err != nil {
			return nil, err
		}
		members[i] = m
	}
	return members, nil
}

// serverLines lists an ensemble for zoo.cfg. A standalone server has no list.
func serverLines(view []peerPorts) []byte {
	if len(view) == 1 {
		return nil
	}
	var lines []byte
	for i, ports := range view {
		lines = fmt.Appendf(lines, "server.%d=%s:%d\n", i+1, loopback(ports.quorum), ports.election)
	}
	return lines
}

func javaArgs(cfg config) []string {
	args := []string{
		"-cp", cfg.release.classPath,
		"-XX:-UsePerfData", // A killed JVM would leave its file behind.
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-Dzookeeper.jmx.log4j.disable=true",
		"-Dzookeeper.extendedTypesEnabled=true",
		"-Dzookeeper.preAllocSize=1024",
		fmt.Sprint("-Dznode.container.checkIntervalMs=", SweepInterval.Milliseconds()),
		"-Dznode.container.maxPerMinute=1000000",
	}
	if !cfg.benchmark {
		args = append(args, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
	}
	args = append(args, cfg.properties...)
	return append(args, "org.apache.zookeeper.server.quorum.QuorumPeerMain", "zoo.cfg")
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// freePorts picks below the range that the kernel hands out, so that no
// connection or port-0 listener takes the port of a member that is down.
func freePorts(n int) ([]int, error) {
	const first, count = 17000, 15000 // go-zookeeper's suite takes lower ones without asking.
	var ports []int
	for _, offset := range rand.Perm(count) {
		if held, err := net.Listen("tcp", loopback(first+offset)); err == nil {
			held.Close()
			ports = append(ports, first+offset)
			if len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, errors.New("no free loopback port")
}

func (m *member) start() error {
	log, err := os.Create(filepath.Join(m.dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(Java, m.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = m.dir, log, log, diesWithParent()
	started, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // To the kernel the parent is this thread, so it must last.
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // It ends by a signal, or says why in its output.
	}()
	err = <-started
	m.process, m.done = cmd.Process, done
	return err
}

func (m *member) kill() {
	if m.process != nil {
		_ = m.process.Kill() // It fails only if the process is gone already.
		<-m.done
		m.process, m.frozen = nil, false
	}
}

func (m *member) exited() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (m *member) output() []byte {
	text, _ := os.ReadFile(filepath.Join(m.dir, "output"))
	return text
}

// mode is what srvr says, or empty if the member is not serving.
func (m *member) mode() string {
	_, rest, _ := strings.Cut(Ask(m.addr, "srvr"), "Mode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}

// followers is how many a leader counts as up to date.
func (m *member) followers() int {
	_, rest, _ := strings.Cut(Ask(m.addr, "mntr"), "zk_synced_followers\t")
	figure, _, _ := strings.Cut(rest, "\n")
	count, _ := strconv.Atoi(figure) // A standalone server has no such figure, and no followers.
	return count
}

// Ask sends a four-letter word to a server and returns its answer, which is
// empty if there is none within two seconds.
func Ask(addr, word string) string {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	// A server that is starting can accept a connection and never answer it.
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.WriteString(conn, word) // A failure shows as no answer.
	answer, _ := io.ReadAll(conn)
	return string(answer)
}
