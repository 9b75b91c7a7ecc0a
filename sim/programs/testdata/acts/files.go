package main

import (
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	acts["link"] = func() {
		_ = os.Symlink(args[0], "current")
		fmt.Println(unix.Linkat(unix.AT_FDCWD, "current", unix.AT_FDCWD, "copy", unix.AT_SYMLINK_FOLLOW), os.WriteFile("copy", []byte("new"), 0o600))
	}
	acts["outputs"] = func() {
		_ = os.Symlink("/dev/stdout", "app.log")
		for _, name := range []string{"/dev/fd/2", "app.log"} {
			_ = os.WriteFile(name, []byte(name+"\n"), 0o600)
		}
		copied, _ := syscall.Dup(2)
		_, _ = syscall.Write(copied, []byte("copied\n"))
		file, _ := os.Create("errors.log")
		_ = unix.Dup2(int(file.Fd()), 2)
		_, _ = syscall.Write(2, []byte("redirected"))
		text, _ := os.ReadFile("errors.log")
		fmt.Printf("%q\n", text)
	}
	acts["daemonize"] = func() {
		dir, _ := os.Open(args[0])
		fmt.Println(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX), pprof.StartCPUProfile(io.Discard), syscall.Setuid(12345))
		time.Sleep(time.Second)
		pprof.StopCPUProfile()
		fmt.Println(dir.Readdirnames(-1))
		fmt.Println(os.WriteFile("state", nil, 0o600))
	}
}
