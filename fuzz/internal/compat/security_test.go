//go:build !race

package compat_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/testkit/realzk"
)

// wantWorkAndRefusals has both clients work on addr, and compares the lines that they print.
func wantWorkAndRefusals(t *testing.T, curator, kazoo []string, args ...string) {
	want := func(p *program, lines []string) {
		for _, line := range lines {
			label, _, _ := strings.Cut(line, ":")
			if got := p.expect(label + ":"); got != line {
				t.Errorf("got %q, want %q", got, line)
			}
		}
		p.expect("all is well")
	}
	want(java(t, append([]string{"testdata/CuratorWork.java"}, args...)...), curator)
	want(python(t, append([]string{"testdata/kazoo_work.py"}, args...)...), kazoo)
}

func TestTLS(t *testing.T) {
	realzk.Require(t, realzk.Java, realzk.Jar, kazoo)
	t.Parallel()
	dir := t.TempDir()
	test := func(t *testing.T, addr string) {
		wantWorkAndRefusals(t,
			[]string{"owner: x509:CN=ann", "ann: OK", "bob: NOAUTH", "nobody: CONNECTIONLOSS"},
			[]string{"owner: x509:CN=ann", "ann: OK", "bob: NoAuthError", "nobody: KazooTimeoutError"},
			addr, "tls", dir)
	}
	t.Run("zksim", func(t *testing.T) { test(t, serve(t, "--tls-dir", dir, "--tls-client=ann", "--tls-client=bob")) })
	t.Run("real", func(t *testing.T) {
		test(t, realzk.Start(t, realzk.Tick(tick), realzk.TLS(serverFile(t, dir), filepath.Join(dir, certs.AuthorityFile))).SecureAddrs()[0])
	})
}

// serverFile has a key and a certificate from the authority in dir.
func serverFile(t *testing.T, dir string) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	authority, err := certs.OpenDir(dir, []string{"ann", "bob"})
	check(err)
	pair, err := authority.Server()
	check(err)
	key, certificate, err := certs.PEM(pair)
	check(err)
	file := filepath.Join(dir, "server.pem")
	check(os.WriteFile(file, slices.Concat(key, certificate), 0o600))
	return file
}

func TestSASL(t *testing.T) {
	realzk.Require(t, realzk.Java, realzk.Jar, kazoo)
	t.Parallel()
	test := func(t *testing.T, addr string) {
		wantWorkAndRefusals(t,
			[]string{"owner: sasl:ann", "ann: OK", "bob: NOAUTH", "nobody: SESSIONCLOSEDREQUIRESASLAUTH", "wrong password: AUTHFAILED"},
			[]string{"owner: sasl:ann", "ann: OK", "bob: NoAuthError", "nobody: SessionClosedRequireSaslError", "wrong password: SessionClosedRequireSaslError"},
			addr, "sasl")
	}
	t.Run("zksim", func(t *testing.T) {
		test(t, serve(t, "--sasl-user=ann:secret", "--sasl-user=bob:secret", "--require-auth=sasl"))
	})
	t.Run("real", func(t *testing.T) {
		users := realzk.SASL(map[string]string{"ann": "secret", "bob": "secret"})
		test(t, realzk.Start(t, realzk.Tick(tick), users, realzk.Setting("sessionRequireClientSASLAuth", "true")).Addrs()[0])
	})
}
