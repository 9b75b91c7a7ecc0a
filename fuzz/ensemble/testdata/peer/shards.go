package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/zksim/zksim/recipes"
)

var owned atomic.Int64

func init() {
	laterVerbs["share"] = share
	laterVerbs["owned"] = func(context.Context, *peer, string, string) (string, error) { return fmt.Sprint(owned.Load()), nil }
}

// share is given a member's name and a number of shards, as "a=12".
func share(ctx context.Context, p *peer, path, argument string) (string, error) {
	member, number, _ := strings.Cut(argument, "=")
	count, err := strconv.Atoi(number)
	var names []string
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	go func() {
		log.Fatal(recipes.NewShards(p.client, path, names).Run(ctx, member, func(ctx context.Context, _ string, _ *recipes.Hold) error {
			owned.Add(1)
			defer owned.Add(-1)
			<-ctx.Done()
			return nil
		}))
	}()
	return "ok", err
}
