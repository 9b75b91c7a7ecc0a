// Peer runs recipes at the bidding of a test. It is built against each release
// as well as the working tree, so it uses only what all have. The first leaves out shards.go.
//
// It takes a server's address as its argument, and prints its session id. Then
// it reads lines of the form "verb path [argument]", and answers each with one line.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	permits     = 2
	barrierSize = 2
)

// peer remembers, by path, what it must give up later.
type peer struct {
	client  zkclient.Client
	holds   map[string]*recipes.Hold
	items   map[string]*recipes.Item
	members map[string]*recipes.Membership
	rounds  map[string]*recipes.Round
}

// laterVerbs are those that the first release cannot do.
var laterVerbs = map[string]func(ctx context.Context, p *peer, path, argument string) (string, error){}

func main() {
	ctx := context.Background()
	client, err := zkclient.Connect(ctx, os.Args[1:], 30*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	p := &peer{
		client:  client,
		holds:   make(map[string]*recipes.Hold),
		items:   make(map[string]*recipes.Item),
		members: make(map[string]*recipes.Membership),
		rounds:  make(map[string]*recipes.Round),
	}
	fmt.Println(client.SessionID())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, rest, _ := strings.Cut(lines.Text(), " ")
		path, argument, _ := strings.Cut(rest, " ")
		answer, err := p.do(ctx, verb, path, argument)
		switch {
		case errors.Is(err, recipes.ErrLocked):
			fmt.Println("locked")
		case err != nil:
			fmt.Printf("error %q\n", err)
		default:
			fmt.Println(answer)
		}
	}
}

func (p *peer) do(ctx context.Context, verb, path, argument string) (string, error) {
	if acquire := p.acquirer(verb, path, argument); acquire != nil {
		hold, err := acquire(ctx)
		if err == nil {
			p.holds[path] = hold
		}
		return "ok", err
	}
	if do := laterVerbs[verb]; do != nil {
		return do(ctx, p, path, argument)
	}
	switch verb {
	case "unlock":
		return "ok", p.holds[path].Unlock(ctx)
	case "leader":
		leader, err := recipes.NewElection(p.client, path).Leader(ctx)
		if leader == nil {
			return "nobody", err
		}
		return string(leader.Data), nil

	case "put":
		return "ok", recipes.NewQueue(p.client, path).Put(ctx, []byte(argument))
	case "len":
		length, err := recipes.NewQueue(p.client, path).Len(ctx)
		return strconv.Itoa(length), err
	case "take":
		item, err := recipes.NewQueue(p.client, path).Take(ctx)
		if err != nil {
			return "", err
		}
		p.items[path] = item
		return string(item.Data), nil
	case "ack":
		return "ok", p.items[path].Ack(ctx)
	case "release":
		return "ok", p.items[path].Release(ctx)

	case "append":
		data, err := recipes.NewValue(p.client, path).Update(ctx, func(old []byte) ([]byte, error) {
			return append(old, argument...), nil
		})
		return string(data), err
	case "get":
		node, err := recipes.NewValue(p.client, path).Get(ctx)
		return string(node.Data), err
	case "add":
		delta, err := strconv.ParseInt(argument, 10, 64)
		if err != nil {
			return "", err
		}
		sum, err := recipes.NewCounter(p.client, path).Add(ctx, delta)
		return strconv.FormatInt(sum, 10), err
	case "count":
		count, err := recipes.NewCounter(p.client, path).Get(ctx)
		return strconv.FormatInt(count, 10), err

	case "join":
		name, data, _ := strings.Cut(argument, "=")
		membership, err := recipes.NewGroup(p.client, path).Join(ctx, name, []byte(data))
		p.members[path] = membership
		return "ok", err
	case "quit":
		return "ok", p.members[path].Leave(ctx)
	case "members":
		members, err := recipes.NewGroup(p.client, path).Members(ctx)
		var entries []string
		for _, member := range members {
			entries = append(entries, member.Name+"="+string(member.Data))
		}
		return strings.Join(entries, " "), err

	case "raise":
		return "ok", recipes.NewBarrier(p.client, path).Raise(ctx)
	case "lower":
		return "ok", recipes.NewBarrier(p.client, path).Lower(ctx)
	case "wait":
		return "ok", recipes.NewBarrier(p.client, path).Wait(ctx)
	case "enter":
		round, err := recipes.NewDoubleBarrier(p.client, path, barrierSize).Enter(ctx)
		p.rounds[path] = round
		return "ok", err
	case "leave":
		return "ok", p.rounds[path].Leave(ctx)
	}
	return "", fmt.Errorf("no such verb: %s", verb)
}

// acquirer returns the call that a verb stands for, if that gives a hold.
func (p *peer) acquirer(verb, path, argument string) func(context.Context) (*recipes.Hold, error) {
	switch verb {
	case "lock":
		return recipes.NewMutex(p.client, path).Lock
	case "try-lock":
		return recipes.NewMutex(p.client, path).TryLock
	case "write-lock":
		return recipes.NewRWMutex(p.client, path).Lock
	case "try-write-lock":
		return recipes.NewRWMutex(p.client, path).TryLock
	case "read-lock":
		return recipes.NewRWMutex(p.client, path).RLock
	case "try-read-lock":
		return recipes.NewRWMutex(p.client, path).TryRLock
	case "simple-lock":
		return recipes.NewSimpleLock(p.client, path).Lock
	case "try-simple-lock":
		return recipes.NewSimpleLock(p.client, path).TryLock
	case "acquire":
		return recipes.NewSemaphore(p.client, path, permits).Acquire
	case "try-acquire":
		return recipes.NewSemaphore(p.client, path, permits).TryAcquire
	case "campaign":
		return func(ctx context.Context) (*recipes.Hold, error) {
			return recipes.NewElection(p.client, path).Campaign(ctx, []byte(argument))
		}
	}
	return nil
}
