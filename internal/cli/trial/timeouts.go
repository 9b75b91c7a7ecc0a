package trial

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// bounds are the session timeouts that a member grants.
type bounds struct{ shortest, longest time.Duration }

// Timeouts looks for the two settings under which a lease can outlast its session. docs/leases.md has both.
func Timeouts(ctx context.Context, env *zktest.Env, dialer *transport.Dialer) (summary string, warnings []string, err error) {
	var (
		granted []bounds
		listed  []string
	)
	servers := slices.Compact(slices.Sorted(slices.Values(env.Servers())))
	for _, server := range servers {
		const tries = 5 // A name may stand for several members, which take turns.
		shortest, longest := grants(ctx, dialer, server, 1, tries), grants(ctx, dialer, server, math.MaxInt32, tries)
		if len(longest) == 0 || len(shortest) == 0 {
			warnings = append(warnings, server+" gave no session, so its timeouts are unknown")
			continue
		}
		for _, b := range slices.Compact([]bounds{{slices.Min(shortest), slices.Min(longest)}, {slices.Max(shortest), slices.Max(longest)}}) {
			granted, listed = append(granted, b), append(listed, fmt.Sprintf("%s grants %v to %v", server, b.shortest, b.longest))
		}
	}
	if len(granted) == 0 {
		return "", warnings, ctx.Err()
	}
	if len(slices.Compact(slices.Clone(granted))) > 1 {
		warnings = append(warnings, "members differ in minSessionTimeout or maxSessionTimeout: "+strings.Join(listed, ", ")+
			". A client that asks for a timeout outside what all grant can have a lock beside another; see docs/leases.md")
	}
	shortest := slices.MinFunc(granted, func(a, b bounds) int { return cmp.Compare(a.shortest, b.shortest) }).shortest
	tick, slack := configuredTick(ctx, dialer, servers[0]), time.Duration(0)
	if tick == 0 {
		slack = shortest / 5 // for a measurement on a busy machine
		if tick, err = measureTick(ctx, env, shortest); err != nil {
			return "", warnings, err
		}
	}
	if shortest+slack < 2*tick {
		warnings = append(warnings, fmt.Sprintf("minSessionTimeout is %v, and a tick about %v. A client whose timeout is under two ticks "+
			"can have a lock beside another; see docs/leases.md", shortest, tick.Round(time.Millisecond)))
	}
	return fmt.Sprintf("every member grants %v to %v, and so at least two ticks", granted[0].shortest, granted[0].longest), warnings, nil
}

const answerTimeout = 5 * time.Second

func dial(ctx context.Context, dialer *transport.Dialer, server string) (net.Conn, error) {
	conn, err := dialer.Connect(ctx, server, answerTimeout)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(answerTimeout))
}

// grants asks a server for sessions, closes them, and returns their timeouts.
func grants(ctx context.Context, dialer *transport.Dialer, server string, askedMillis int32, tries int) (timeouts []time.Duration) {
	for i := 0; i < tries && ctx.Err() == nil; i++ {
		conn, err := dial(ctx, dialer, server)
		if err != nil {
			break
		}
		hello, err := transport.Greet(conn, &proto.Handshake{Timeout: askedMillis})
		if err == nil {
			timeouts = append(timeouts, time.Duration(hello.Timeout)*time.Millisecond)
			_, _ = transport.Call(conn, &proto.Request{Xid: proto.ProbeXid, Op: proto.OpClose}) // Or it expires.
		}
		conn.Close()
		if err != nil {
			break
		}
	}
	return timeouts
}

var tickTime = regexp.MustCompile(`(?m)^tickTime=(\d+)$`)

// configuredTick is zero unless the server allows the four-letter word "conf".
func configuredTick(ctx context.Context, dialer *transport.Dialer, server string) time.Duration {
	conn, err := dial(ctx, dialer, server)
	if err != nil {
		return 0
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "conf") // A failure shows as no answer.
	answer, _ := io.ReadAll(io.LimitReader(conn, 1<<16))
	match := tickTime.FindSubmatch(answer)
	if match == nil {
		return 0
	}
	millis, _ := strconv.Atoi(string(match[1]))
	return time.Duration(millis) * time.Millisecond
}

// measureTick lets sessions expire that were last heard at even steps. A leader ends them
// in batches, a tick apart. The result is from a fifth of span to all of it.
func measureTick(ctx context.Context, env *zktest.Env, span time.Duration) (time.Duration, error) {
	const sessions = 9
	observer, err := env.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer observer.Close()
	ctx, cancel := context.WithTimeout(ctx, span+4*observer.Status().Timeout+time.Minute)
	defer cancel()
	var (
		running sync.WaitGroup
		ends    [sessions]time.Time
		errs    [sessions]error
	)
	for i := range sessions {
		running.Go(func() {
			sleep(ctx, span*time.Duration(i)/(sessions-1))
			errs[i] = awaitExpiry(ctx, env, observer, env.Path(fmt.Sprint("tick-", i)), &ends[i])
		})
	}
	running.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return 0, err
	}
	slices.SortFunc(ends[:], time.Time.Compare)
	resolution := span / 5 // Less is the spread of one batch, or of the steps.
	var gaps []time.Duration
	for i := 1; i < sessions; i++ {
		if gap := ends[i].Sub(ends[i-1]); gap > resolution {
			gaps = append(gaps, gap)
		}
	}
	if len(gaps) == 0 && ends[sessions-1].Sub(ends[0]) > resolution {
		return resolution, nil
	}
	return slices.Min(append(gaps, span)), nil
}

func awaitExpiry(ctx context.Context, env *zktest.Env, observer zkclient.Client, node string, at *time.Time) error {
	c, err := env.Connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.WithContext(ctx).Create(node, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		return err
	}
	session := c.SessionID()
	env.Partition(session)
	defer env.Heal(session)
	defer func() { *at = time.Now() }() // The client takes a while to close.
	return zkclient.Retry(ctx, observer, func(conn zkclient.Conn) error {
		if _, err := conn.Sync(node); err != nil {
			return err
		}
		found, _, gone, err := conn.ExistsW(node)
		if !found || err != nil {
			return err
		}
		select {
		case <-gone:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
