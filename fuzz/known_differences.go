package fuzz

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/testkit/script"
)

// knownDifferences are those that a healthy cluster may have. Each is reported
// once, and then kept out of the cases, so that it hides no other.
var knownDifferences = []struct {
	name    string
	setting bool // or else it comes from an older release
	probe   string
	avoid   func([]script.Step) []script.Step // the steps have zkmem's answers
}{
	{
		name:    "TTL nodes (off unless zookeeper.extendedTypesEnabled)",
		setting: true,
		probe:   "a createTTL /probe flags=5 ttl=3600000",
		avoid: func(steps []script.Step) []script.Step {
			return slices.DeleteFunc(steps, func(step script.Step) bool { return step.Verb == "createTTL" })
		},
	},
	{
		name:  "exists needs no READ (known before ZooKeeper 3.8.4 and 3.9.2)",
		probe: "a create /probe acl=world:anyone:wcda\na exists /probe",
		avoid: func(steps []script.Step) []script.Step {
			return slices.DeleteFunc(steps, func(step script.Step) bool {
				return step.Verb == "exists" && strings.HasPrefix(step.Answer[0], "NoAuth")
			})
		},
	},
	{
		name:  "an event needs no READ (known before ZooKeeper 3.8.4 and 3.9.2)",
		probe: "a exists /probe watch\na create /probe acl=world:anyone:wcda",
		avoid: func(steps []script.Step) []script.Step {
			if !slices.ContainsFunc(steps, func(step script.Step) bool { return strings.Contains(step.Text, " acl=") }) {
				return steps
			}
			return slices.DeleteFunc(steps, func(step script.Step) bool { return step.Has("watch") })
		},
	},
}
