package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/sim"
)

func newReplayCommand() *cobra.Command {
	var page string
	cmd := &cobra.Command{
		Use:   "replay TOKEN",
		Short: "Show the failure that a token from zksim run stands for",
		Long: `Repeat a failure of a built-in scenario, step by step. The exit status is 0 if
it repeats, and 1 if the token does not fit this version of the scenario.`,
		Example:           "  zksim replay watch-before-exists.z4gAEQ7b7OKAABBAEEAQEBYX8 --html race.html",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, _, _ := strings.Cut(strings.TrimSpace(args[0]), ".")
			s, err := findScenario(name)
			if err != nil {
				return fmt.Errorf("%q does not start with the name of a built-in scenario; for one of your own tests, use ZKSIM_REPLAY=TOKEN go test", args[0])
			}
			letFlagsWin(cmd.Flags())
			f := sim.Explore(testingT(), s.Run, sim.Replay(args[0])).Failure
			if f.Token == "" || errors.Is(f.Err, sim.ErrStaleToken) {
				return f.Err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %v", s.Name, f)
			return writePage(page, sim.Result{Failure: f})
		},
	}
	cmd.Flags().StringVar(&page, "html", "", "also write the failure to `FILE` as a web page")
	return cmd
}
