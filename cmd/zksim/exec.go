package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/cli/child"
	"github.com/zksim/zksim/internal/cli/sweep"
	"github.com/zksim/zksim/internal/server/server"
)

// statusTimedOut is that of timeout(1).
const statusTimedOut = 124

type execFlags struct {
	serverFlags
	faults  []string
	timeout time.Duration
}

func newExecCommand() *cobra.Command {
	var flags execFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command with a server of its own",
		Long: `Start a server and its control interface on free ports, run the command, and stop.
The command finds a connect string in ZKSIM_SERVERS and a URL in ZKSIM_CONTROL.

Signals are passed on, and the exit status is the command's. What the command
leaves running is killed.`,
		Example: `  zksim exec -- pytest
  zksim exec --members 3 --tick 100ms -- mvn test
  zksim exec --fault lose-reply:1:set:/counter -- python3 count.py`,
		Args: needsCommand,
		RunE: flags.exec,
	}
	cmd.Flags().SetInterspersed(false)
	flags.registerShape(cmd)
	flags.registerPorts(cmd, anyPort, anyPort, slog.LevelWarn)
	cmd.Flags().StringArrayVar(&flags.faults, "fault", nil, "apply `EFFECT:N:OP[:PATH]` as sweep does: lose-request, lose-reply or expire, on the Nth such request; repeatable")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0, "kill the command after this long, and exit with 124")
	return cmd
}

func (f *execFlags) exec(cmd *cobra.Command, command []string) error {
	faults, err := f.check(cmd)
	if err != nil {
		return err
	}
	log, closeLog := f.openLog(cmd)
	defer closeLog()
	srv, err := f.startOne(cmd, log)
	if err != nil {
		return err
	}
	defer srv.close()
	log.Info("serving", "addresses", srv.addrs, "control", srv.control.URL)
	var injections []*server.Injection
	for _, fault := range faults {
		injections = append(injections, fault.Inject((*server.Server)(srv.Server)))
	}
	err = f.runCommand(cmd, command, srv.environment())
	for i, injection := range injections {
		if injection.Hit() == nil {
			log.Warn("no request matched the fault", "fault", faults[i])
		}
	}
	if err == nil && srv.Harm() != nil { // The log has the details.
		return errors.New("the command has built a session whose end would take a real cluster down")
	}
	return err
}

func (f *execFlags) check(cmd *cobra.Command) (faults []sweep.Fault, err error) {
	if f.control == "" {
		return nil, errors.New("--control needs a host:port")
	}
	for _, text := range f.faults {
		fault, err := sweep.ParseFault(text)
		if err != nil {
			return nil, fmt.Errorf("--fault: %w", err)
		}
		faults = append(faults, fault)
	}
	return faults, checkPositive(cmd.Flags(), "timeout", f.timeout)
}

func (f *execFlags) runCommand(cmd *cobra.Command, command, env []string) error {
	signals := make(chan os.Signal, len(child.Signals))
	for _, sig := range child.Signals {
		if !signal.Ignored(sig) { // Under nohup, the command is to ignore it too.
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	if cmd.Context().Err() != nil {
		return errInterrupted
	}
	ctx, cancel := context.Background(), func() {} // Not cmd.Context(): the command decides what a signal means.
	if f.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
	}
	defer cancel()
	supervisor := child.NewSupervisor()
	defer supervisor.Close()
	status, err := supervisor.Run(ctx, child.Command{
		Args: command, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals, Interactive: isTerminal(os.Stdin),
	})
	switch {
	case status == 0:
		return nil
	case ctx.Err() != nil:
		return exitError{statusTimedOut, fmt.Errorf("the command was still running after %v", f.timeout)}
	}
	return exitError{status, err}
}
