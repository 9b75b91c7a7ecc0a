package testmain

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
)

// buildArguments are those that the go command was given, as far as they change a build.
func buildArguments(info *debug.BuildInfo) ([]string, error) {
	args := recordedFlags(info.Settings)
	if pattern := testFlag("fuzz"); pattern != "" {
		args = append(args, "-fuzz="+pattern)
	}
	if mode := testing.CoverMode(); mode != "" {
		args = append(args, "-covermode="+mode)
	}
	covered, err := coveredPackages()
	if err != nil {
		return nil, fmt.Errorf("the packages to cover: %w", err)
	}
	if covered != nil {
		args = append(args, "-coverpkg="+strings.Join(covered, ","))
	}
	pkg := strings.TrimSuffix(info.Path, ".test")
	if pkg == "command-line-arguments" || pkg == "" {
		pkg = "."
	}
	return append(args, pkg), nil
}

// recordedFlags also leaves out the debug information, as go test does: writing it is a third of a link.
func recordedFlags(settings []debug.BuildSetting) (flags []string) {
	var ldflags string
	var trimpath bool
	for _, s := range settings {
		switch s.Key {
		case "-tags", "-race", "-msan", "-asan", "-gcflags", "-asmflags":
			flags = append(flags, s.Key+"="+s.Value)
		case "-ldflags":
			ldflags = s.Value
		case "-trimpath":
			trimpath = true
		}
	}
	if trimpath { // Go then keeps no record of -ldflags, and ours would override any in GOFLAGS.
		return append(flags, "-trimpath")
	}
	return append(flags, "-ldflags="+strings.TrimSpace(ldflags+" -w"))
}

func testFlag(name string) string { return flag.Lookup("test." + name).Value.String() }
