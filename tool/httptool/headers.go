package httptool

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
)

// idempotencyHeader is not in canonical case on purpose. With the canonical
// spelling, net/http would send a POST again when a connection breaks,
// though the server may have acted and may ignore the key.
const idempotencyHeader = "idempotency-key"

// reserved lists the headers that are set for each request, and so cannot be configured.
var reserved = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Idempotency-Key"}

// A headerSet makes the headers of each request.
type headerSet struct {
	fixed     http.Header
	bound     map[string]template // those with {user.NAME}
	forwarded []string
	// forwardedSecrets are the forwarded headers that are not plainly harmless.
	forwardedSecrets []string
	secrets          []string
}

func parseHeaders(opts *Options, declared schema, hasBody bool) (*headerSet, error) {
	h := &headerSet{fixed: http.Header{"User-Agent": {"freshet"}}, bound: map[string]template{}}
	if hasBody {
		h.fixed.Set("Content-Type", "application/json")
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Headers)) {
		if problem := h.add(name, strings.TrimSpace(opts.Headers[name]), declared); problem != "" {
			return nil, &OptionError{"headers", problem}
		}
	}
	for _, name := range opts.ForwardHeaders {
		name, problem := headerName(name)
		if _, isBound := h.bound[name]; isBound {
			problem = "cannot have " + name + ", which would let a caller replace their identity"
		}
		if problem != "" {
			return nil, &OptionError{"forwardHeaders", problem}
		}
		if name != "" {
			h.forwarded = append(h.forwarded, name)
		}
		if !redact.IsHarmless(name) {
			h.forwardedSecrets = append(h.forwardedSecrets, name)
		}
	}
	return h, nil
}

// headerName returns name in canonical case, or "" for a header to leave out.
func headerName(name string) (canonical, problem string) {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return "", "has a name with a space, a colon or another character that HTTP forbids"
	case slices.Contains(reserved, name):
		return "", "cannot have " + name + ", which is set for each request"
	case name == "Accept-Encoding":
		return "", "" // the transport decompresses only what it asked for itself
	}
	return name, ""
}

func (h *headerSet) add(name, value string, declared schema) (problem string) {
	name, problem = headerName(name)
	if name == "" {
		return problem
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return "has a line break or a control character in " + name
	}
	for _, braced := range placeholder.FindAllString(value, -1) {
		if declared.declares(strings.Trim(braced, "{}")) {
			return fmt.Sprintf("cannot take the argument %s in %s; only {user.NAME} is filled in there", braced, name)
		}
	}
	t := parseTemplate(value, userPrefix)
	if len(t) > 1 {
		h.bound[name] = t
	} else {
		h.fixed.Set(name, value)
	}
	for i := 0; i < len(t); i += 2 {
		// Beside a placeholder there may be a key, or just the word "Bearer".
		literal := strings.Trim(t[i], " :;,")
		if redact.IsCredential(name, literal) && (len(t) == 1 || !strings.EqualFold(literal, "bearer")) {
			h.secrets = appendSecret(h.secrets, name, literal)
		}
	}
	return ""
}

// appendSecret adds a header's value, and the value of each cookie in it.
func appendSecret(secrets []string, name, value string) []string {
	if name == "Cookie" {
		cookies, _ := http.ParseCookie(value) // if they are malformed, the whole value still counts
		for _, cookie := range cookies {
			if redact.IsCredential(cookie.Name, cookie.Value) {
				secrets = append(secrets, cookie.Value)
			}
		}
	}
	return append(secrets, value)
}

func (h *headerSet) expand(call tool.Call) (http.Header, error) {
	header := maps.Clone(h.fixed)
	for name, t := range h.bound {
		value, err := t.expand(func(field string) (string, error) { return userField(call.User, field) })
		if err != nil {
			return nil, err
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the caller's identity has a character that the header %s cannot carry", name)
		}
		header[name] = []string{value}
	}
	for _, name := range h.forwarded {
		if values := call.Header[name]; len(values) > 0 {
			header[name] = values
		}
	}
	if call.IdempotencyKey != "" {
		header[idempotencyHeader] = []string{call.IdempotencyKey}
	}
	return header, nil
}

// secretsOf returns the credentials that came with call.
func (h *headerSet) secretsOf(call tool.Call) (secrets []string) {
	for _, name := range h.forwardedSecrets {
		for _, value := range call.Header[name] {
			secrets = appendSecret(secrets, name, value)
		}
	}
	for field, value := range call.User {
		if redact.NamesCredential(field) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
