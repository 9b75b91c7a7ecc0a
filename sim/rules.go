package sim

import (
	"github.com/zksim/zksim/internal/sim/rules"
)

// Rule names a built-in rule, as a report does. The rules find mistakes in the use of ZooKeeper with no check written.
type Rule = rules.Rule

// ErrRuleBroken is in the failure of a run that has broken a built-in rule.
var ErrRuleBroken = rules.ErrBroken

// EnforceRules has the rules lost-registration, blocking-orphan, waits-for-gone-node and foreign-delete fail a run.
// By default they do so only in a scenario that has nothing but services and programs, and no check; elsewhere they are [Advice].
// A run in which something looks wrong then goes on until the code's timers have had their chance to mend it.
func EnforceRules() Option { return func(c *config) { c.Setting.EnforcesRules = true } }

// IgnoreRule turns a built-in rule off for the given paths and the nodes below them, or with none for all.
// A path may be a pattern for path.Match.
func IgnoreRule(rule Rule, paths ...string) Option {
	return func(c *config) {
		exempt := &c.Setting.Rules.Exempt
		if len(paths) == 0 {
			*exempt = append(*exempt, rules.Exemption{Rule: rule})
		}
		for _, path := range paths {
			*exempt = append(*exempt, rules.Exemption{Rule: rule, Path: path})
		}
	}
}

// Advice is something that looked wrong in a run that passed, and that a correct program may do too.
type Advice struct {
	Rule  Rule   `json:"rule"`
	Text  string `json:"text"`
	Token string `json:"token"` // with it, Replay reports on that run, shrunk
}

func (a Advice) String() string { return string(a.Rule) + ": " + a.Text }
