// Package httptool makes a tool of an HTTP endpoint.
//
// A model's arguments are only ever data: they fill the placeholders of the
// URL, and the rest go in the query or the body. They cannot change the host,
// the structure of the path, a header, or a query parameter that the URL fixes.
package httptool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
)

// Options are the optional settings of [New].
type Options struct {
	// Parameters is the JSON Schema of the arguments.
	Parameters jsontext.Value
	// Method is GET, the default, POST, PUT, PATCH or DELETE, in either case.
	Method string
	// Headers are sent with each request. A value may hold {user.NAME}.
	Headers map[string]string
	// ForwardHeaders names the headers to pass on from [tool.Call.Header].
	ForwardHeaders []string
	// Secrets are removed from results and errors, along with the credentials
	// recognised in the headers and the query. List here any that is part of
	// the path.
	Secrets []string
	// MaxResultBytes bounds how much of a response is read. The default is
	// [tool.DefaultMaxResultBytes].
	MaxResultBytes int
	// Transport replaces Freshet's shared transport.
	Transport http.RoundTripper
}

// An OptionError reports a setting of [New] that cannot be used.
type OptionError struct {
	Option  string // as freshet.yaml spells it: url, method, headers or forwardHeaders
	Problem string // holds no credential
}

func (e *OptionError) Error() string { return e.Option + " " + e.Problem }

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

type endpoint struct {
	method  string
	hasBody bool
	isForm  bool
	url     *urlTemplate
	headers *headerSet
	schema  schema
	secrets []string
	limit   int
	client  *http.Client
}

// New returns a tool that sends a request to rawURL, and gives the model the
// body of the response. A status other than 2xx is an error that holds the body.
//
// In the path and the query, {NAME} stands for an argument and {user.NAME} for
// a field of [tool.Call.User]. Other arguments go in the query of a GET or
// DELETE, and otherwise in a JSON body. A GET tool is Idempotent.
func New(name, description, rawURL string, opts *Options) (tool.Tool, error) {
	opts = cmp.Or(opts, &Options{})
	t := tool.Tool{Name: name, Description: description, Parameters: opts.Parameters, MaxResultBytes: opts.MaxResultBytes}
	if err := t.Validate(); err != nil {
		return tool.Tool{}, err
	}
	e, err := newEndpoint(rawURL, opts)
	if err != nil {
		return tool.Tool{}, fmt.Errorf("tool %s: %w", name, err)
	}
	t.Run, t.Idempotent = e.run, e.method == http.MethodGet
	t.ForwardHeaders = slices.Clone(e.headers.forwarded)
	// The revision leaves out credentials, so that changing a key does not void approvals.
	t.Revision = e.method + " " + redact.Text(e.url.public, opts.Secrets...)
	return t, nil
}

func newEndpoint(rawURL string, opts *Options) (*endpoint, error) {
	e := &endpoint{
		method: strings.ToUpper(cmp.Or(strings.TrimSpace(opts.Method), http.MethodGet)),
		schema: readSchema(opts.Parameters),
		limit:  min(cmp.Or(opts.MaxResultBytes, tool.DefaultMaxResultBytes), math.MaxInt/2), // so that adding a margin cannot overflow
		client: &http.Client{Transport: cmp.Or(opts.Transport, httpx.Transport), CheckRedirect: checkRedirect},
	}
	if !slices.Contains(methods, e.method) {
		return nil, &OptionError{"method", "must be one of " + strings.Join(methods, ", ")}
	}
	e.hasBody = e.method != http.MethodGet && e.method != http.MethodDelete
	var err error
	e.url, err = parseURL(rawURL)
	if err == nil {
		err = e.url.check(e.schema, e.hasBody)
	}
	if err != nil {
		return nil, &OptionError{"url", err.Error()}
	}
	e.headers, err = parseHeaders(opts, e.schema, e.hasBody)
	if err != nil {
		return nil, err
	}
	e.isForm = strings.HasPrefix(e.headers.fixed.Get("Content-Type"), "application/x-www-form-urlencoded")
	e.secrets = slices.Concat(opts.Secrets, e.url.secrets, e.headers.secrets)
	return e, nil
}

func (e *endpoint) run(ctx context.Context, call tool.Call) (string, error) {
	req, err := e.request(ctx, call)
	if err != nil {
		return "", err
	}
	secrets := append(e.headers.secretsOf(call), e.secrets...)
	resp, err := e.client.Do(req)
	if err != nil {
		return "", e.failure(ctx, "failed", err, secrets)
	}
	defer resp.Body.Close()
	answer, err := read(resp, e.limit, secrets)
	if err != nil {
		return "", e.failure(ctx, "got "+answer.status()+", but not the whole body", err, secrets)
	}
	return answer.result(e.limit, secrets)
}

func (e *endpoint) request(ctx context.Context, call tool.Call) (*http.Request, error) {
	args, err := e.schema.parseArguments(call.Arguments)
	if err != nil {
		return nil, err
	}
	rest := slices.DeleteFunc(slices.Clone(args), func(arg jsonobject.Member) bool { return slices.Contains(e.url.arguments, arg.Name) })
	for _, arg := range rest {
		// Many servers merge the body into the query, so an argument in the body could
		// override a fixed parameter too. That is allowed only if the schema declares it.
		if e.url.fixes(arg.Name) && !e.schema.declares(arg.Name) {
			return nil, fmt.Errorf("the argument %.64q is fixed by the tool; leave it out", arg.Name)
		}
	}
	var query string
	var body []byte
	switch {
	case !e.hasBody:
		query = encodeForm(rest)
	case e.isForm:
		body = []byte(encodeForm(rest))
	default:
		body = rest.JSON()
	}
	target, err := e.url.expand(args, call.User, query)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, e.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the arguments do not make a valid URL") // err would show the URL
	}
	req.Header, err = e.headers.expand(call)
	return req, err
}

// failure describes a request that got no whole answer. It names the host
// alone, as the rest of a URL may be a credential.
func (e *endpoint) failure(ctx context.Context, outcome string, err error, secrets []string) error {
	cause := cmp.Or(ctx.Err(), errors.New(redact.Text(httpx.Explain(err), secrets...)))
	return fmt.Errorf("%s to %s %s: %w", e.method, e.url.host, outcome, cause)
}

const maxRedirects = 10

// checkRedirect follows redirects, but sends no header of the tool's once one
// has led to another origin. net/http would withhold only Authorization and
// Cookie, and not from another port or a subdomain.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if last := via[len(via)-1]; req.Method != last.Method && req.Response.StatusCode == http.StatusMovedPermanently {
		// net/http would send a GET instead, which would succeed without doing anything.
		return errors.New("the endpoint has moved (HTTP 301); the tool's URL needs updating")
	}
	req.Header.Del("Referer") // it holds the query
	left := func(hop *http.Request) bool { return !sameOrigin(via[0].URL, hop.URL) }
	if left(req) || slices.ContainsFunc(via, left) {
		for name := range req.Header {
			if name != "Accept" && name != "Content-Type" && name != "User-Agent" {
				delete(req.Header, name)
			}
		}
	}
	return nil
}

// sameOrigin also allows the step up from http://host to https://host.
func sameOrigin(from, to *url.URL) bool {
	return strings.EqualFold(from.Host, to.Host) && (from.Scheme == to.Scheme || to.Scheme == "https")
}
