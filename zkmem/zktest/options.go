package zktest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/zkmem"
)

// Option configures an [Env], and overrides the environment.
type Option func(*config)

type config struct {
	real    bool
	servers string
	digest  string
	tls     *tls.Config
	timeout time.Duration
	stock   bool
	server  []zkmem.Option
}

func newConfig(opts []Option) config {
	cfg := config{servers: os.Getenv("ZKSIM_SERVERS"), digest: os.Getenv("ZKSIM_DIGEST"), timeout: zkmem.DefaultSessionTimeout}
	cfg.real = cfg.servers != ""
	for _, opt := range opts {
		opt(&cfg)
	}
	return cfg
}

func (c config) validate() error {
	const shortest, longest = 5 * time.Millisecond, 24 * time.Hour
	if c.digest != "" && !strings.Contains(c.digest, ":") {
		return errors.New("digest credentials have the form user:password")
	}
	if c.timeout < shortest || c.timeout > longest {
		return fmt.Errorf("the session timeout must be from %v to %v, not %v", shortest, longest, c.timeout)
	}
	return nil
}

// Servers runs on a real cluster, as ZKSIM_SERVERS does. The last address may
// end in a /chroot, which must exist: the root is then made under it.
func Servers(addrs ...string) Option {
	return func(c *config) { c.real, c.servers = true, strings.Join(addrs, ",") }
}

// InMemory runs on a zkmem server with the given options, whatever ZKSIM_SERVERS says.
func InMemory(opts ...zkmem.Option) Option {
	return func(c *config) { c.real, c.server = false, opts }
}

// StockClient makes clients in memory go-zookeeper connections, as they are on
// a real cluster. By default they are fakes.
func StockClient() Option { return func(c *config) { c.stock = true } }

// Digest gives every client the credentials "user:password", as ZKSIM_DIGEST does.
func Digest(credentials string) Option { return func(c *config) { c.digest = credentials } }

// TLS speaks TLS to a real cluster, as the files in ZKSIM_TLS_CA, ZKSIM_TLS_CERT and
// ZKSIM_TLS_KEY do. Env.Dial does it, so give that to a client as it is.
func TLS(tlsConfig *tls.Config) Option { return func(c *config) { c.tls = tlsConfig } }

func (c config) tlsConfig() (*tls.Config, error) {
	if c.tls != nil {
		return c.tls, nil
	}
	return transport.TLSFilesFromEnv().Load()
}

// SessionTimeout sets what clients ask for, by default 10 s. A real cluster may
// grant another; Status has it.
func SessionTimeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }
