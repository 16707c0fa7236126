package backend

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// ParseURL parses a store's URL, which must have one of the given schemes. Unlike
// [url.Parse], it quotes no part of the URL in an error. It also refuses a URL in
// which part of an unescaped password would be read as the host or the path,
// because later errors show those.
func ParseURL(raw string, schemes ...string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	if !slices.Contains(schemes, scheme) {
		return nil, fmt.Errorf("the URL must start with %s://", strings.Join(schemes, ":// or "))
	}
	u, err := url.Parse(raw)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	end := strings.IndexAny(rest, "/?#")
	if err != nil || u.Fragment != "" || end >= 0 && strings.Contains(rest[end:], "@") {
		return nil, errors.New(`the URL is malformed; in a password, key or parameter, write "/" as %2F, "@" as %40, "#" as %23, "?" as %3F and "%" as %25`)
	}
	return u, nil
}

// LabelOf returns the label of the store at a URL.
func LabelOf(kind string, u *url.URL) Label {
	password, _ := u.User.Password()
	return Label{
		Name:    strings.TrimSpace(kind + " store " + u.Host + u.EscapedPath()),
		Secrets: []string{password, u.Query().Get("password"), u.Query().Get("sslpassword")},
	}
}
