package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem/zktest"
)

// selfSigned writes a certificate for 127.0.0.1 and its key to one PEM file.
func selfSigned(t *testing.T, subject pkix.Name) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	template := &x509.Certificate{
		Subject: subject, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	noError(t, err)
	private, public, err := certs.PEM(tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key})
	noError(t, err)
	file := filepath.Join(t.TempDir(), "own.pem")
	noError(t, os.WriteFile(file, slices.Concat(private, public), 0o600))
	return file
}

// oddSubject has all that Go and Java write differently.
var oddSubject = pkix.Name{
	CommonName: ` #ann=a+b, "c" <é>; `, Organization: []string{"Acme", "B"}, Country: []string{"CH"}, SerialNumber: "7", PostalCode: []string{"8001"},
	ExtraNames: []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("example")}},
		{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("a@b")}},
	},
}

const oddSubjectID = `1.2.840.113549.1.9.1=#1603614062,DC=example,2.5.4.5=#130137,CN=\ \#ann\=a\+b\, \"c\" \<é\>\;\ ,O=B+O=Acme,2.5.4.17=#130438303031,C=CH`

// distinguishedNames says whether an x509 ACL may have each.
var distinguishedNames = map[string]bool{
	oddSubjectID: true, "": true, "CN=ann": true, "cn = ann, o=Acme": true, "CN=": true, "CN=a;O=b": true, `CN="a,b"`: true, "CN=a=b": true,
	"CN=a#b": true, "OID.2.5.4.3=a": true, "EMAILADDRESS=a@b": true, `CN=\c3\a9`: true, "CN=*": true,
	"ann": false, "=ann": false, "CN=a,": false, "CN=a,,O=b": false, "NAME=ann": false, "CN=a<b": false, `CN=a\`: false, `CN=a\q`: false,
	`CN="a`: false, "CN=#zz": false, "CN=a+": false,
}

func TestTLS(t *testing.T) {
	serverFile, clientFile := selfSigned(t, pkix.Name{CommonName: "server"}), selfSigned(t, oddSubject)
	t.Run("real", func(t *testing.T) {
		cluster := realzk.Start(t, realzk.TLS(serverFile, clientFile))
		checkTLS(t, cluster.SecureAddrs()[0], cluster.Addrs()[0], serverFile, clientFile)
	})
	t.Run("zksim", func(t *testing.T) {
		plain := loopbackPort(freePort(t))
		secure, _ := startServe(t, "--listen=127.0.0.1:0", "--plain-listen", plain, "--tls-cert", serverFile, "--tls-ca", clientFile)
		checkTLS(t, secure, plain, serverFile, clientFile)
	})
}

func checkTLS(t *testing.T, secure, plain, serverFile, clientFile string) {
	dump := func(args ...string) (string, error) {
		var stdout strings.Builder
		err := executeTo(t.Context(), &stdout, io.Discard, append([]string{"dump", "/"}, args...)...)
		return stdout.String(), err
	}

	t.Setenv("ZKSIM_TLS_CA", serverFile)
	t.Setenv("ZKSIM_TLS_CERT", clientFile)
	env := zktest.New(t, zktest.Servers(secure))
	c := env.Client()
	if _, err := c.Create(env.Path("private"), []byte("for ann"), 0, zk.AuthACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	if acl, _, err := c.GetACL(env.Path("private")); err != nil || acl[0] != (zk.ACL{Perms: zk.PermAll, Scheme: "x509", ID: oddSubjectID}) {
		t.Errorf("the node belongs to %v (%v)", acl, err)
	}
	for name, valid := range distinguishedNames {
		acl := append(zk.WorldACL(zk.PermAll), zk.ACL{Perms: zk.PermRead, Scheme: "x509", ID: name})
		if _, err := c.Create(env.Path("n"), nil, zk.FlagSequence, acl); errors.Is(err, zk.ErrInvalidACL) == valid {
			t.Errorf("an ACL for %q: %v", name, err)
		}
	}
	if !env.Expire(c.SessionID()) {
		t.Error("the session was not expired over TLS")
	}
	if fixture, _ := dump("--servers", secure+env.Root()); !strings.Contains(fixture, "for ann") || !strings.Contains(fixture, "x509:1.2.840") {
		t.Errorf("with the certificate: %s", fixture)
	}
	if fixture, _ := dump("--servers", plain+env.Root(), "--tls-ca=", "--tls-cert="); fixture == "" || strings.Contains(fixture, "for ann") {
		t.Errorf("without TLS: %s", fixture)
	}
	for cause, args := range map[string][]string{
		"unknown authority":  {"--tls-ca", clientFile},
		"no such file":       {"--tls-cert", clientFile + ".missing"},
		"has no certificate": {"--tls-ca", "tls_test.go"},
	} {
		withEnoughTime(t, func(limit time.Duration) error {
			_, err := dump(append(args, "--servers", secure, "--timeout", limit.String())...)
			if err == nil || !strings.Contains(err.Error(), cause) {
				return fmt.Errorf("%v: got %w, want %q", args, err, cause)
			}
			return nil
		})
	}
}

func dumpOverTLS(t *testing.T, addr, dir, clientFile string) error {
	return executeTo(t.Context(), io.Discard, io.Discard,
		"dump", "/", "--servers", addr, "--timeout=1m", "--tls-ca", filepath.Join(dir, "ca.pem"), "--tls-cert", filepath.Join(dir, clientFile))
}

func TestTLSDirIsMadeOnceAndOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	_, stop := startServe(t, "--listen=127.0.0.1:0", "--tls-dir", dir)
	stop()
	addr, _ := startServe(t, "--listen=127.0.0.1:0", "--tls-dir", dir, "--tls-client=ann", "--require-auth=x509")
	for _, file := range []string{"client.pem", "ann.pem"} {
		noError(t, dumpOverTLS(t, addr, dir, file))
	}

	foreign := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(foreign, "ca.pem"), []byte("mine"), 0o600))
	noError(t, os.WriteFile(filepath.Join(dir, "bob.pem"), []byte("mine"), 0o600))
	wantRefusals(t, "serve", map[string][]string{
		"are no authority": {"--listen=127.0.0.1:0", "--tls-dir", foreign},
		"move it away":     {"--listen=127.0.0.1:0", "--tls-dir", dir, "--tls-client=bob"},
		"cannot be called": {"--listen=127.0.0.1:0", "--tls-dir", dir, "--tls-client=../ann"},
	})
}
