package mcptool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/internal/httpx"
)

// maxResumes is how often a broken response stream is asked for again, which
// does not repeat its call. The SDK's five take half a minute to fail.
const maxResumes = 2

var errSessionOver = errors.New("the session ended before the request was sent")

// quotedURL finds a URL in an error that the SDK has flattened to text.
var quotedURL = regexp.MustCompile(`"(https?://)(?:[^/"]*@)?([^/?"]*)[^"]*"`)

func httpTransport(kind Transport, opts *Options, end context.CancelCauseFunc) mcp.Transport {
	origin, _ := url.Parse(opts.URL) // validated
	// With no CheckRedirect, the SDK follows a redirect only within the origin.
	client := &http.Client{Transport: &roundTripper{origin, opts.Headers, kind == SSE, end}}
	// The SDK's own limit is for an event of many lines, which boundedBody misses.
	const maxEventBytes = maxMessageBytes + 1<<20
	if kind == SSE {
		return &mcp.SSEClientTransport{Endpoint: opts.URL, HTTPClient: client, MaxEventSize: maxEventBytes}
	}
	return &mcp.StreamableClientTransport{
		Endpoint: opts.URL, HTTPClient: client, MaxEventSize: maxEventBytes, MaxRetries: maxResumes,
		DisableStandaloneSSE: true, // all that a call needs comes with its response
	}
}

type roundTripper struct {
	origin  *url.URL
	headers map[string]string
	legacy  bool
	end     context.CancelCauseFunc // ends the connection
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	// A legacy server names the URL for messages itself.
	if to := req.URL; !strings.EqualFold(to.Host, t.origin.Host) || to.Scheme != t.origin.Scheme && to.Scheme != "https" {
		return nil, fmt.Errorf("the server sent the client on to %s, which is not the origin of its url", to.Host)
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "freshet")
	for name, value := range t.headers {
		// These two are for the SDK and the transport to choose.
		name = http.CanonicalHeaderKey(name)
		if name != "Accept" && name != "Accept-Encoding" {
			req.Header.Set(name, strings.TrimSpace(value))
		}
	}
	x, _ := req.Context().Value(exchangeKey{}).(*exchange)
	// A refused request shows that the call was not run. A refused GET, which
	// only resumes a response, does not show that.
	noted := x != nil && (t.legacy || req.Method == http.MethodPost)
	if noted {
		x.sent.Store(true)
		x.status.Store(nil)
	}
	resp, err := httpx.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if noted && resp.StatusCode >= http.StatusMultipleChoices {
		x.status.Store(&statusError{code: resp.StatusCode, inSession: t.legacy || req.Header.Get("Mcp-Session-Id") != ""})
	}
	body := &boundedBody{ReadCloser: resp.Body, exceeded: t.end}
	body.isStream = strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if x != nil && !t.legacy {
		body.exceeded = x.abort // other calls have responses of their own
	}
	resp.Body = body
	return resp, nil
}

// A boundedBody fails when a body, or a line of an event stream, is too large.
type boundedBody struct {
	io.ReadCloser
	isStream bool
	size     int
	exceeded context.CancelCauseFunc
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.size > maxMessageBytes {
		b.exceeded(errTooLarge)
		return 0, errTooLarge
	}
	n, err := b.ReadCloser.Read(p)
	b.size += n
	if end := bytes.LastIndexByte(p[:n], '\n'); b.isStream && end >= 0 {
		b.size = n - end
	}
	return n, err
}

// A statusError is an HTTP status that refused a request.
type statusError struct {
	code      int
	inSession bool
	detail    string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("HTTP %d %s%s", e.code, http.StatusText(e.code), e.detail)
	switch {
	case e.code == http.StatusUnauthorized, e.code == http.StatusForbidden:
		return text + "; check the credentials in headers"
	case e.code < http.StatusBadRequest:
		return text + "; the url needs updating, as a redirect to another origin or method is not followed"
	}
	return text
}

func hasStatus(err error, codes ...int) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(codes, refusal.code)
}

// explain puts an error of the SDK's in plain words, and without the path and
// query of a URL, which may be a credential.
func explain(err error, x *exchange) error {
	if err == nil {
		return nil
	}
	if !x.sent.Load() && (errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, mcp.ErrSessionMissing)) {
		return errSessionOver
	}
	if noted := x.status.Load(); noted != nil {
		refusal := *noted
		if answer := answerIn(err); answer != nil {
			refusal.detail = ": " + answer.Message
		}
		return &refusal
	}
	if answer := answerIn(err); answer != nil {
		return answer
	}
	return errors.New(quotedURL.ReplaceAllString(httpx.Explain(err), "$1$2"))
}
