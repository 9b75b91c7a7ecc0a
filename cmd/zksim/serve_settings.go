package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/zkmem"
)

// settingFlags shape a server.
type settingFlags struct {
	config, load                           string
	tick, containerCheck                   time.Duration
	members, maxClientCnxns, juteMaxBuffer int
}

func (f *settingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "take settings from this zoo.cfg `file`; other flags override it")
	flags.DurationVar(&f.tick, "tick", 2*time.Second, "ZooKeeper's tickTime; session timeouts are 2 to 20 ticks")
	flags.StringVar(&f.load, "load", "", "start with the tree of this fixture `file`")
	flags.IntVar(&f.members, "members", 1, "size of the ensemble")
	flags.IntVar(&f.maxClientCnxns, "max-client-cnxns", 0, "connections that one address may have to a member; 0 is no limit")
	flags.DurationVar(&f.containerCheck, "container-check-interval", 0, "how often emptied containers and lapsed TTL nodes are deleted (default a tick)")
	flags.IntVar(&f.juteMaxBuffer, "jute-maxbuffer", proto.MaxPacket, "the longest request, in `bytes`")
}

func (f *settingFlags) options() ([]zkmem.Option, error) {
	switch {
	case f.tick < time.Millisecond || f.tick > zkmem.MaxTick:
		return nil, fmt.Errorf("--tick must be from 1ms to %v, not %v", zkmem.MaxTick, f.tick)
	case f.containerCheck != 0 && (f.containerCheck < time.Millisecond || f.containerCheck > zkmem.MaxTick):
		return nil, fmt.Errorf("--container-check-interval must be from 1ms to %v, not %v", zkmem.MaxTick, f.containerCheck)
	case f.members < 1 || f.members > zkmem.MaxMembers:
		return nil, fmt.Errorf("--members must be from 1 to %d, not %d", zkmem.MaxMembers, f.members)
	case f.maxClientCnxns < 0:
		return nil, fmt.Errorf("--max-client-cnxns must be 0 or more, not %d", f.maxClientCnxns)
	case f.juteMaxBuffer < zkmem.MinJuteMaxBuffer || f.juteMaxBuffer > zkmem.MaxJuteMaxBuffer:
		return nil, fmt.Errorf("--jute-maxbuffer must be from %d to %d, not %d", zkmem.MinJuteMaxBuffer, zkmem.MaxJuteMaxBuffer, f.juteMaxBuffer)
	}
	opts := []zkmem.Option{
		zkmem.Tick(f.tick), zkmem.Ensemble(f.members), zkmem.ContainerCheckInterval(f.containerCheck),
		zkmem.MaxClientCnxns(f.maxClientCnxns), zkmem.JuteMaxBuffer(f.juteMaxBuffer),
	}
	if f.load == "" {
		return opts, nil
	}
	snapshot, err := zkmem.LoadFixture(f.load)
	return append(opts, zkmem.From(snapshot)), err
}
