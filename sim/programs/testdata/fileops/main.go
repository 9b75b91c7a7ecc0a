// Command fileops makes seeded operations on the files under a directory, and prints what comes of each.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	seed, _ := strconv.ParseUint(os.Args[1], 10, 64)
	root, rng := os.Args[2], rand.New(rand.NewPCG(seed, 0))
	if err := os.Chdir(root); err != nil {
		panic(err)
	}
	name := func() (path string) {
		for range 1 + rng.IntN(3) {
			path += "/" + string("abcd"[rng.IntN(4)])
		}
		return path[1:]
	}
	for range 60 {
		kind, a, b := rng.IntN(len(operations)), name(), name()
		if rng.IntN(2) == 0 {
			a = root + "/" + a
		}
		result, err := operations[kind](a, b)
		errno, _ := errors.AsType[syscall.Errno](err)
		fmt.Printf("%d %v %v\n", kind, result, int(errno))
	}
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(name)
		fmt.Printf("%s %v %q\n", name, entry.Type(), content)
		return nil
	})
	fmt.Println("end")
	time.Sleep(linger)
}

var linger, _ = time.ParseDuration(os.Getenv("LINGER"))

func onOpen(name string, flags int, use func(*os.File) error) (string, error) {
	f, err := os.OpenFile(name, flags, 0o644)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return "", use(f)
}

func write(text string) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.WriteString(text)
		return err
	}
}

func describe(info fs.FileInfo, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case info.Mode().IsRegular():
		return fmt.Sprint(info.Mode(), info.Size()), nil
	}
	return info.Mode().Type().String(), nil
}

var operations = []func(a, b string) (string, error){
	func(a, b string) (string, error) { return "", os.WriteFile(a, []byte(b), 0o644) },
	func(a, b string) (string, error) { return onOpen(a, os.O_WRONLY|os.O_APPEND, write(b)) },
	func(a, b string) (string, error) { return onOpen(a, os.O_WRONLY|os.O_CREATE|os.O_EXCL, write(b)) },
	func(a, _ string) (string, error) { return "", os.Mkdir(a, 0o755) },
	func(a, _ string) (string, error) { return "", os.MkdirAll(a, 0o755) },
	func(a, _ string) (string, error) { return "", os.Remove(a) },
	func(a, _ string) (string, error) { return "", os.RemoveAll(a) },
	func(a, b string) (string, error) { return "", os.Rename(a, b) },
	func(a, b string) (string, error) { return "", unix.Rename(a, b) },
	func(a, b string) (string, error) { return "", os.Link(a, b) },
	func(a, b string) (string, error) { return "", os.Symlink(b, a) },
	func(a, _ string) (string, error) { return "", os.Truncate(a, 1) },
	func(a, _ string) (string, error) { return "", os.Chmod(a, 0o750) },
	func(a, _ string) (string, error) { return "", os.Chtimes(a, time.Now(), time.Now()) },
	func(a, _ string) (string, error) { return os.Readlink(a) },
	func(a, _ string) (string, error) { return describe(os.Stat(a)) },
	func(a, _ string) (string, error) { return describe(os.Lstat(a)) },
	func(a, _ string) (string, error) {
		return onOpen(a, os.O_RDONLY, func(f *os.File) error { return f.Chmod(0o770) })
	},
	func(a, _ string) (string, error) {
		content, err := os.ReadFile(a)
		return string(content), err
	},
	func(a, _ string) (string, error) {
		entries, err := os.ReadDir(a)
		return fmt.Sprint(entries), err
	},
	func(a, b string) (string, error) {
		root, err := os.OpenRoot(a)
		if err != nil {
			return "", err
		}
		defer root.Close()
		return "", root.WriteFile(b[:1], []byte(b), 0o644)
	},
}
