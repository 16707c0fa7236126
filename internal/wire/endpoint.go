package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// An endpoint is where a model's requests go, and with what credentials.
type endpoint struct {
	vendor  catalog.Vendor // only a name, if the catalog does not know it
	url     *url.URL
	header  http.Header
	secrets []string
	keyHint string // where the key is set, for error messages
}

// keyHeaders are the headers in which a gateway may take a key of its own.
var keyHeaders = []string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key"}

func chooseVendor(format *Format, opts *provider.Options) catalog.Vendor {
	name := opts.Vendor
	if name == "" && opts.BaseURL != "" {
		if name = owner(opts.BaseURL); name == "" {
			// Whoever serves this address gets neither the maker's key nor its quirks.
			return catalog.Vendor{Name: format.Maker}
		}
	}
	if vendor, ok := catalog.LookupVendor(cmp.Or(name, format.Maker)); ok {
		return vendor
	}
	return catalog.Vendor{Name: name}
}

// owner returns the name of the hosted vendor that an address belongs to.
func owner(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return ""
	}
	prefix := "https://" + strings.ToLower(u.Hostname()) + "/"
	for _, vendor := range catalog.Vendors() {
		if strings.HasPrefix(vendor.BaseURL, prefix) {
			return vendor.Name
		}
	}
	return ""
}

// connect fills in the endpoint, or says which setting is missing or wrong.
func (m *model) connect(opts *provider.Options) error {
	getenv := func(name string) string {
		if opts.IgnoreEnvironment {
			return ""
		}
		return strings.TrimSpace(os.Getenv(name))
	}
	// OpenAI's two wires share their addresses.
	usualWire := m.vendor.Wire == m.format.Name ||
		strings.HasPrefix(m.vendor.Wire, "openai") && strings.HasPrefix(m.format.Name, "openai")

	base := strings.TrimSpace(opts.BaseURL)
	if base == "" && usualWire {
		base = cmp.Or(withPath(getenv(m.vendor.BaseURLVar), m.vendor.BaseURLPath), m.vendor.BaseURL)
	}
	switch {
	case strings.TrimSpace(m.origin.Model) == "":
		return errors.New("no model is named; write it as provider/model")
	case base == "" && usualWire && !opts.IgnoreEnvironment:
		return fmt.Errorf("no base URL; set %s or the provider's baseURL", m.vendor.BaseURLVar)
	case base == "":
		return errors.New("no base URL; set the provider's baseURL")
	}
	if err := m.setURL(base); err != nil {
		return err
	}
	host := owner(base)
	if host == m.vendor.Name && m.facts.Replacement != "" {
		return fmt.Errorf("this model has been retired; use a current one, such as %s/%s", host, m.facts.Replacement)
	}

	// The environment's key is for its vendor, or for a stand-in that speaks
	// that vendor's wire. A user who sets the vendor's own variable to another
	// vendor's address has chosen the key to go with it.
	var keyVars []string
	if host == m.vendor.Name || usualWire && (host == "" || opts.BaseURL == "") {
		keyVars = m.vendor.KeyVars
	}
	key := strings.TrimSpace(opts.APIKey)
	m.keyHint = "the provider's apiKey"
	if key == "" && len(keyVars) > 0 && !opts.IgnoreEnvironment {
		variable := keyVars[max(0, slices.IndexFunc(keyVars, func(name string) bool { return getenv(name) != "" }))]
		key, m.keyHint = getenv(variable), variable+" or "+m.keyHint
	}
	if err := m.setHeaders(key, opts.Headers); err != nil {
		return err
	}
	needsKey := host != "" || len(keyVars) > 0 && !m.vendor.Local
	if needsKey && !slices.ContainsFunc(keyHeaders, func(name string) bool { return m.header.Get(name) != "" }) {
		return fmt.Errorf("no API key; set %s", m.keyHint)
	}
	return nil
}

func withPath(base, path string) string {
	if base == "" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(base, "/"), path) + path
}

func (m *model) setURL(base string) error {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is not quoted, as it may hold a password.
		return errors.New("the base URL is not an HTTP address; write it like http://127.0.0.1:8080/v1")
	}
	path, query, _ := strings.Cut(m.format.Path, "?")
	path = strings.Replace(path, "{model}", url.PathEscape(m.origin.Model), 1)
	u.RawPath = strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), path) + path
	if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
		return err
	}
	password, _ := u.User.Password()
	m.secrets = append(m.secrets, cmp.Or(password, u.User.Username()))
	for name, values := range u.Query() {
		if name != "api-version" {
			m.secrets = append(m.secrets, values...)
		}
	}
	u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
	m.url = u
	return nil
}

func (m *model) setHeaders(key string, extra map[string]string) error {
	m.header = http.Header{
		"Content-Type":    {"application/json"},
		"Accept":          {"text/event-stream"},
		"Accept-Encoding": {"identity"}, // a compressor holds tokens back
		"User-Agent":      {"freshet"},
	}
	for name, value := range m.format.Headers {
		m.header.Set(name, value)
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return fmt.Errorf("the API key holds a line break or another control character; check %s", m.keyHint)
	}
	if name := cmp.Or(m.format.KeyHeader, m.vendor.Profile.KeyHeader); key != "" && name != "" {
		m.header.Set(name, key)
	} else if key != "" {
		m.header.Set("Authorization", "Bearer "+key)
	}
	m.secrets = append(m.secrets, key)
	for name, value := range extra {
		value = strings.TrimSpace(value)
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, unicode.IsControl) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow in its name or value", name)
		}
		m.header.Set(name, value)
		m.secrets = append(m.secrets, value)
	}
	return nil
}
