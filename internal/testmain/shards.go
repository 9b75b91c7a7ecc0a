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
	if text == "" || os.Getenv("ZKSIM_SHARD") != "" {
		return m.Run()
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > maxShards {
		fmt.Fprintf(os.Stderr, "sim.Main: ZKSIM_SHARDS=%q is not a number from 1 to %d\n", text, maxShards)
		return 2
	}
	return runShards(count)
}

const maxShards = 1024

// runShards shows the output of the first shard that fails, and stops the rest. If none does, it shows the first's.
func runShards(count int) int {
	self, err := os.Executable()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sim.Main:", err)
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	seed := cmp.Or(os.Getenv("ZKSIM_SEED"), strconv.Itoa(rand.N(1_000_000_000)))
	var (
		shards         sync.WaitGroup
		firstFailure   sync.Once
		passed, failed []byte
	)
	for i := range count {
		args := slices.Clone(os.Args[1:])
		if i > 0 {
			args = slices.DeleteFunc(args, namesFileToWrite.MatchString)
		}
		shard := exec.CommandContext(ctx, self, args...)
		shard.Env = append(os.Environ(), "ZKSIM_SEED="+seed, fmt.Sprintf("ZKSIM_SHARD=%d/%d", i+1, count))
		shards.Go(func() {
			out, err := shard.CombinedOutput()
			if err != nil {
				firstFailure.Do(func() { failed = fmt.Appendf(out, "sim.Main: shard %d of %d: %v\n", i+1, count, err) })
				stop()
			} else if i == 0 {
				passed = out
			}
		})
	}
	shards.Wait()
	if failed != nil {
		os.Stdout.Write(failed)
		return 1
	}
	os.Stdout.Write(passed)
	return 0
}

var namesFileToWrite = regexp.MustCompile(`^-test\.(testlogfile|\w*profile|gocoverdir|trace)=`)
