package script

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Dialect is what a player can do.
type Dialect int

// The dialects.
const (
	Calls  Dialect = iota // go-zookeeper's calls, on any cluster
	Faults                // those, and the breaking of connections and sessions
	Frames                // every request of the protocol
)

// Generator makes up steps. It learns from the answers which nodes exist, so
// that most steps get past the first check. Nothing that it makes depends on
// time: its TTLs are long, and its containers never get a child.
type Generator struct {
	dialect Dialect
	intN    func(n int) int
	nodes   []string // that probably exist
}

// NewGenerator takes its choices from intN, which returns a number from 0 to n-1.
func NewGenerator(dialect Dialect, intN func(n int) int) *Generator {
	return &Generator{dialect: dialect, intN: intN}
}

// Generate returns a case made from a seed, with the answers that play gave.
func Generate(dialect Dialect, seed uint64, steps int, play Player) (Case, error) {
	g := NewGenerator(dialect, rand.New(rand.NewPCG(seed, 0)).IntN)
	c := Case{Name: fmt.Sprint("generated ", seed)}
	for verbs := g.Verbs(); len(c.Steps) < steps; {
		step, err := g.Step(g.oneOf(verbs...), play)
		c.Steps = append(c.Steps, step)
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// Verbs lists what Step takes, each as often as it should be chosen.
func (g *Generator) Verbs() (verbs []string) {
	weights := map[string]int{
		"create": 10, "delete": 5, "set": 5, "multi": 6, "get": 5, "exists": 4, "children": 4,
		"getACL": 2, "setACL": 2, "auth": 2, "sync": 1, "close": 1, "createContainer": 1, "createTTL": 1,
	}
	maps.Copy(weights, map[Dialect]map[string]int{
		Calls:  {"createProtected": 1},
		Faults: {"createProtected": 1, "disconnect": 1, "expire": 1},
		Frames: {
			"create2": 3, "childNames": 1, "multiRead": 2, "addWatch": 3, "checkWatches": 2, "removeWatches": 2, "setWatches": 2,
			"setWatches2": 1, "ephemerals": 1, "descendants": 1, "whoAmI": 1, "ping": 1, "resume": 1,
		},
	}[g.dialect])
	for _, verb := range slices.Sorted(maps.Keys(weights)) {
		verbs = append(verbs, slices.Repeat([]string{verb}, weights[verb])...)
	}
	return verbs
}

// Step makes up a step with the given verb, and returns it with play's answer.
func (g *Generator) Step(verb string, play Player) (Step, error) {
	step, err := ParseStep(g.oneOf("a ", "b ", "c ") + g.op(verb))
	if err != nil {
		return step, err
	}
	if step.Answer, err = play(step); err != nil {
		return step, fmt.Errorf("%s: %w", step.Text, err)
	}
	g.learn(step)
	return step, nil
}

func (g *Generator) learn(step Step) {
	for _, line := range step.Answer {
		if _, rest, ok := strings.Cut(line, "created /"); ok && step.Verb != "createProtected" {
			name, _, _ := strings.Cut(rest, " ")
			g.nodes = append(g.nodes, "/"+name)
		}
		if strings.HasPrefix(line, "NoNode") || step.Verb == "delete" && strings.HasPrefix(line, "ok") {
			g.nodes = slices.DeleteFunc(g.nodes, func(path string) bool { return path == step.Path })
		}
	}
}

func (g *Generator) oneOf(choices ...string) string { return choices[g.intN(len(choices))] }

func (g *Generator) oneIn(n int) bool { return g.intN(n) == n-1 }

func (g *Generator) op(verb string) string {
	switch verb {
	case "create", "create2", "createContainer", "createTTL", "createProtected":
		return verb + g.create(verb) + g.data() + g.maybeACL()
	case "set":
		return verb + g.path() + g.data() + g.version()
	case "delete", "check":
		return verb + g.path() + g.version()
	case "setACL":
		return verb + g.path() + g.acl() + g.version()
	case "get", "exists", "children", "childNames":
		return verb + g.path() + g.oneOf(" watch", "")
	case "addWatch":
		return verb + g.path() + g.oneOf(" flags=0", " flags=1")
	case "checkWatches", "removeWatches":
		return verb + g.path() + g.oneOf(" flags=1", " flags=2", " flags=3", " flags=4", " flags=5")
	case "auth":
		return verb + ` "digest" ` + g.oneOf(`"alice:secret"`, `"bob:secret"`, `"alice:wrong"`)
	case "multi":
		if g.dialect == Frames {
			return verb + g.parts("create", "set", "delete", "check", "create", "create2", "createContainer", "createTTL")
		}
		return verb + g.parts("create", "set", "delete", "check")
	case "multiRead":
		return verb + g.parts("get", "childNames")
	case "setWatches":
		return verb + g.since() + g.parts("data", "exist", "child")
	case "setWatches2":
		return verb + g.since() + g.parts("data", "exist", "child", "persistent", "recursive")
	case "close", "disconnect", "expire", "resume", "whoAmI", "ping":
		return verb
	}
	return verb + g.path()
}

func (g *Generator) parts(verbs ...string) (text string) {
	for range g.intN(5) {
		text += "; " + g.op(g.oneOf(verbs...))
	}
	return text
}

func (g *Generator) since() string { return fmt.Sprint(" since=", g.intN(100)) }

func (g *Generator) path() string {
	if len(g.nodes) > 0 && !g.oneIn(4) {
		return " " + g.nodes[g.intN(len(g.nodes))]
	}
	if g.oneIn(4) {
		return " /"
	}
	return g.child()
}

// child is a path that may well be free, and now and then one that is malformed.
func (g *Generator) child() string {
	name := g.oneOf("a", "b", "c", "ab")
	if g.oneIn(16) {
		name = g.oneOf("", ".", "..", "...", "a/", "/a", "./a", "x/y", "\x00", "\x1f", "\u009f", "é", "\ue000", "\ufff0")
	}
	path := g.parent() + "/" + name
	if len(name) > 2 || name == "" || name[0] < 'a' || name[0] > 'c' {
		return " " + strconv.Quote(path)
	}
	return " " + path
}

func (g *Generator) parent() string {
	if len(g.nodes) == 0 || g.oneIn(3) {
		return ""
	}
	parent := g.nodes[g.intN(len(g.nodes))]
	if strings.Contains(parent, "box") {
		return ""
	}
	return parent
}

// create gives a path and a mode. Whatever could become a container is called box.
func (g *Generator) create(verb string) string {
	box := func() string { return " " + g.parent() + "/box" }
	switch {
	case verb == "createProtected":
		return " " + g.parent() + "/lock-"
	case verb == "createTTL":
		// With -1 and flags that have no TTL, a real server would exit.
		return g.child() + g.oneOf(" flags=5", " flags=6") + g.oneOf(" ttl=3600000", " ttl=7200000", " ttl=0")
	case g.dialect == Frames && g.oneIn(12):
		return box() + fmt.Sprint(" flags=", g.intN(9)-1)
	case verb == "createContainer":
		return box() + " flags=4"
	}
	return g.child() + g.oneOf("", "", " ephemeral", " sequential", " ephemeral sequential")
}

func (g *Generator) data() string { return g.oneOf("", ` ""`, ` "x"`, ` "yz"`, ` "\x00\xff"`) }

func (g *Generator) version() string {
	if !g.oneIn(3) {
		return ""
	}
	return g.oneOf(" version=0", " version=0", " version=1", " version=2", " version=-2")
}

func (g *Generator) maybeACL() string {
	if !g.oneIn(4) {
		return ""
	}
	return g.acl()
}

func (g *Generator) acl() string {
	ids := []string{"world:anyone", "world:anyone", "user:alice", "user:bob", "ip:192.0.2.0/24", "auth:"}
	if g.dialect == Frames {
		ids = append(ids, "ip:127.0.0.0/8", "ip:::/0")
	}
	entries := make([]string, 1+g.intN(3))
	for i := range entries {
		entries[i] = g.oneOf(ids...) + ":" + g.oneOf("rwcda", "r", "rwcd", "wcda", "ra", "cd", "0")
	}
	if g.oneIn(12) {
		entries[0] = g.oneOf("world:all:r", "digest:alice:r", "ip:192.0.2:r", "nosuch:x:r")
	}
	return " acl=" + strings.Join(entries, ",")
}
