package core

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/sasl"
)

// identity is who a connection is known to be.
type identity struct {
	cfg      *Config
	address  netip.Addr
	proved   []principal
	super    bool
	exempt   bool // from RequiredAuth
	exchange sasl.Exchange
}

type principal struct{ scheme, id string }

// Digest is the ACL id of a "user:password" credential.
func Digest(credential []byte) string {
	user, _, _ := strings.Cut(string(credential), ":")
	sum := sha1.Sum(credential)
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// IsDigest reports whether Digest could have returned id.
func IsDigest(id string) bool {
	_, hash, _ := strings.Cut(id, ":")
	sum, err := base64.StdEncoding.DecodeString(hash)
	return err == nil && len(sum) == sha1.Size
}

func (id *identity) add(p principal) {
	if !slices.Contains(id.proved, p) {
		id.proved = append(id.proved, p)
	}
}

func (id *identity) has(scheme string) bool {
	return scheme == "ip" || slices.ContainsFunc(id.proved, func(p principal) bool { return p.scheme == scheme })
}

// admitted is false while the server waits for a kind of identity that it requires.
func (id *identity) admitted() bool {
	return len(id.cfg.RequiredAuth) == 0 || id.exempt || slices.ContainsFunc(id.cfg.RequiredAuth, id.has)
}

// authenticate serves an auth request.
func (id *identity) authenticate(req *proto.Request, reply *proto.Reply) Outcome {
	switch scheme := req.Path; {
	case scheme == "digest" && req.Data != nil:
		digest := Digest(req.Data)
		id.super = id.super || digest == id.cfg.SuperDigest
		id.add(principal{scheme, digest})
	case scheme == "ip", scheme == "x509" && id.has(scheme): // These came with the connection.
	default:
		reply.Err = proto.AuthFailed
		return AnswerAndHangUp
	}
	return Answer
}

// negotiate serves a sasl request.
func (id *identity) negotiate(req *proto.Request, reply *proto.Reply) Outcome {
	switch {
	case req.Data == nil:
		return HangUp
	case len(id.cfg.SASLUsers) == 0: // With SASL not set up, a server answers with no token.
		return Answer
	}
	token, ok := id.exchange.Step(req.Data, id.cfg.SASLUsers)
	if !ok {
		reply.Err = proto.AuthFailed
		if slices.Contains(id.cfg.RequiredAuth, "sasl") {
			reply.Err = proto.AuthRequired
		}
		return AnswerAndHangUp
	}
	if user := id.exchange.User(); user != "" {
		id.add(principal{"sasl", user})
	}
	reply.Data = token
	return Answer
}

func (id *identity) whoAmI() []zk.ACL {
	known := []zk.ACL{{Scheme: "ip", ID: inFull(id.address)}}
	for _, p := range id.proved {
		if p.scheme == "digest" {
			p.id, _, _ = strings.Cut(p.id, ":")
		}
		known = append(known, zk.ACL{Scheme: p.scheme, ID: p.id})
	}
	if id.super {
		known = append(known, zk.ACL{Scheme: "super"})
	}
	return known
}

// inFull writes an address as Java does, with all eight groups of IPv6.
func inFull(address netip.Addr) string {
	if !address.Is6() {
		return address.String()
	}
	var groups []string
	for pair := range slices.Chunk(address.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", int(pair[0])<<8|int(pair[1])))
	}
	return strings.Join(groups, ":")
}

// may reports whether acl grants any of perms.
func (id *identity) may(perms int32, acl []zk.ACL) bool {
	for _, entry := range acl {
		if entry.Perms&perms != 0 && id.matches(entry) {
			return true
		}
	}
	return id.super || id.cfg.SkipACL
}

func (id *identity) matches(entry zk.ACL) bool {
	switch {
	case entry.Scheme == "world":
		return true
	case entry.Scheme == "ip":
		network, ok := parseNetwork(entry.ID)
		return ok && network.Contains(id.address)
	case entry.Scheme == "sasl" && id.exchange.User() == "super": // That name matches every sasl entry.
		return true
	}
	return slices.Contains(id.proved, principal{entry.Scheme, entry.ID})
}

// resolve returns acl as it is to be stored, or nil if it is invalid. The
// result shares no memory with acl.
func (id *identity) resolve(acl []zk.ACL) []zk.ACL {
	if isOpen(acl) {
		return openACL
	}
	var stored []zk.ACL
	seen := make(map[zk.ACL]bool)
	for _, entry := range acl {
		switch {
		case seen[entry]:
		case entry.Scheme == "auth" && len(id.proved) > 0:
			for _, p := range id.proved {
				stored = append(stored, zk.ACL{Perms: entry.Perms, Scheme: p.scheme, ID: p.id})
			}
		case id.cfg.Offers(entry.Scheme) && ValidACL(entry):
			stored = append(stored, entry)
		default:
			return nil
		}
		seen[entry] = true
	}
	return stored
}
