// Package sasl is the server's side of DIGEST-MD5 (RFC 2831), as ZooKeeper sets it up.
package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const (
	realm       = "zk-sasl-md5"
	service     = "zookeeper/" + realm
	firstUse    = "00000001" // of a nonce; there is never a second
	maxResponse = 4096
	nonceBytes  = 30
)

// Exchange is one connection's attempt. The zero value is ready.
type Exchange struct {
	nonce string // empty until the challenge has gone out
	user  string // empty until it has proved itself
}

// User is who has authenticated, or empty.
func (e *Exchange) User() string { return e.user }

// Step answers a client's token, or reports that the exchange has failed.
func (e *Exchange) Step(token []byte, passwords map[string]string) (answer []byte, ok bool) {
	switch {
	case e.nonce == "": // Whatever the first token says is ignored.
		random := make([]byte, nonceBytes)
		rand.Read(random)
		e.nonce = base64.StdEncoding.EncodeToString(random)
		return fmt.Appendf(nil, `realm=%q,nonce=%q,charset=utf-8,algorithm=md5-sess`, realm, e.nonce), true
	case e.user != "", len(token) > maxResponse:
		return nil, false
	}
	r, ok := parseResponse(string(token))
	password, known := passwords[r.user()]
	if !ok || !known || !r.answers(e.nonce) {
		return nil, false
	}
	if subtle.ConstantTimeCompare([]byte(r["response"]), []byte(r.proof(password, "AUTHENTICATE"))) != 1 {
		return nil, false
	}
	e.user = r.user()
	return []byte("rspauth=" + r.proof(password, "")), true
}

// response has the directives of a client's second token.
type response map[string]string

var (
	directive = regexp.MustCompile(`^[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))\s*(?:,[\s,]*|$)`)
	escaped   = regexp.MustCompile(`\\(.)`)
)

func parseResponse(text string) (response, bool) {
	r := response{}
	for text != "" {
		match := directive.FindStringSubmatch(text)
		if match == nil {
			return nil, false
		}
		name := strings.ToLower(match[1])
		if _, repeated := r[name]; repeated {
			return nil, false
		}
		r[name] = escaped.ReplaceAllString(match[2], "$1") + match[3]
		text = text[len(match[0]):]
	}
	return r, true
}

func (r response) user() string {
	if r["charset"] != "" {
		return r["username"]
	}
	name, _ := charmap.ISO8859_1.NewDecoder().String(r["username"]) // Every byte is a character.
	return name
}

// answers reports whether r fits the challenge that had the nonce.
func (r response) answers(nonce string) bool {
	return r["realm"] == realm && r["nonce"] == nonce && r["nc"] == firstUse && r["cnonce"] != "" &&
		strings.EqualFold(r["digest-uri"], service) &&
		(r["qop"] == "" || r["qop"] == "auth") &&
		(r["charset"] == "" || strings.EqualFold(r["charset"], "utf-8"))
}

// proof is the client's if method is "AUTHENTICATE", and the server's if it is empty.
func (r response) proof(password, method string) string {
	secret := []string{hash(latin1IfPossible(r.user()), realm, latin1IfPossible(password)), r["nonce"], r["cnonce"]}
	if authzid, given := r["authzid"]; given {
		secret = append(secret, authzid)
	}
	return hexHash(hexHash(secret...), r["nonce"], r["nc"], r["cnonce"], "auth", hexHash(method, r["digest-uri"]))
}

func latin1IfPossible(text string) string {
	if narrow, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return narrow
	}
	return text
}

func hash(parts ...string) string {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return string(sum[:])
}

func hexHash(parts ...string) string { return hex.EncodeToString([]byte(hash(parts...))) }
