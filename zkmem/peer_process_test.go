package zkmem_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/zkmem"
)

// A server under measurement runs in a process of its own, as ZooKeeper does:
// this test binary, started again with serverVariable set.
const serverVariable = "ZKSIM_BENCH_SERVER"

func init() {
	switch os.Getenv(serverVariable) {
	case "zkmem":
		fmt.Println(zkmem.New().Addr())
	case "idle":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(listener.Addr())
		go serveIdly(listener)
	default:
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the benchmark.
	os.Exit(0)
}

func startContender(b *testing.B, server string) contender {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), serverVariable+"="+server)
	stdin, err := cmd.StdinPipe()
	noError(b, err)
	stdout, err := cmd.StdoutPipe()
	noError(b, err)
	noError(b, cmd.Start())
	b.Cleanup(func() {
		stdin.Close()
		noError(b, cmd.Wait())
	})
	var addr string
	_, err = fmt.Fscan(stdout, &addr)
	noError(b, err)
	return newContender(b, stockConn(b, []string{addr}, net.DialTimeout), process(cmd.Process.Pid))
}

// serveIdly says yes to all that one client asks, and so shows how fast that client can go.
func serveIdly(listener net.Listener) {
	conn, err := listener.Accept()
	if err != nil {
		log.Fatal(err)
	}
	in := bufio.NewReaderSize(conn, 16<<10)
	reply := proto.Reply{
		Op: proto.OpConnect, Hello: &proto.Handshake{Timeout: 40_000, SessionID: 1},
		Path: "/0/lock-0000000000", Data: payload,
	}
	var out []byte
	for greeted := false; ; greeted = true {
		head, err := in.Peek(12)
		if err != nil {
			return
		}
		if greeted {
			reply.Xid, reply.Op = int32(binary.BigEndian.Uint32(head[4:])), proto.Op(binary.BigEndian.Uint32(head[8:]))
		}
		_, _ = in.Discard(wire.LengthSize + int(binary.BigEndian.Uint32(head))) // The next Peek fails too.
		out = wire.AppendReply(out, &reply)
		if in.Buffered() == 0 {
			_, _ = conn.Write(out)
			out = out[:0]
		}
	}
}

// process is a process id on Linux.
type process int

// stat returns a field of /proc/PID/stat, numbered as in proc(5).
func (p process) stat(b *testing.B, field int) int64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p))
	noError(b, err)
	afterName := string(text[strings.LastIndexByte(string(text), ')')+1:])
	n, err := strconv.ParseInt(strings.Fields(afterName)[field-3], 10, 64)
	noError(b, err)
	return n
}

func (p process) cpu(b *testing.B) time.Duration {
	const user, system, clockTick = 14, 15, 10 * time.Millisecond
	if p == 0 {
		return 0
	}
	return time.Duration(p.stat(b, user)+p.stat(b, system)) * clockTick
}

func (p process) resident(b *testing.B) int64 {
	const pages = 24
	return p.stat(b, pages) * int64(os.Getpagesize())
}
