package sim

import "github.com/zksim/zksim/zkmem"

// ServerOptions configures the simulated ZooKeeper, as from a zoo.cfg or a snapshot.
// Every run starts from the snapshot, in a time that does not depend on its size.
// A number of members counts as [Ensemble] unless that is given, and limits on
// connections take each process for one address. [zkmem.TLS] fails the search at once.
//
// Several of these add up. A token holds none of them, so give them again with [Replay].
func ServerOptions(opts ...zkmem.Option) Option {
	return func(c *config) { c.ServerOptions = append(c.ServerOptions, opts...) }
}
