package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// loopbackOnly keeps web pages away from a server without authentication. Any
// page can make a browser post to localhost, and with a DNS name that it
// points there it can read the answers too.
func loopbackOnly(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !IsLoopback(r.Host) {
			return problemf(http.StatusForbidden, "this server has no authentication, so it answers only to localhost, not to %q", r.Host)
		}
		if origin := r.Header.Get("Origin"); origin != "" {
			if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
				return problemf(http.StatusForbidden, "this server does not answer pages from %q", origin)
			}
		}
		return next(w, r)
	}
}

// IsLoopback reports whether a host, with or without a port, can only mean
// this machine.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback() || strings.EqualFold(name, "localhost")
}
