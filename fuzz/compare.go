package fuzz

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/zksim/zksim/fuzz/internal/conformance"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	generatedCases = 8
	generatedSteps = 80
	// A case must differ this often. A follower can answer a setACL before the
	// leader has applied it, and the next write then meets the old ACL.
	tries = 3
)

// Difference is the first step of a case that a cluster answers otherwise than zkmem.
type Difference struct {
	Case           string
	Step           string
	Zkmem, Cluster []string // the result, then the events
	// Setting marks a feature that the cluster has switched off, as a default one has TTL nodes.
	Setting bool
	// Older marks a known way in which earlier releases, such as 3.8.0, differ from the one that zkmem follows.
	Older bool
}

func (d Difference) String() string {
	const next = "\n           "
	return fmt.Sprintf("%s: %s\n  zkmem:   %s\n  cluster: %s", d.Case, d.Step, strings.Join(d.Zkmem, next), strings.Join(d.Cluster, next))
}

// Compare makes the same calls, directed and generated, on zkmem and on the
// cluster that connect reaches, and returns where results, Stats, errors or
// events differ three times running. Other clients may use the cluster meanwhile.
// connect must give a new session each time; at most four are open at once.
//
// Compare writes only below root, which must exist, and removes what it wrote
// even when ctx ends. Should the process be killed instead, the digest
// credential "zksim:conform" may change the ACL of any node that is left.
// With an error, the differences are those found until then.
func Compare(ctx context.Context, connect func(context.Context) (zkclient.Client, error), root string) ([]Difference, error) {
	c := comparison{srv: zkmem.New()}
	defer c.srv.Close()
	if err := c.run(ctx, connect, root); err != nil {
		return c.differences, fmt.Errorf("compare: %w", err)
	}
	return c.differences, nil
}

type comparison struct {
	srv             *zkmem.Server
	memory, cluster *conformance.Target
	authenticated   bool // the cluster's clients come with an identity
	differences     []Difference
}

func (c *comparison) connectFake(context.Context) (zkclient.Client, error) {
	fake := c.srv.Connect()
	if c.authenticated {
		return fake, fake.AddAuth("digest", []byte("owner:"))
	}
	return fake, nil
}

func (c *comparison) run(ctx context.Context, connect conformance.Connect, root string) (err error) {
	if c.memory, err = conformance.Open(ctx, c.connectFake, nil, "/"); err != nil {
		return err
	}
	if c.cluster, err = conformance.Open(ctx, connect, nil, root); err != nil {
		return err
	}
	defer c.cluster.Close()

	if c.authenticated, err = c.probe(ctx, "", "a create /probe acl=auth::r"); err != nil {
		return err
	}
	c.differences = nil // An identity is the client's doing, and no difference of the cluster.
	cases, err := c.cases(ctx)
	if err != nil {
		return err
	}
	for _, known := range knownDifferences {
		differs, err := c.probe(ctx, known.name, known.probe)
		if err != nil {
			return err
		}
		if !differs {
			continue
		}
		found := &c.differences[len(c.differences)-1]
		found.Case, found.Setting, found.Older = known.name, known.setting, !known.setting
		for i := range cases {
			cases[i].Steps = known.avoid(cases[i].Steps)
		}
	}
	for _, testCase := range cases {
		if err := c.compare(ctx, testCase); err != nil {
			return err
		}
	}
	return nil
}

// probe reports whether a few steps differ.
func (c *comparison) probe(ctx context.Context, name, steps string) (bool, error) {
	before := len(c.differences)
	testCase, err := script.Parse(name, steps)
	if err == nil {
		err = c.compare(ctx, testCase)
	}
	return len(c.differences) > before, err
}

func (c *comparison) cases(ctx context.Context) ([]script.Case, error) {
	cases, err := conformance.Cases()
	for seed := uint64(1); seed <= generatedCases && err == nil; seed++ {
		err = c.memory.Run(ctx, func(play script.Player) error {
			generated, err := script.Generate(script.Calls, seed, generatedSteps, play)
			cases = append(cases, generated)
			return err
		})
	}
	return cases, err
}

func (c *comparison) compare(ctx context.Context, testCase script.Case) error {
	err := c.memory.Run(ctx, func(play script.Player) (err error) {
		testCase, err = testCase.Record(play)
		return err
	})
	if err != nil {
		return err
	}
	var m *script.Mismatch
	for range tries {
		err := c.cluster.Run(ctx, func(play script.Player) (err error) {
			m, err = testCase.Check(play)
			return err
		})
		if m == nil || err != nil {
			return err
		}
	}
	name := strings.TrimSuffix(path.Base(testCase.Name), ".txt")
	c.differences = append(c.differences, Difference{Case: name, Step: m.Text, Zkmem: m.Answer, Cluster: m.Got})
	return nil
}
