package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLSFiles are the PEM files of a client's TLS settings, or of a server's.
type TLSFiles struct {
	CA   string // empty or "system" for the system's authorities
	Cert string
	Key  string // empty if Cert has it
}

// TLSFilesFromEnv reads ZKSIM_TLS_CA, ZKSIM_TLS_CERT and ZKSIM_TLS_KEY.
func TLSFilesFromEnv() TLSFiles {
	return TLSFiles{os.Getenv("ZKSIM_TLS_CA"), os.Getenv("ZKSIM_TLS_CERT"), os.Getenv("ZKSIM_TLS_KEY")}
}

// Load returns nil if no file is named.
func (f TLSFiles) Load() (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	config := new(tls.Config)
	if f.CA != "" && f.CA != "system" {
		text, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("TLS authorities: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("TLS authorities: %s has no certificate in PEM form", f.CA)
		}
	}
	if f.Cert == "" && f.Key != "" {
		return nil, errors.New("a TLS key needs its certificate")
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, cmp.Or(f.Key, f.Cert))
		if err != nil {
			return nil, fmt.Errorf("TLS certificate %s: %w", f.Cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
