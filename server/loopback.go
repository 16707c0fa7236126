package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkLocal keeps strangers away from a server without authentication. Any
// page can make a browser post to localhost, and with a DNS name that it
// points there it can read the answers too. A proxy on this machine makes the
// whole internet look local.
func (s *server) checkLocal(r *http.Request) error {
	const open = "this server has no authentication, so it answers only "
	if !IsLoopback(r.Host) {
		return problemf(http.StatusForbidden, open+"to localhost, not to %q", r.Host)
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && !local.IP.IsLoopback() {
		return problemf(http.StatusForbidden, open+"on the loopback interface")
	}
	for _, hops := range r.Header["X-Forwarded-For"] {
		for hop := range strings.SplitSeq(hops, ",") {
			if !IsLoopback(strings.TrimSpace(hop)) {
				return problemf(http.StatusForbidden, open+"this machine, not those for whom a proxy asks; set server.apiKeys or server.jwt")
			}
		}
	}
	if origin := r.Header.Get("Origin"); origin != "" && !s.listsOrigin(origin) {
		if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
			return problemf(http.StatusForbidden, "this server does not answer pages from %q; add that to server.cors", origin)
		}
	}
	return nil
}

// listsOrigin takes no wildcards, as a page that it allows becomes an admin.
func (s *server) listsOrigin(origin string) bool {
	return slices.ContainsFunc(s.opts.CORS, func(listed string) bool { return strings.EqualFold(listed, origin) })
}

// IsLoopback reports whether a host, with or without a port, can only mean
// this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		host = (&url.URL{Host: host}).Hostname()
		addr, err = netip.ParseAddr(host)
	}
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
