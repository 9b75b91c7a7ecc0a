package realzk

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// TLS makes the ports of [Cluster.SecureAddrs] speak it. Both files are PEM, and the first has a key too.
func TLS(keyStore, trustStore string) Option {
	return func(c *config) {
		c.secure = true
		Setting("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory")(c)
		Setting("ssl.keyStore.location", keyStore)(c)
		Setting("ssl.trustStore.location", trustStore)(c)
	}
}

// SASL lets users authenticate by DIGEST-MD5, and turns on the sasl scheme.
func SASL(passwords map[string]string) Option {
	return func(c *config) {
		c.jaas = "Server { org.apache.zookeeper.server.auth.DigestLoginModule required"
		for _, user := range slices.Sorted(maps.Keys(passwords)) {
			c.jaas += fmt.Sprintf(" user_%s=%s", user, strconv.Quote(passwords[user]))
		}
		c.jaas += "; };\n"
		Property("java.security.auth.login.config", jaasFile)(c)
		Property("zookeeper.fips-mode", "false")(c) // It forbids DIGEST-MD5.
		Setting("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider")(c)
	}
}

const jaasFile = "jaas.conf"
