package zkmem_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestOverTLS(t *testing.T) {
	srv, tlsConfig := zkmem.StartTLS(t)
	c, err := zkclient.Connect(t.Context(), srv.Addrs(), 10*time.Second, zkclient.WithTLS(tlsConfig))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Create("/private", nil, 0, zk.AuthACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	if acl, _, _ := c.GetACL("/private"); acl[0].Scheme != "x509" || acl[0].ID != "CN=client" {
		t.Errorf("the node belongs to %v", acl)
	}
}

// dialTLS connects in memory, with no TLS if settings is nil.
func dialTLS(t *testing.T, srv *zkmem.Server, settings *tls.Config) (zkclient.Client, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	opts := []zkclient.Option{zkclient.WithDialer(srv.Dial)}
	if settings != nil {
		opts = append(opts, zkclient.WithTLS(settings))
	}
	c, err := zkclient.Connect(ctx, srv.Servers(), 10*time.Second, opts...)
	if err == nil {
		t.Cleanup(c.Close)
	}
	return c, err
}

func TestTLSInABubbleMeetsFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, _ := zkmem.StartTLS(t, zkmem.Ensemble(3))
		ann, err := dialTLS(t, srv, srv.ClientTLS("ann"))
		noError(t, err)
		bob, err := dialTLS(t, srv, srv.ClientTLS("bob"))
		noError(t, err)
		big := strings.Repeat("x", 500_000)
		_, err = ann.Create("/own", []byte(big), zk.FlagEphemeral, zk.AuthACL(zk.PermAll))
		noError(t, err)
		_, _, err = bob.Get("/own")
		wantError(t, err, zk.ErrNoAuth)

		srv.Disconnect(ann.SessionID())
		pause(5 * time.Second)
		wantData(t, ann, "/own", big)
		noError(t, srv.Restart())
		pause(5 * time.Second)
		wantData(t, ann, "/own", big)
		srv.Partition(ann.SessionID())
		pause(time.Minute)
		wantEqual(t, "the tree", srv.Tree(), "")
	})
}

func TestWhoGetsInOverTLS(t *testing.T) {
	for mode, want := range map[tls.ClientAuthType]string{
		tls.RequireAndVerifyClientCert: "ann:known none:refused stranger:refused plain:refused",
		tls.VerifyClientCertIfGiven:    "ann:known none:anonymous stranger:refused plain:refused",
		tls.NoClientCert:               "ann:anonymous none:anonymous stranger:anonymous plain:refused",
		tls.RequestClientCert:          "ann:anonymous none:anonymous stranger:anonymous plain:refused", // It verifies nothing.
	} {
		synctest.Test(t, func(t *testing.T) {
			srv, stranger := zkmem.StartTLS(t, zkmem.ClientAuth(mode))
			_, other := zkmem.StartTLS(t)
			stranger.Certificates = other.Certificates
			outcome := func(settings *tls.Config) string {
				c, err := dialTLS(t, srv, settings)
				if err != nil {
					return "refused"
				}
				if _, err := c.Create("/n", nil, zk.FlagSequence, zk.AuthACL(zk.PermAll)); err != nil {
					wantError(t, err, zk.ErrInvalidACL)
					return "anonymous"
				}
				return "known"
			}
			wantEqual(t, mode.String(), fmt.Sprintf("ann:%s none:%s stranger:%s plain:%s",
				outcome(srv.ClientTLS("ann")), outcome(srv.ClientTLS("")), outcome(stranger), outcome(nil)), want)
		})
	}
}

func TestASilentTLSClientHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, _ := zkmem.StartTLS(t)
		start := time.Now()
		silent, err := srv.Dial("tcp", "", 0)
		noError(t, err)
		_, _ = io.ReadAll(silent)
		wantEqual(t, "the wait for a handshake", time.Since(start), 10*time.Second)
		_, err = srv.Dial("tcp", "", 0)
		noError(t, err)
		synctest.Wait()
		srv.Close()
		wantEqual(t, "the time after Close", time.Since(start), 10*time.Second)
	})
}

func TestCloseDoesNotWaitForATLSClientThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, settings := zkmem.StartTLS(t)
		conn, err := srv.Dial("tcp", "", 0)
		noError(t, err)
		_, err = tls.Client(conn, settings).Write(helloFrame(false))
		noError(t, err)
		synctest.Wait()
		start := time.Now()
		srv.Close()
		wantEqual(t, "the wait", time.Since(start), 0)
	})
}

func TestEachFrameHasATLSRecordOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, settings := zkmem.StartTLS(t)
		conn, err := srv.Dial("tcp", "", 0)
		noError(t, err)
		secure := tls.Client(conn, settings)
		_, err = secure.Write(slices.Concat(helloFrame(false), getFrame("/"), getFrame("/missing")))
		noError(t, err)
		for range 3 {
			record := make([]byte, 1000)
			n, err := secure.Read(record)
			noError(t, err)
			wantEqual(t, "the record's length", n, 4+int(binary.BigEndian.Uint32(record)))
		}
	})
}

func TestRequireAuth(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		_, _, err := r.client().Get("/")
		wantEqual(t, "with no credentials", fmt.Sprint(err), zkmem.ErrAuthRequired.Error())
		c := r.client()
		noError(t, c.AddAuth("digest", []byte("ann:secret")))
		makeNode(t, c, "/n", "", 0)
	}, zkmem.RequireAuth("digest"))
}

func TestInjectedErrorsOfFeaturesThatAreLeftOut(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		for _, err := range []error{zkmem.ErrQuotaExceeded, zkmem.ErrNewConfigNoQuorum, zkmem.ErrReconfigInProgress, zkmem.ErrAuthRequired} {
			r.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.ReturnError, Err: err})
			wantError(t, creating(c, "/n")(), err)
			pause(5 * time.Second)
		}
		r.wantTree("")
	})
	bothStreams(t, func(t *testing.T, srv *zkmem.Server, c rawClient) {
		srv.Inject(zkmem.Fault{Op: zkmem.OpReconfig, Effect: zkmem.ReturnError, Err: zkmem.ErrReconfigInProgress})
		srv.Inject(zkmem.Fault{Op: zkmem.OpSASL, Effect: zkmem.ReturnError, Err: zk.ErrAuthFailed})
		c.send(frameOf(int32(1), int32(16)), frameOf(int32(2), int32(102), "ticket"))
		wantEqual(t, "the answers", []int32{c.code(), c.code()}, []int32{-14, -115})
		c.wantHangUp()
	})
}
