package certs

import (
	"crypto/rand"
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
// sees to it that each client has a NAME.pem there. It overwrites no file, and several
// processes may do this at once.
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
	if !exists(public) {
		if err := makeAuthority(public, private); err != nil {
			return nil, err
		}
	}
	own, err := tls.LoadX509KeyPair(public, private)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are no authority: %w", AuthorityFile, keyFile, err)
	}
	return &Authority{own}, nil
}

// makeAuthority puts the certificate in the key's file too, so that one write settles whose authority it is.
func makeAuthority(public, private string) error {
	proposed, err := NewAuthority()
	if err != nil {
		return err
	}
	if err := publishPair(private, proposed.own); err != nil {
		return err
	}
	own, err := tls.LoadX509KeyPair(private, private)
	if err != nil {
		return fmt.Errorf("%s and %s are no authority: %w", AuthorityFile, keyFile, err)
	}
	_, certificate, err := PEM(own)
	if err != nil {
		return err
	}
	return publish(public, certificate, 0o644)
}

func (a *Authority) provideClient(file, name string) error {
	if !exists(file) {
		proposed, err := a.Client(name)
		if err != nil {
			return err
		}
		if err := publishPair(file, proposed); err != nil {
			return err
		}
	}
	pair, err := tls.LoadX509KeyPair(file, file)
	if err != nil || pair.Leaf.CheckSignatureFrom(a.own.Leaf) != nil {
		return fmt.Errorf("%s is not a key and a certificate from %s: move it away", file, AuthorityFile)
	}
	return nil
}

func publishPair(file string, pair tls.Certificate) error {
	key, certificate, err := PEM(pair)
	if err != nil {
		return err
	}
	return publish(file, slices.Concat(key, certificate), 0o600)
}

// publish has a file appear whole, unless it is there already.
func publish(file string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	draft := file + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, data, mode); err != nil {
		return err
	}
	if err := os.Link(draft, file); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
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
