package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/goruntime/overlay"
)

func newTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test [go test arguments]",
		Short: "Run go test with mutexes, select and map order under the simulator's control",
		Long: `Run go test with a build overlay, under which a simulation treats a wait on a
sync.Mutex as idle time, and draws the order of select cases, map keys, timers
and goroutines from its seed. Nothing of Go changes on disk. The first use
rebuilds the standard library.`,
		Example:            "  zksim test ./...\n  zksim test -run TestElection -v ./election",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Equal(args, []string{"--help"}) || slices.Equal(args, []string{"-h"}) {
				return cmd.Help()
			}
			return goTest(cmd, args)
		},
	}
}

func goTest(cmd *cobra.Command, args []string) error {
	if slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(strings.TrimLeft(arg, "-"), "overlay") && arg[0] == '-'
	}) {
		return errors.New("go test takes one -overlay, and this command needs it")
	}
	var env struct{ GOROOT, GOVERSION, GOMODCACHE string }
	out, err := exec.Command("go", "env", "-json", "GOROOT", "GOVERSION", "GOMODCACHE").Output()
	if err == nil {
		err = json.Unmarshal(out, &env)
	}
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	if inside, err := filepath.Rel(env.GOMODCACHE, env.GOROOT); err == nil && filepath.IsLocal(inside) {
		return fmt.Errorf("%s is a downloaded toolchain, which go will not overlay; install it, for example with golang.org/dl", env.GOVERSION)
	}
	dir, err := os.MkdirTemp("", "zksim-overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	index, err := overlay.Write(dir, env.GOROOT, env.GOVERSION)
	if err != nil {
		return fmt.Errorf("%w; plain go test still works", err)
	}

	test := exec.CommandContext(cmd.Context(), "go", append([]string{"test", "-overlay", index}, args...)...)
	test.Stdin, test.Stdout, test.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	test.Cancel = func() error { return test.Process.Signal(os.Interrupt) }
	if err := test.Run(); err != nil {
		return fmt.Errorf("go test: %w", err)
	}
	return nil
}
