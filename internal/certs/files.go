package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The files of an authority.
const (
	AuthorityFile = "ca.pem"
	keyFile       = "ca-key.pem"
)

// OpenDir returns the authority that dir has, after making one if there is none, and
// sees to it that each client has a NAME.pem there. It overwrites no file.
func OpenDir(dir string, clients []string) (*Authority, error) {
	for _, name := range clients {
		if file := name + ".pem"; name == "" || strings.ContainsAny(name, `/\`) || file == AuthorityFile || file == keyFile {
			return nil, fmt.Errorf("a client cannot be called %q", name)
		}
	}
	a, err := openAuthority(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range clients {
		if err := a.provideClient(filepath.Join(dir, name+".pem"), name); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func openAuthority(dir string) (*Authority, error) {
	public, private := filepath.Join(dir, AuthorityFile), filepath.Join(dir, keyFile)
	if exists(public) || exists(private) {
		own, err := tls.LoadX509KeyPair(public, private)
		if err != nil {
			return nil, fmt.Errorf("%s and %s are no authority: %w", AuthorityFile, keyFile, err)
		}
		return &Authority{own}, nil
	}
	a, err := NewAuthority()
	if err != nil {
		return nil, err
	}
	key, certificate, err := PEM(a.own)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return a, errors.Join(os.WriteFile(private, key, 0o600), os.WriteFile(public, certificate, 0o644))
}

func (a *Authority) provideClient(file, name string) error {
	if exists(file) {
		pair, err := tls.LoadX509KeyPair(file, file)
		if err != nil || pair.Leaf.CheckSignatureFrom(a.own.Leaf) != nil {
			return fmt.Errorf("%s is not a key and a certificate from %s: move it away", file, AuthorityFile)
		}
		return nil
	}
	pair, err := a.Client(name)
	if err != nil {
		return err
	}
	key, certificate, err := PEM(pair)
	if err != nil {
		return err
	}
	return os.WriteFile(file, slices.Concat(key, certificate), 0o600)
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !errors.Is(err, fs.ErrNotExist)
}

// PEM encodes a pair in the form that Java's client reads too.
func PEM(pair tls.Certificate) (key, certificate []byte, err error) {
	encoded, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), err
}
