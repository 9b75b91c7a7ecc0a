package trial

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// trusting believes in its session for as long as it is not told otherwise.
type trusting struct{ zkclient.Client }

func (trusting) Lease(int64) (context.Context, context.CancelCauseFunc) {
	return context.WithCancelCause(context.Background())
}

func TestTrials(t *testing.T) {
	for _, test := range []struct {
		want string
		try  func(*trial) string
		wrap func(zkclient.Client) zkclient.Client
	}{
		{want: "holds, one at a time", try: tryMutex},
		{want: "items, none lost", try: tryQueue},
		{want: "two holders", try: tryMutex, wrap: func(c zkclient.Client) zkclient.Client { return trusting{c} }},
		{want: "never delivered: 1, such as item-7", try: tryQueue, wrap: func(c zkclient.Client) zkclient.Client { return garbling{c, "item-x"} }},
		{want: "item-1 was acknowledged twice", try: tryQueue, wrap: func(c zkclient.Client) zkclient.Client { return garbling{c, "item-1"} }},
	} {
		zktest.Run(t, func(t *testing.T, env *zktest.Env) {
			connect := func(ctx context.Context) (zkclient.Client, error) {
				c, err := env.Connect(ctx)
				if test.wrap != nil {
					c = test.wrap(c)
				}
				return c, err
			}
			got, err := run(t.Context(), env, connect, 3*time.Second, test.try)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		}, zktest.InMemory(), zktest.SessionTimeout(time.Second))
	}
}

// On a real cluster a session can be cut again after its expiry, until its client hears of that.
func TestEveryCutIsHealed(t *testing.T) {
	zktest.Run(t, func(t *testing.T, env *zktest.Env) {
		session, tr := env.Client().SessionID(), &trial{env: env, cuts: make(map[int64]int)}
		go tr.cut(t.Context(), session, 2*time.Second)
		tr.cut(t.Context(), session, time.Second)
		if !env.Heal(session) {
			t.Error("the shorter cut ended the longer one")
		}
		time.Sleep(time.Minute)
		tr.cut(t.Context(), session, time.Second)
		if env.Heal(session) {
			t.Error("a later cut was left in place")
		}
	}, zktest.InMemory())
}

// garbling stores another item in place of one.
type garbling struct {
	zkclient.Client
	instead string
}

func (c garbling) WithContext(ctx context.Context) zkclient.Conn {
	return garblingConn{c.Client.WithContext(ctx), c.instead}
}

type garblingConn struct {
	zkclient.Conn
	instead string
}

func (c garblingConn) Multi(ops ...any) ([]zk.MultiResponse, error) {
	for _, op := range ops {
		if create, ok := op.(*zk.CreateRequest); ok && string(create.Data) == "item-7" {
			create.Data = []byte(c.instead)
		}
	}
	return c.Conn.Multi(ops...)
}
