package zkmem_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestCaptureCopiesAllThatAClientSees(t *testing.T) {
	withGrownTrees(t, false, func(t *testing.T, srv *zkmem.Server, c zkclient.Client) {
		before := len(srv.Calls())
		snapshot, omitted, err := zkmem.Capture(t.Context(), c, "", "/")
		noError(t, err)
		wantEqual(t, "omissions", omitted, nil)
		for _, call := range srv.Calls()[before:] {
			if call.Watch || !slices.Contains([]zkmem.Op{zkmem.OpSync, zkmem.OpGet, zkmem.OpGetACL, zkmem.OpChildren}, call.Op) {
				t.Fatalf("not a plain read: %v", call)
			}
		}
		wantEqual(t, "the copy", everything(t, superClient(t, zkmem.Start(t, superDigest, zkmem.From(snapshot))), "/"), everything(t, c, "/"))
	})
}

// withOwnScheme reports ACLs that only a real server can have.
type withOwnScheme struct{ zkclient.Client }

func (c withOwnScheme) WithContext(context.Context) zkclient.Conn { return c }

func (c withOwnScheme) GetACL(path string) ([]zk.ACL, *zk.Stat, error) {
	if strings.HasSuffix(path, "/custom") {
		return []zk.ACL{{Perms: zk.PermRead, Scheme: "custom", ID: "ann"}}, nil, nil
	}
	return c.Client.GetACL(path)
}

func TestCaptureSaysWhatItLeftOut(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		r.Restore(readFixture(t, `{"version": 1, "nodes": {
			"/outside": "", "/root/other": "", "/root/app/kept": "x", "/root/app/going": "", "/root/app/custom": "",
			"/root/app/private": {"acl": ["digest:ann:hash:r"]}, "/root/app/private/below": "",
			"/root/app/shared": {"acl": ["digest:ann:hash:a", "world:anyone:r"]}
		}}`))
		c, other := r.client(), r.client()
		makeNode(t, other, "/root/app/owned", "", zk.FlagEphemeral)
		r.Inject(zkmem.Fault{Op: zkmem.OpChildren, Effect: zkmem.LoseReply})
		gate := r.Hold(zkmem.Fault{Op: zkmem.OpGetACL, Path: "/root/app/going"})
		deleted := inBackground(func() error {
			<-gate.Reached()
			defer gate.Release()
			return other.Delete("/root/app/going", -1)
		})

		snapshot, omitted, err := zkmem.Capture(t.Context(), withOwnScheme{c}, "/root", "/app")
		noError(t, err)
		noError(t, <-deleted)
		wantEqual(t, "the copy", zkmem.Start(t, zkmem.From(readFixture(t, fixtureText(t, snapshot)))).Tree(), "/app\n/app/custom\n/app/kept \"x\"\n/app/shared\n")
		var notes []string
		for _, o := range omitted {
			notes = append(notes, fmt.Sprint(o.Expected, " ", o))
		}
		wantEqual(t, "omissions", notes, []string{
			`false /app/custom: the ACL entry "custom:ann:r" is left out, as zkmem lacks its scheme`,
			`false /app/custom: made open to all, as no ACL entry is left`,
			`true /app/going: left out, as it was deleted meanwhile`,
			`true /app/owned: left out, as it is ephemeral`,
			`false /app/private: left out with all below it, as reading it needs other credentials`,
			`false /app/shared: the ACL entry "digest:ann:x:a" lacks its hash, which only ADMIN may read`,
		})
	})
}

func TestCaptureFails(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		capture := func(top string) func() error {
			return func() error { _, _, err := zkmem.Capture(t.Context(), c, "", top); return err }
		}
		wantError(t, capture("/missing")(), zk.ErrNoNode)
		wantError(t, capture("relative")(), zk.ErrInvalidPath)

		r.Hold(zkmem.Fault{Op: zkmem.OpChildren})
		result, start := inBackground(capture("/")), time.Now()
		r.Stop()
		wantError(t, <-result, zk.ErrConnectionClosed)
		wantEqual(t, "its patience", time.Since(start), 2*sessionTimeout)
	})
}

func TestCaptureDoesNotSkipAUsersConfigInSilence(t *testing.T) {
	tree, err := zkmem.ReadFixture(strings.NewReader(`{"version": 1, "nodes": {"/prod/zookeeper/config": "mine"}}`))
	noError(t, err)
	c := zkmem.Start(t, zkmem.From(tree)).Connect()
	if _, omissions, err := zkmem.Capture(t.Context(), c, "/prod", "/"); err != nil || len(omissions) != 1 || omissions[0].Expected {
		t.Errorf("got %v, %v", omissions, err)
	}
	if _, _, err := zkmem.Capture(t.Context(), c, "", "/zookeeper/config"); err == nil {
		t.Error("the server's own node was captured")
	}
}
