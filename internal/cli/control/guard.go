package control

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// guard keeps other sites' pages out.
func guard(names []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := checkCaller(names, r); err != nil {
			writeError(w, refusal{http.StatusForbidden, err})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func checkCaller(names []string, r *http.Request) error {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	// Another site can make its own name lead here. It cannot do that with an address.
	_, notAnAddress := netip.ParseAddr(strings.Trim(host, "[]"))
	if notAnAddress != nil && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) }) {
		return fmt.Errorf("the host %q is not this server's; if it is, name it with --control-host", host)
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	otherOrigin := origin != "" && origin != "http://"+r.Host
	otherSite := site != "" && site != "same-origin" && site != "none"
	followsLink := r.Method == http.MethodGet && r.URL.Path == "/"
	if (otherOrigin || otherSite) && !followsLink {
		return errors.New("a page from another origin may not use this interface")
	}
	return nil
}
