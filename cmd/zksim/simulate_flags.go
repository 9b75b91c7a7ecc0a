package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/cli/child"
	"github.com/zksim/zksim/internal/cli/simulate"
	"github.com/zksim/zksim/sim"
)

type simulateFlags struct {
	searchFlags
	replicas                       int
	files, token                   string
	env, neverLogs, answers, known []string
	ignored                        []string
	serviceTime                    time.Duration
	noRestarts                     bool
}

// scenarioFlags are those that a replay needs again.
var scenarioFlags = []string{"replicas", "files", "env", "never-logs", "answers", "service-time", "no-restarts", "ignore"}

func (f *simulateFlags) declare(flags *pflag.FlagSet) {
	f.searchFlags.declare(flags)
	flags.IntVarP(&f.replicas, "replicas", "n", 3, "run this many")
	flags.StringVar(&f.files, "files", "", "copy `DIR` into each replica's directory")
	flags.StringArrayVar(&f.env, "env", nil, "give each replica the variable `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&f.neverLogs, "never-logs", nil, "fail if a line of output matches `REGEXP` (repeatable)")
	flags.StringArrayVar(&f.answers, "answers", nil, "fail unless `URL`, asked from each replica's machine, answers once the faults are over (repeatable)")
	flags.StringArrayVar(&f.known, "known", nil, "go past failures whose error has `TEXT` (repeatable)")
	flags.StringArrayVar(&f.ignored, "ignore", nil, "turn a built-in rule off, everywhere or for a path: `RULE[:PATH]` (repeatable)")
	flags.DurationVar(&f.serviceTime, "service-time", 0, "virtual time of a run (default a minute, and longer if timers need that)")
	flags.BoolVar(&f.noRestarts, "no-restarts", false, "send no replica SIGTERM")
	flags.StringVar(&f.token, "replay", "", "repeat the failure that `TOKEN` stands for")
}

func (f *simulateFlags) options(flags *pflag.FlagSet) ([]sim.Option, error) {
	opts, err := f.searchFlags.options(flags)
	opts = append(opts, sim.KeepGoing(), sim.Known(f.known...), sim.EnforceRules())
	for _, text := range f.ignored {
		rule, path, _ := strings.Cut(text, ":")
		opts = append(opts, sim.IgnoreRule(sim.Rule(rule), path))
	}
	if flags.Changed("service-time") {
		opts = append(opts, sim.ServiceTime(f.serviceTime))
	}
	if flags.Changed("replay") {
		opts = append(opts, sim.Replay(f.token))
	}
	return opts, errors.Join(err, checkPositive(flags, "service-time", f.serviceTime))
}

func (f *simulateFlags) deployment(cmd *cobra.Command, args []string) (*simulate.Deployment, error) {
	const mostReplicas = 100
	switch dash := cmd.ArgsLenAtDash(); {
	case len(args) == 0 || dash == 0:
		return nil, errors.New("simulate needs a main package, as in: zksim simulate ./cmd/api")
	case len(args) > 1 && dash != 1:
		return nil, fmt.Errorf("simulate takes one package; put -- before the program's arguments, such as %q", args[1])
	case f.replicas < 1 || f.replicas > mostReplicas:
		return nil, fmt.Errorf("--replicas must be from 1 to %d, not %d", mostReplicas, f.replicas)
	}
	d := &simulate.Deployment{Package: args[0], Args: args[1:], Replicas: f.replicas, Env: f.env, Files: f.files, Answers: f.answers}
	switch {
	case f.noRestarts:
	case f.serviceTime > 0:
		d.RestartsWithin = f.serviceTime
	default:
		d.RestartsWithin = time.Minute
	}
	for _, text := range f.neverLogs {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("--never-logs: %w", err)
		}
		d.NeverLogs = append(d.NeverLogs, pattern)
	}
	return d, f.check()
}

func (f *simulateFlags) check() error {
	for _, setting := range f.env {
		if strings.Index(setting, "=") < 1 {
			return fmt.Errorf("--env takes KEY=VALUE, not %q", setting)
		}
	}
	for _, text := range f.answers {
		if u, err := url.Parse(strings.ReplaceAll(text, "{n}", "1")); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("--answers takes a URL such as http://localhost:8080/health, not %q", text)
		}
	}
	if f.files == "" {
		return nil
	}
	if _, err := os.ReadDir(f.files); err != nil {
		return fmt.Errorf("--files: %w", err)
	}
	return checkSize(f.files)
}

// checkSize refuses a directory that would take longer to copy than a run may.
func checkSize(dir string) error {
	const mostFiles, mostBytes = 1000, 64 << 20
	var files, bytes int64
	return fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("--files: %w", err)
		}
		if info, err := entry.Info(); err == nil {
			files, bytes = files+1, bytes+info.Size()
		}
		if files > mostFiles || bytes > mostBytes {
			return fmt.Errorf("--files: %s has more than %d files or %d MB, which every run would copy; a program can read them where they are", dir, mostFiles, mostBytes>>20)
		}
		return nil
	})
}

// replayCommand is for a shell.
func replayCommand(flags *pflag.FlagSet, token string, d *simulate.Deployment) string {
	words := []string{"zksim", "simulate", "--replay", token}
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if slices.Contains(scenarioFlags, flag.Name) {
				words = append(words, "--"+flag.Name+"="+value)
			}
		}
	})
	words = append(words, d.Package)
	if len(d.Args) > 0 {
		words = append(append(words, "--"), d.Args...)
	}
	return child.ShellLine(words)
}
