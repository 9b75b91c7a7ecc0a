package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/zoocfg"
	"github.com/zksim/zksim/zkmem"
)

var errNeedsTLS = errors.New("needs TLS: give --tls-dir or --tls-cert")

// securityFlags say who may connect to a server.
type securityFlags struct {
	tlsDir, clientAuth                  string
	tlsFiles                            transport.TLSFiles
	tlsClients, saslUsers, requiredAuth []string
}

func (f *securityFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tlsDir, "tls-dir", "", "speak TLS with the authority in this `directory`, which is made if it is missing")
	flags.StringArrayVar(&f.tlsClients, "tls-client", nil, "put a key and a certificate for CN=`name` in --tls-dir, as NAME.pem; repeatable (default client)")
	flags.StringVar(&f.tlsFiles.Cert, "tls-cert", "", "speak TLS with the certificate in this PEM `file`")
	flags.StringVar(&f.tlsFiles.Key, "tls-key", "", "the certificate's key, if that has a PEM `file` of its own")
	flags.StringVar(&f.tlsFiles.CA, "tls-ca", "", "trust the clients of the authorities in this PEM `file` (default the system's)")
	flags.StringVar(&f.clientAuth, "tls-client-auth", "", "`need`, want or none: whether clients must have a certificate (default need)")
	flags.StringArrayVar(&f.saslUsers, "sasl-user", nil, "let `user:password` authenticate with SASL's DIGEST-MD5; repeatable")
	flags.StringSliceVar(&f.requiredAuth, "require-auth", nil, "serve only clients with an identity in one of these `schemes`: sasl, x509, digest, or ip, which all have")
	for _, own := range []string{"tls-cert", "tls-key", "tls-ca"} {
		cmd.MarkFlagsMutuallyExclusive("tls-dir", own)
	}
}

func (f *securityFlags) speaksTLS() bool { return f.tlsDir != "" || f.tlsFiles.Cert != "" }

// options takes the host to listen on, for the certificate that --tls-dir makes.
func (f *securityFlags) options(host string) ([]zkmem.Option, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	opts := []zkmem.Option{zkmem.RequireAuth(f.requiredAuth...)}
	for _, user := range f.saslUsers {
		name, password, found := strings.Cut(user, ":")
		if !found || name == "" {
			return nil, errors.New("--sasl-user has the form user:password")
		}
		opts = append(opts, zkmem.SASLUser(name, password))
	}
	if f.clientAuth != "" {
		mode, err := zoocfg.ClientAuth(f.clientAuth)
		if err != nil {
			return nil, fmt.Errorf("--tls-client-auth: %w", err)
		}
		opts = append(opts, zkmem.ClientAuth(mode))
	}
	if !f.speaksTLS() {
		return opts, nil
	}
	settings, err := f.tlsSettings(host)
	return append(opts, zkmem.TLS(settings)), err
}

func (f *securityFlags) check() error {
	for _, scheme := range f.requiredAuth {
		switch {
		case !core.IsAuthScheme(scheme):
			return fmt.Errorf("--require-auth takes sasl, x509, digest and ip, not %q", scheme)
		case scheme == "sasl" && len(f.saslUsers) == 0:
			return errors.New("SASL is required, so give a --sasl-user")
		case scheme == "x509" && !f.speaksTLS():
			return fmt.Errorf("x509 is required, which %w", errNeedsTLS)
		case scheme == "x509" && len(f.requiredAuth) == 1 && strings.EqualFold(f.clientAuth, "none"):
			return errors.New("x509 is required, but with --tls-client-auth none no client can show a certificate")
		}
	}
	switch {
	case f.tlsClients != nil && f.tlsDir == "":
		return errors.New("--tls-client needs --tls-dir")
	case f.tlsFiles != transport.TLSFiles{} && f.tlsFiles.Cert == "":
		return errors.New("--tls-key and --tls-ca need --tls-cert")
	case f.clientAuth != "" && !f.speaksTLS():
		return fmt.Errorf("--tls-client-auth %w", errNeedsTLS)
	}
	return nil
}

func (f *securityFlags) tlsSettings(host string) (*tls.Config, error) {
	if f.tlsDir == "" {
		own, err := f.tlsFiles.Load()
		if err != nil {
			return nil, err
		}
		return &tls.Config{Certificates: own.Certificates, ClientCAs: own.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}, nil
	}
	clients := f.tlsClients
	if clients == nil {
		clients = []string{"client"}
	}
	authority, err := certs.OpenDir(f.tlsDir, clients)
	if err != nil {
		return nil, fmt.Errorf("--tls-dir %s: %w", f.tlsDir, err)
	}
	return authority.ServerConfig(host)
}
