package front

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A Caller is who sent a request. Package server describes the fields.
type Caller struct {
	ID    string
	User  map[string]string
	Admin bool
}

// ErrCannotAuthenticate is a failure to authenticate that is not the caller's fault.
var ErrCannotAuthenticate = errors.New("callers cannot be authenticated")

// An Access says who may call a route.
type Access int

// The kinds of access.
const (
	Users  Access = iota // any caller, for their own threads
	Admins               // only admins
	Anyone               // nobody is asked who they are
)

// Caller returns who sent the request. On a route for [Anyone] it has no ID.
func (r *Request) Caller() Caller { return r.caller }

// Authenticated reports whether the server asks its callers who they are.
func (r *Request) Authenticated() bool { return r.front.Authenticate != nil }

// isOpen reports whether the server takes every caller for an admin.
func (f *Front) isOpen() bool { return f.Authenticate == nil && !f.Mounted }

// authenticate finds out who is calling, and whether they may use the route.
func (r *Request) authenticate(access Access) error {
	if r.front.isOpen() {
		err := r.front.checkLocal(r.Request)
		r.caller.Admin = err == nil
		return err
	}
	if access == Anyone || !r.Authenticated() {
		return nil
	}
	caller, err := r.front.Authenticate(r.Request)
	switch {
	case errors.Is(err, ErrCannotAuthenticate):
		return err
	case err != nil:
		return Problemf(http.StatusUnauthorized, "%v", err)
	case caller.ID == "":
		return Problemf(http.StatusUnauthorized, "the request does not say who is calling")
	case access == Admins && !caller.Admin:
		return Problemf(http.StatusForbidden, "this route is for admins")
	case caller.User == nil:
		caller.User = map[string]string{"id": caller.ID}
	}
	r.caller = caller
	return nil
}

// checkLocal keeps strangers away from a server without authentication. Listening on
// loopback is not enough. Any web page can make a browser post to localhost, and can read
// the answer through a DNS name that points there. A proxy on this machine makes every
// request look local.
func (f *Front) checkLocal(r *http.Request) error {
	const open = "this server has no authentication, so it answers only "
	if !IsLoopback(r.Host) {
		return Problemf(http.StatusForbidden, open+"to localhost, not to %q", r.Host)
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && !local.IP.IsLoopback() {
		return Problemf(http.StatusForbidden, open+"on the loopback interface")
	}
	for _, hops := range r.Header["X-Forwarded-For"] {
		for hop := range strings.SplitSeq(hops, ",") {
			if !IsLoopback(strings.TrimSpace(hop)) {
				return Problemf(http.StatusForbidden, open+"this machine, not those for whom a proxy asks; set server.apiKeys or server.jwt")
			}
		}
	}
	if origin := r.Header.Get("Origin"); origin != "" && !f.listsOrigin(origin) {
		if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
			return Problemf(http.StatusForbidden, "this server does not answer pages from %q; add that to server.cors", origin)
		}
	}
	return nil
}

// listsOrigin matches no wildcards, because a page that it allows becomes an admin.
func (f *Front) listsOrigin(origin string) bool {
	return slices.ContainsFunc(f.Origins, func(listed string) bool { return strings.EqualFold(listed, origin) })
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
