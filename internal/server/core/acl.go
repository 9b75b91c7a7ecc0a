package core

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

var openACL = zk.WorldACL(zk.PermAll)

func isOpen(acl []zk.ACL) bool { return len(acl) == 1 && acl[0] == openACL[0] }

// intern lets the usual ACL cost no memory.
func intern(acl []zk.ACL) []zk.ACL {
	if isOpen(acl) {
		return openACL
	}
	return acl
}

// IsAuthScheme reports whether a connection can have an identity in a scheme.
func IsAuthScheme(scheme string) bool {
	return slices.Contains([]string{"digest", "ip", "sasl", "x509"}, scheme)
}

// What Java takes for a distinguished name.
const (
	nameKeyword = `(?i:CN|C|L|ST?|OU?|T|IP|STREET|DC|DNQ|DNQUALIFIER|SURNAME|GIVENNAME|INITIALS|GENERATION|EMAIL|EMAILADDRESS|UID|SERIALNUMBER|(OID\.)?\d+(\.\d+)+)`
	nameEscape  = `\\([,=+<>#;"\\ \n]|[[:xdigit:]]{2})`
	nameValue   = `(#([[:xdigit:]]{2}){2,}|"([^"\\]|` + nameEscape + `)*" *|(([^ #,;+<>"\\]|` + nameEscape + `)([^,;+<>"\\]|` + nameEscape + `)*)?)`
	namePart    = ` *` + nameKeyword + ` *= *` + nameValue
)

var (
	distinguishedName = regexp.MustCompile(`^(` + namePart + `([,;+]` + namePart + `)*)?$`)
	kerberosName      = regexp.MustCompile(`^([^@]*|[^/@]*(/[^/@]*)?@[^/@]*)$`)
)

// ValidACL reports whether entry can be stored as it stands, on a server that offers its scheme.
func ValidACL(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case "ip":
		_, ok := parseNetwork(entry.ID)
		return ok
	case "sasl":
		return kerberosName.MatchString(entry.ID)
	case "x509":
		return distinguishedName.MatchString(entry.ID)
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
