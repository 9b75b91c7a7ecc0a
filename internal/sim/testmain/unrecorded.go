package testmain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// refuseUnrecordedFlags keeps the second build from testing other code than the first. Go keeps no record
// of these flags in a binary, so they are looked for on the go command's own line, which only /proc shows.
func refuseUnrecordedFlags() error {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	words := strings.Split(string(line), "\x00")
	if filepath.Base(words[0]) != "go" {
		return nil
	}
	for _, word := range words {
		name, _, _ := strings.Cut(strings.Replace(word, "--", "-", 1), "=")
		switch name {
		case "-args":
			return nil
		case "-overlay":
			return fmt.Errorf("go test was given %s, which the simulator needs for its own: the go command takes only one", name)
		case "-modfile", "-toolexec":
			return fmt.Errorf(`cannot pass %s on from the command line: put it in GOFLAGS, or use "zksim test"`, name)
		}
	}
	return nil
}
