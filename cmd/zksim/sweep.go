package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/cli/sweep"
)

const maxSweepWorkers = 256

type sweepFlags struct {
	serverFlags
	cfg     sweep.Config
	effects []string
	json    bool
}

func newSweepCommand() *cobra.Command {
	f := sweepFlags{serverFlags: serverFlags{listen: anyPort, control: anyPort, logLevel: slog.LevelWarn}}
	cmd := &cobra.Command{
		Use:   "sweep [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command again and again, each time with other faults",
		Long: `Run the command once to learn its requests. Then run it once for each request and
fault: the request is lost, its reply is lost, or its session expires. If all of
those pass, try pairs of faults while time is left.

Each run has a fresh server, in ZKSIM_SERVERS and ZKSIM_CONTROL. A run fails if
its exit status is not 0, or it outlasts its time limit. The exit status of the
sweep is 0 only if no run fails. Its verdict is "ok" only if every single fault
also fired, and otherwise "incomplete" or "out of time".`,
		Example: `  zksim sweep -- python3 count.py
  zksim sweep --faults lose-reply --fail-fast -- pytest -x tests/test_lock.py
  zksim sweep --time 10m --workers 8 --members 3 -- java -jar check.jar`,
		Args: needsCommand,
		RunE: f.sweep,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	f.registerShape(cmd)
	flags.StringSliceVar(&f.effects, "faults", []string{"lose-request", "lose-reply", "expire"}, "the `kinds` of fault to try")
	flags.DurationVar(&f.cfg.Time, "time", 0, "try no new fault after this long (default: every single fault, and pairs within the first minute)")
	flags.DurationVar(&f.cfg.Timeout, "timeout", 0, "time limit of a run (default 2m for the clean run; then 10s, five times that run and a session timeout)")
	flags.IntVar(&f.cfg.Workers, "workers", min(runtime.GOMAXPROCS(0), maxSweepWorkers), "runs to make at once; give 1 if they share a file or a port")
	flags.BoolVar(&f.cfg.Pairs, "pairs", true, "try pairs of faults, once every single one has passed")
	flags.BoolVar(&f.cfg.FailFast, "fail-fast", false, "stop at the first failure")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	return cmd
}

func (f *sweepFlags) sweep(cmd *cobra.Command, command []string) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	log, closeLog := f.openLog(cmd)
	defer closeLog()
	opts, err := f.options(cmd, log)
	if err != nil {
		return err
	}
	f.cfg.NewServer = func() (sweep.Server, error) {
		srv, err := f.start(opts, log)
		if err != nil {
			return sweep.Server{}, err
		}
		return sweep.Server{ZooKeeper: srv.Server, Env: srv.environment(), Close: srv.close}, nil
	}
	// The commands are in groups of their own, so they would outlive a terminal, or a second Ctrl-C.
	stoppers := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, signal.Ignored)
	ctx, stop := signal.NotifyContext(cmd.Context(), stoppers...)
	defer stop()
	out := newSweepPrinter(cmd, execWords(cmd), command)
	f.cfg.Command, f.cfg.Progress = command, out.progress
	start := time.Now()
	result, err := sweep.Run(ctx, f.cfg)
	if ctx.Err() != nil {
		err = errInterrupted
	}
	return out.finish(result, err, time.Since(start), f.json)
}

func (f *sweepFlags) check(cmd *cobra.Command) error {
	for _, word := range f.effects {
		effect, err := sweep.ParseEffect(word)
		if err != nil {
			return fmt.Errorf("--faults: %w", err)
		}
		if !slices.Contains(f.cfg.Effects, effect) {
			f.cfg.Effects = append(f.cfg.Effects, effect)
		}
	}
	switch {
	case len(f.cfg.Effects) == 0:
		return errors.New("--faults needs at least one kind")
	case f.cfg.Workers < 1 || f.cfg.Workers > maxSweepWorkers:
		return fmt.Errorf("--workers must be from 1 to %d, not %d", maxSweepWorkers, f.cfg.Workers)
	}
	return cmp.Or(checkPositive(cmd.Flags(), "time", f.cfg.Time), checkPositive(cmd.Flags(), "timeout", f.cfg.Timeout))
}

// execWords is a zksim exec with the same server as the sweep.
func execWords(cmd *cobra.Command) []string {
	shape := new(cobra.Command)
	new(serverFlags).registerShape(shape)
	words := []string{os.Args[0], "exec"}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if shape.Flags().Lookup(flag.Name) == nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return words
}
