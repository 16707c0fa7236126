package hosted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// credential tells a query's secrets from its settings, such as engines=google,
// whose values belong in results.
var credential = regexp.MustCompile(`(?i)key|token|secret|pass|auth|sig|code`)

// Connect returns a client for the provider that opts describe. It opens
// nothing. If a setting is missing or wrong, [Client.Tool] says so.
func Connect(opts provider.Options) *Client {
	c := &Client{name: opts.Vendor, header: http.Header{}, client: http.Client{Transport: httpx.Transport}}
	if opts.HTTPClient != nil {
		c.client = *opts.HTTPClient
	}
	// A redirect would carry the credentials, or lead where a model chose.
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if err := c.configure(opts); err != nil {
		c.unusable = fmt.Errorf("%s: %w", c.name, err)
	}
	return c
}

func (c *Client) configure(opts provider.Options) error {
	vendor, known := catalog.LookupVendor(opts.Vendor)
	getenv := os.Getenv
	if opts.IgnoreEnvironment {
		getenv = func(string) string { return "" }
	}
	if address := strings.TrimRight(getenv(vendor.BaseURLVar), "/ \r\n"); address != "" {
		vendor.BaseURL = strings.TrimSuffix(address, vendor.BaseURLPath) + vendor.BaseURLPath
	}
	var ok bool
	if c.base, ok = webURL(cmp.Or(opts.BaseURL, vendor.BaseURL)); !ok {
		// The value is not quoted, as it may hold a password.
		return errors.New("the base URL must be an address that starts with http:// or https://")
	}
	password, _ := c.base.User.Password()
	c.secrets = []string{cmp.Or(password, c.base.User.Username())}
	for name, values := range c.base.Query() {
		if credential.MatchString(name) {
			c.secrets = append(c.secrets, values...)
		}
	}

	key := strings.TrimSpace(opts.APIKey)
	var places []string
	if owner := Owner(opts.BaseURL); !opts.IgnoreEnvironment && (owner == "" || owner == vendor.Name) {
		for _, name := range vendor.KeyVars {
			key = cmp.Or(key, strings.TrimSpace(getenv(name)))
		}
		places = slices.Clone(vendor.KeyVars[:min(1, len(vendor.KeyVars))])
	}
	c.keyHint = strings.Join(append(places, "the provider's apiKey"), " or ")
	switch {
	case key == "" && known && !vendor.Local && len(opts.Headers) == 0:
		return fmt.Errorf("no API key; set %s", c.keyHint)
	case key == "":
		c.keyHint = ""
	case vendor.Profile.KeyHeader != "":
		c.header.Set(vendor.Profile.KeyHeader, key)
	default:
		c.header.Set("Authorization", "Bearer "+key)
	}
	for name, value := range opts.Headers {
		c.header.Set(name, strings.TrimSpace(value))
	}
	for name, values := range c.header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow in its name or value", name)
		}
		c.secrets = append(c.secrets, values[0])
	}
	return nil
}

// Owner returns the name of the vendor that hosts an address, if one does.
func Owner(address string) string {
	if u, ok := webURL(address); ok {
		for _, vendor := range catalog.Vendors() {
			if home, ok := webURL(vendor.BaseURL); ok && !vendor.Local && strings.EqualFold(home.Host, u.Host) {
				return vendor.Name
			}
		}
	}
	return ""
}
