package zkmem

import (
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/server/core"
)

// TLS makes [Server.Addr], [Server.Listen] and [Server.Dial] speak TLS, and turns on the
// x509 scheme: a client whose certificate is verified has its subject for an identity.
// Given nil, the server makes an authority of its own, and takes only clients from [Server.ClientTLS].
func TLS(settings *tls.Config) Option {
	return func(c *config) { c.X509, c.TLS = true, settings.Clone() }
}

// ClientAuth is ZooKeeper's ssl.clientAuth, and overrides the field of that name in what [TLS] is given.
func ClientAuth(mode tls.ClientAuthType) Option { return func(c *config) { c.clientAuth = &mode } }

// SASLUser adds a user who may authenticate with SASL's DIGEST-MD5, and turns on the sasl scheme.
func SASLUser(name, password string) Option {
	if name == "" {
		panic("zkmem: a SASL user needs a name")
	}
	return func(c *config) {
		if c.SASLUsers == nil {
			c.SASLUsers = make(map[string]string)
		}
		c.SASLUsers[name] = password
	}
}

// RequireAuth is ZooKeeper's enforce.auth.schemes or, given "sasl", its sessionRequireClientSASLAuth.
// A client with no identity in any of the schemes gets [ErrAuthRequired], and loses its connection.
// "sasl" needs a [SASLUser], and "x509" needs [TLS].
func RequireAuth(schemes ...string) Option {
	for _, scheme := range schemes {
		if !core.IsAuthScheme(scheme) {
			panic(fmt.Sprintf("zkmem: RequireAuth takes digest, ip, sasl and x509, not %q", scheme))
		}
	}
	return func(c *config) { c.RequiredAuth = slices.Clone(schemes) }
}

// secure settles what depends on more than one option.
func (c *config) secure() {
	for _, scheme := range c.RequiredAuth {
		if !c.Offers(scheme) {
			panic(fmt.Sprintf("zkmem: %s is required but not set up: sasl needs SASLUser, and x509 needs TLS", scheme))
		}
	}
	if c.X509 && c.TLS == nil {
		c.Authority = must(certs.NewAuthority())
		c.TLS = must(c.Authority.ServerConfig())
	}
	if c.X509 && c.clientAuth != nil {
		c.TLS.ClientAuth = *c.clientAuth
	}
}

// StartTLS is [Start] with [TLS] on. It also returns the settings for a client, whose identity is x509:CN=client.
func StartTLS(t TB, opts ...Option) (*Server, *tls.Config) {
	s := Start(t, append([]Option{TLS(nil)}, opts...)...)
	return s, s.ClientTLS("client")
}

// ClientTLS returns settings that trust the server and have a certificate with the subject
// CN=name, or none if name is empty. It panics unless the server is from [StartTLS] or has TLS(nil).
func (s *Server) ClientTLS(name string) *tls.Config {
	authority := s.inner().Config().Authority
	if authority == nil {
		panic("zkmem: ClientTLS needs a server from StartTLS, or with the option TLS(nil)")
	}
	settings := &tls.Config{RootCAs: authority.Pool(), ServerName: certs.ServerName}
	if name != "" {
		settings.Certificates = []tls.Certificate{must(authority.Client(name))}
	}
	return settings
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("zkmem: %w", err))
	}
	return value
}
