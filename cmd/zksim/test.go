package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
)

func newTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test [go test arguments]",
		Short: "Run go test with whole processes under the simulator's control",
		Long: `Run go test with the build overlay, as sim.Main does for one package. Under it a
simulation controls its processes' goroutines, locks, connections and random
numbers, and a crash kills. Nothing of Go changes on disk. The first use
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
	if slices.ContainsFunc(args, isOverlayFlag) {
		return errors.New("go test takes one -overlay, and this command needs it")
	}
	toolchain, err := overlay.Prepare()
	if err != nil {
		return err
	}
	test := toolchain.Go(cmd.Context(), "test", args...)
	test.Stdin, test.Stdout, test.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := test.Run(); err != nil {
		return fmt.Errorf("go test: %w", err)
	}
	return nil
}

func isOverlayFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == "-overlay" || name == "--overlay"
}
