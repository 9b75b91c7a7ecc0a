package zkmem

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zksim/zksim/internal/server/zoocfg"
)

// Config is what a zoo.cfg says. Where the file is silent it has ZooKeeper's
// defaults, which are stricter than zkmem's; docs/configuration.md lists the keys.
type Config struct {
	Tick                                 time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration // zero for 2 and 20 ticks
	Members                              int
	MaxClientCnxns, MaxCnxns             int
	FourLetterWords                      []string
	TTLNodes                             bool
	SkipACL                              bool
	SuperDigest                          string
	RequiredAuth                         []string
	ClientAuth                           *tls.ClientAuthType // nil if not given
	ClientPort, SecureClientPort         int                 // zero if not given; [FromConfig] opens no port
	Ignored                              []string            // the keys that do not apply, each once
}

// ReadConfig reads a zoo.cfg. It opens no path that the file names. The error for a bad value names its key.
func ReadConfig(r io.Reader) (*Config, error) { return readConfig("zoo.cfg", r) }

// LoadConfig is [ReadConfig] on a file.
func LoadConfig(name string) (*Config, error) { return load(name, readConfig) }

func load[T any](name string, read func(string, io.Reader) (*T, error)) (*T, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("zkmem: %w", err)
	}
	defer file.Close()
	return read(name, file)
}

func readConfig(name string, r io.Reader) (*Config, error) {
	cfg, err := zoocfg.Read(r)
	if err != nil {
		return nil, fmt.Errorf("zkmem: %s: %w", name, err)
	}
	return (*Config)(&cfg), nil
}

// FromConfig sets a server up as a zoo.cfg would. Options that follow it override it.
func FromConfig(cfg *Config) Option {
	opts := []Option{
		Tick(cfg.Tick), SessionTimeouts(cfg.MinSessionTimeout, cfg.MaxSessionTimeout), Ensemble(cfg.Members),
		MaxClientCnxns(cfg.MaxClientCnxns), MaxCnxns(cfg.MaxCnxns), FourLetterWords(cfg.FourLetterWords...),
	}
	if len(cfg.RequiredAuth) > 0 {
		opts = append(opts, RequireAuth(cfg.RequiredAuth...))
	}
	if cfg.ClientAuth != nil {
		opts = append(opts, ClientAuth(*cfg.ClientAuth))
	}
	if !cfg.TTLNodes {
		opts = append(opts, NoTTLNodes())
	}
	if cfg.SkipACL {
		opts = append(opts, SkipACL())
	}
	if cfg.SuperDigest != "" {
		opts = append(opts, SuperDigest(cfg.SuperDigest))
	}
	return func(c *config) { c.apply(opts) }
}
