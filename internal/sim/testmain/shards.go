package testmain

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// Run runs the tests, in as many processes as ZKSIM_SHARDS asks for, and returns the exit status.
func Run(m *testing.M) int {
	os.Unsetenv(rebuilt) // A test may run the go command on tests of its own.
	text := os.Getenv("ZKSIM_SHARDS")
	if text == "" || text == "1" || os.Getenv("ZKSIM_SHARD") != "" {
		return m.Run()
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > maxShards {
		fmt.Fprintf(os.Stderr, "sim.Main: ZKSIM_SHARDS=%q is not a number from 1 to %d\n", text, maxShards)
		return 2
	}
	if err := runShards(count); err != nil {
		fmt.Fprintln(os.Stderr, "sim.Main:", err)
		return 1
	}
	return 0
}

const maxShards = 1024

// runShards shows the output of the first shard that fails, and stops the rest. If none does, it shows the first's.
func runShards(count int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	evidence, err := os.CreateTemp("", "zksim-evidence")
	if err != nil {
		return err
	}
	defer os.Remove(evidence.Name())
	defer evidence.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	seed := cmp.Or(os.Getenv("ZKSIM_SEED"), strconv.Itoa(rand.N(1_000_000_000)))
	var (
		shards         sync.WaitGroup
		firstFailure   sync.Once
		passed, failed []byte
		failure        error
	)
	for i := range count {
		args := slices.Clone(os.Args[1:])
		if i > 0 {
			args = slices.DeleteFunc(args, namesFileToWrite.MatchString)
		}
		shard := exec.CommandContext(ctx, self, args...)
		shard.Env = append(os.Environ(), "ZKSIM_SEED="+seed, fmt.Sprintf("ZKSIM_SHARD=%d/%d", i+1, count), evidenceFile+"="+evidence.Name())
		shards.Go(func() {
			out, err := shard.CombinedOutput()
			if err != nil {
				firstFailure.Do(func() { failed, failure = out, fmt.Errorf("shard %d of %d: %w", i+1, count, err) })
				stop()
			} else if i == 0 {
				passed = out
			}
		})
	}
	shards.Wait()
	if failure != nil {
		os.Stdout.Write(failed)
		return failure
	}
	if err := judgeSearches(evidence); err != nil {
		return err
	}
	os.Stdout.Write(passed)
	return nil
}

var namesFileToWrite = regexp.MustCompile(`^-test\.(testlogfile|\w*profile|gocoverdir|trace)=`)
