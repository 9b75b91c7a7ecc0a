package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func needsCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs a command, as in: zksim %[1]s -- pytest", cmd.Name())
	}
	return nil
}

// checkPositive refuses a duration that was given and is not positive.
func checkPositive(flags *pflag.FlagSet, flag string, d time.Duration) error {
	if flags.Changed(flag) && d <= 0 {
		return fmt.Errorf("--%s must be positive, not %v", flag, d)
	}
	return nil
}
