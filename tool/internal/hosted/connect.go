package hosted

import (
	"fmt"
	"net/http"
	"regexp"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/provider"
)

// credential tells a query's secrets from its settings, such as engines=google,
// whose values belong in results.
var credential = regexp.MustCompile(`(?i)key|token|secret|pass|auth|sig|code`)

// Connect returns a client for the provider that opts describe. It opens
// nothing. If a setting is missing or wrong, [Client.Tool] says so.
func Connect(opts provider.Options) *Client {
	access, err := wire.Reach(&opts)
	if err != nil {
		return &Client{unusable: fmt.Errorf("%s: %w", access.Vendor, err)}
	}
	c := &Client{name: access.Vendor, base: access.BaseURL, header: access.Header, secrets: access.Secrets, client: http.Client{Transport: httpx.Transport}}
	if len(c.header) > 0 {
		c.keyHint = access.KeyHint
	}
	for name, values := range c.base.Query() {
		if credential.MatchString(name) {
			c.secrets = append(c.secrets, values...)
		}
	}
	if opts.HTTPClient != nil {
		c.client = *opts.HTTPClient
	}
	// A redirect would carry the credentials, or lead where a model chose.
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}
