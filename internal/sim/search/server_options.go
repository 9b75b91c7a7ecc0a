package search

import (
	"fmt"

	"github.com/zksim/zksim/internal/sim/zksteer"
)

// completeServer applies ServerOptions, once for all runs.
func (c *Config) completeServer() error {
	template, err := zksteer.NewTemplate(c.ServerOptions)
	if err != nil {
		return fmt.Errorf("sim.ServerOptions: %w", err)
	}
	c.Setting.Server = template
	if members, isGiven := template.Members(); isGiven && !c.MembersGiven {
		c.Setting.Members, c.MembersGiven = members, true
	}
	return nil
}
