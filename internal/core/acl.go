package core

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

var openACL = zk.WorldACL(zk.PermAll)

// intern lets the usual ACL cost no memory.
func intern(acl []zk.ACL) []zk.ACL {
	if len(acl) == 1 && acl[0] == openACL[0] {
		return openACL
	}
	return acl
}

// identity is who a connection is known to be.
type identity struct {
	address netip.Addr
	digests []string
	super   bool
}

// Digest is the ACL id of a "user:password" credential.
func Digest(credential []byte) string {
	user, _, _ := strings.Cut(string(credential), ":")
	sum := sha1.Sum(credential)
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func (id *identity) authenticate(scheme string, credential []byte, superDigest string) proto.Code {
	switch {
	case scheme == "ip":
	case scheme == "digest" && credential != nil:
		digest := Digest(credential)
		id.super = id.super || digest == superDigest
		if !slices.Contains(id.digests, digest) {
			id.digests = append(id.digests, digest)
		}
	default:
		return proto.AuthFailed
	}
	return proto.OK
}

func (id *identity) whoAmI() []zk.ACL {
	known := []zk.ACL{{Scheme: "ip", ID: id.address.String()}}
	for _, digest := range id.digests {
		user, _, _ := strings.Cut(digest, ":")
		known = append(known, zk.ACL{Scheme: "digest", ID: user})
	}
	if id.super {
		known = append(known, zk.ACL{Scheme: "super"})
	}
	return known
}

// may reports whether acl grants any of perms.
func (id *identity) may(perms int32, acl []zk.ACL) bool {
	for _, entry := range acl {
		if entry.Perms&perms != 0 && id.is(entry) {
			return true
		}
	}
	return id.super
}

func (id *identity) is(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return true
	case "digest":
		return slices.Contains(id.digests, entry.ID)
	default:
		network, ok := parseNetwork(entry.ID)
		return ok && network.Contains(id.address)
	}
}

// resolve returns acl as it is to be stored, or nil if it is invalid. The
// result shares no memory with acl.
func (id *identity) resolve(acl []zk.ACL) []zk.ACL {
	if len(acl) == 1 && acl[0] == openACL[0] {
		return openACL
	}
	var stored []zk.ACL
	seen := make(map[zk.ACL]bool)
	for _, entry := range acl {
		switch {
		case seen[entry]:
		case entry.Scheme == "auth" && len(id.digests) > 0:
			for _, digest := range id.digests {
				stored = append(stored, zk.ACL{Perms: entry.Perms, Scheme: "digest", ID: digest})
			}
		case ValidACL(entry):
			stored = append(stored, entry)
		default:
			return nil
		}
		seen[entry] = true
	}
	return stored
}

// ValidACL reports whether entry can be stored as it stands.
func ValidACL(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case "ip":
		_, ok := parseNetwork(entry.ID)
		return ok
	}
	return false
}

// parseNetwork is laxer than netip, as the server is: "010.0.0.1/08" is valid.
func parseNetwork(text string) (netip.Prefix, bool) {
	host, width, hasWidth := strings.Cut(text, "/")
	address := parseAddress(host)
	if !hasWidth {
		width = strconv.Itoa(address.BitLen())
	}
	bits, err := strconv.Atoi(width)
	network := netip.PrefixFrom(address, bits)
	return network, err == nil && network.IsValid()
}

// parseAddress returns the zero address for a bad one. IPv6 may have no zone and no dotted tail.
func parseAddress(text string) netip.Addr {
	if !strings.ContainsAny(text, ".%") {
		address, _ := netip.ParseAddr(text)
		return address
	}
	var octets [4]byte
	parts := strings.Split(text, ".")
	if len(parts) != len(octets) {
		return netip.Addr{}
	}
	for i, part := range parts {
		n, err := strconv.Atoi(part)
		if err != nil || n < 0 || n > 255 {
			return netip.Addr{}
		}
		octets[i] = byte(n)
	}
	return netip.AddrFrom4(octets)
}

// withoutSecrets is acl as a reader without ADMIN sees it.
func withoutSecrets(acl []zk.ACL) []zk.ACL {
	masked := slices.Clone(acl)
	for i, entry := range masked {
		if entry.Scheme == "digest" {
			user, _, _ := strings.Cut(entry.ID, ":")
			masked[i].ID = user + ":x"
		}
	}
	return masked
}
