package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/realzk"
	"github.com/zksim/zksim/zkmem/zktest"
)

// selfSigned writes a certificate for 127.0.0.1 and its key to one PEM file.
func selfSigned(t *testing.T, name string) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	file := filepath.Join(t.TempDir(), name+".pem")
	check(os.WriteFile(file, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})), 0o600))
	return file
}

func TestTLSOnARealServer(t *testing.T) {
	serverFile, clientFile := selfSigned(t, "server"), selfSigned(t, "ann")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	secure := free.Addr().String()
	_, port, _ := net.SplitHostPort(secure)
	plain := realzk.Start(t,
		realzk.Setting("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory"),
		realzk.Setting("secureClientPort", port), realzk.Setting("secureClientPortAddress", "127.0.0.1"),
		realzk.Setting("ssl.keyStore.location", serverFile), realzk.Setting("ssl.trustStore.location", clientFile),
	).Addrs()[0]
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
	if !env.Expire(c.SessionID()) {
		t.Error("the session was not expired over TLS")
	}
	if fixture, _ := dump("--servers", secure+env.Root()); !strings.Contains(fixture, "for ann") {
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
		if _, err := dump(append(args, "--servers", secure, "--timeout=2s")...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%v: %v", args, err)
		}
	}
}
