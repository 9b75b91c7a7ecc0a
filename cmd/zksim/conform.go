package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/fuzz"
	"github.com/zksim/zksim/internal/cli/trial"
	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/zkmem/zktest"
)

type conformFlags struct {
	clusterFlags
	duration, sessionTimeout time.Duration
}

func newConformCommand() *cobra.Command {
	var flags conformFlags
	cmd := &cobra.Command{
		Use:   "conform --servers SERVERS",
		Short: "Compare your own cluster with zkmem, and try the recipes on it",
		Long: `Make the same calls on a cluster and on zkmem, and print each difference. Then run
recipes.Mutex and recipes.Queue on the cluster under link faults, and check that
there are never two holders and that no item is lost. Last, warn of session
timeouts under which a lease is not safe.

It writes only under a fresh root of its own, and removes that when it ends, also
on Ctrl-C. Faults are made on its own connections, so other clients see none.

The exit status is 1 if a check fails, or if the cluster differs in more than a
setting that ZooKeeper leaves off by default, or what is known of older releases.`,
		Example: `  zksim conform --servers zk1:2181,zk2:2181,zk3:2181
  ZKSIM_DIGEST=ann:secret zksim conform --servers zk1:2181/sandbox --duration 1m`,
		Args: cobra.NoArgs,
		RunE: flags.conform,
	}
	flags.register(cmd)
	cmd.Flags().DurationVar(&flags.duration, "duration", 10*time.Second, "how long to try each recipe")
	cmd.Flags().DurationVar(&flags.sessionTimeout, "session-timeout", 4*time.Second, "the timeout to ask for; each recipe sits out at least one expiry")
	return cmd
}

func (f *conformFlags) conform(cmd *cobra.Command, _ []string) (err error) {
	if err := checkPositive(cmd.Flags(), "duration", f.duration); err != nil {
		return err
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	env, err := zktest.Open(ctx, zktest.Servers(f.servers), zktest.Digest(f.digest), zktest.TLS(f.tls), zktest.SessionTimeout(f.sessionTimeout))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Close()) }()
	fmt.Fprintln(out, "working under", env.Root())

	var failed []string
	for _, check := range []struct {
		name string
		run  func() (summary string, err error)
	}{
		{"calls", func() (string, error) { return compareCalls(ctx, env, out) }},
		{"mutex", func() (string, error) { return trial.Mutex(ctx, env, f.duration) }},
		{"queue", func() (string, error) { return trial.Queue(ctx, env, f.duration) }},
		{"timeouts", func() (string, error) { return checkTimeouts(ctx, env, &transport.Dialer{TLS: f.tls}, out) }},
	} {
		switch summary, err := check.run(); {
		case ctx.Err() != nil:
			return errInterrupted
		case err != nil:
			fmt.Fprintf(out, "FAIL  %s: %v\n", check.name, err)
			failed = append(failed, check.name)
		case summary != "":
			fmt.Fprintf(out, "ok    %s: %s\n", check.name, summary)
		}
	}
	if failed != nil {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// checkTimeouts has no summary if it has printed a warning.
func checkTimeouts(ctx context.Context, env *zktest.Env, dialer *transport.Dialer, out io.Writer) (string, error) {
	summary, warnings, err := trial.Timeouts(ctx, env, dialer)
	for _, warning := range warnings {
		fmt.Fprintln(out, "warn  timeouts:", warning)
		summary = ""
	}
	return summary, err
}

func compareCalls(ctx context.Context, env *zktest.Env, out io.Writer) (string, error) {
	differences, err := fuzz.Compare(ctx, env.Connect, env.Root())
	unknown, older := 0, false
	for _, difference := range differences {
		fmt.Fprintln(out, difference)
		older = older || difference.Older
		if !difference.Setting && !difference.Older {
			unknown++
		}
	}
	switch {
	case err != nil:
		return "", err
	case unknown > 0:
		return "", fmt.Errorf("differences from zkmem: %d", unknown)
	case older:
		return "no difference from zkmem but those known of an older ZooKeeper or its settings", nil
	case len(differences) > 0:
		return "no difference from zkmem, settings apart", nil
	}
	return "no difference from zkmem", nil
}
