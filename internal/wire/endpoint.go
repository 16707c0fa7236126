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

	"golang.org/x/net/http/httpguts"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// An endpoint is where a model's requests go, and with what credentials.
type endpoint struct {
	vendor  catalog.Vendor // only a name, if the catalog does not know it
	host    string         // the hosted vendor that url belongs to, if any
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
		name = vendorAt(opts.BaseURL)
		if name == "" {
			// An unknown address must get neither the maker's key nor its profile.
			return catalog.Vendor{Name: format.Maker}
		}
	}
	if vendor, ok := catalog.LookupVendor(cmp.Or(name, format.Maker)); ok {
		return vendor
	}
	return catalog.Vendor{Name: name}
}

// vendorAt returns the name of the hosted vendor that an address belongs to.
func vendorAt(address string) string {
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

// An Access is how to reach a provider's API for something other than a model.
type Access struct {
	Vendor  string
	BaseURL *url.URL
	Header  http.Header
	// Secrets leave out the URL's query, which may hold plain settings.
	Secrets []string
	KeyHint string
}

// Reach finds the address and key of an API in OpenAI's style, by the rules
// for models. On an error, only Vendor is set.
func Reach(opts *provider.Options) (Access, error) {
	format := &Format{Name: catalog.OpenAIChat, Maker: "openai"}
	e := endpoint{vendor: chooseVendor(format, opts), header: http.Header{}}
	err := e.locate(format, opts)
	if err == nil {
		err = e.authorize(format, opts)
	}
	if err != nil {
		return Access{Vendor: e.vendor.Name}, err
	}
	return Access{e.vendor.Name, e.url, e.header, e.secrets, e.keyHint}, nil
}

// connect fills in the endpoint, or says which setting is missing or wrong.
func (m *model) connect(opts *provider.Options) error {
	if strings.TrimSpace(m.origin.Model) == "" {
		return errors.New("no model is named; write it as provider/model")
	}
	if err := m.locate(m.format, opts); err != nil {
		return err
	}
	m.addPath()
	if m.host == m.vendor.Name && m.facts.Replacement != "" {
		return fmt.Errorf("this model has been retired; use a current one, such as %s/%s", m.host, m.facts.Replacement)
	}
	m.header = http.Header{
		"Content-Type":    {"application/json"},
		"Accept":          {"text/event-stream"},
		"Accept-Encoding": {"identity"}, // a compressor holds tokens back
		"User-Agent":      {"freshet"},
	}
	for name, value := range m.format.Headers {
		m.header.Set(name, value)
	}
	return m.authorize(m.format, opts)
}

func getenv(opts *provider.Options, name string) string {
	if opts.IgnoreEnvironment {
		return ""
	}
	return strings.TrimSpace(os.Getenv(name))
}

// vendorSpeaks reports whether the vendor's own address speaks format. OpenAI's two
// wires share their addresses.
func (e *endpoint) vendorSpeaks(format *Format) bool {
	return e.vendor.Wire == format.Name || strings.HasPrefix(e.vendor.Wire, "openai") && strings.HasPrefix(format.Name, "openai")
}

// locate sets url to the base URL.
func (e *endpoint) locate(format *Format, opts *provider.Options) error {
	base := strings.TrimSpace(opts.BaseURL)
	if base == "" && e.vendorSpeaks(format) {
		base = cmp.Or(withPath(getenv(opts, e.vendor.BaseURLVar), e.vendor.BaseURLPath), e.vendor.BaseURL)
	}
	switch {
	case base == "" && e.vendorSpeaks(format) && !opts.IgnoreEnvironment:
		return fmt.Errorf("no base URL; set %s or the provider's baseURL", e.vendor.BaseURLVar)
	case base == "":
		return errors.New("no base URL; set the provider's baseURL")
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is not quoted, as it may hold a password.
		return errors.New("the base URL is not an HTTP address; write it like http://127.0.0.1:8080/v1")
	}
	password, _ := u.User.Password()
	e.url, e.host, e.secrets = u, vendorAt(base), []string{cmp.Or(password, u.User.Username())}
	return nil
}

// authorize adds the key and the options' headers to header.
func (e *endpoint) authorize(format *Format, opts *provider.Options) error {
	// A key from the environment goes only to its own vendor, or to an unknown address
	// that speaks that vendor's wire. It goes to another vendor only if the user has put
	// that address in the first vendor's base URL variable.
	var keyVars []string
	if e.host == e.vendor.Name || e.vendorSpeaks(format) && (e.host == "" || opts.BaseURL == "") {
		keyVars = e.vendor.KeyVars
	}
	key := strings.TrimSpace(opts.APIKey)
	e.keyHint = "the provider's apiKey"
	if key == "" && len(keyVars) > 0 && !opts.IgnoreEnvironment {
		variable := keyVars[max(0, slices.IndexFunc(keyVars, func(name string) bool { return getenv(opts, name) != "" }))]
		key, e.keyHint = getenv(opts, variable), variable+" or "+e.keyHint
	}
	if err := e.setHeaders(cmp.Or(format.KeyHeader, e.vendor.Profile.KeyHeader), key, opts.Headers); err != nil {
		return err
	}
	needsKey := e.host != "" || len(keyVars) > 0 && !e.vendor.Local
	if needsKey && !slices.ContainsFunc(keyHeaders, func(name string) bool { return e.header.Get(name) != "" }) {
		return fmt.Errorf("no API key; set %s", e.keyHint)
	}
	return nil
}

func withPath(base, path string) string {
	if base == "" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(base, "/"), path) + path
}

// addPath turns the base URL into that of the model's requests.
func (m *model) addPath() {
	u := m.url
	path, query, _ := strings.Cut(m.format.Path, "?")
	path = strings.Replace(path, "{model}", url.PathEscape(m.origin.Model), 1)
	u.RawPath = strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), path) + path
	u.Path, _ = url.PathUnescape(u.RawPath) // every part of it has just been escaped
	for name, values := range u.Query() {
		if name != "api-version" {
			m.secrets = append(m.secrets, values...)
		}
	}
	u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
}

func (e *endpoint) setHeaders(keyHeader, key string, extra map[string]string) error {
	switch {
	case strings.ContainsFunc(key, unicode.IsControl):
		return fmt.Errorf("the API key holds a line break or another control character; check %s", e.keyHint)
	case strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }):
		return fmt.Errorf("the API key holds a curly quote, an invisible space or another character outside ASCII; check %s", e.keyHint)
	case key != "" && keyHeader != "":
		e.header.Set(keyHeader, key)
	case key != "":
		e.header.Set("Authorization", "Bearer "+key)
	}
	e.secrets = append(e.secrets, key)
	for name, value := range extra {
		value = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow in its name or value", name)
		}
		e.header.Set(name, value)
		e.secrets = append(e.secrets, value)
	}
	return nil
}
