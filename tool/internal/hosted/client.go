package hosted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
)

const (
	maxReplyBytes = 8 << 20
	maxMediaBytes = 64 << 20 // a 4K PNG in base64 is about half of this
	maxErrorBytes = 64 << 10
	maxQuoteRunes = 500
)

// A Client calls one service's JSON API.
type Client struct {
	name     string
	base     *url.URL
	header   http.Header
	client   http.Client
	secrets  []string
	keyHint  string // where the key is set, if there is one
	unusable error
}

// Tool completes a tool that uses c and the named model, if any. If c's settings
// are wrong it returns that error, and a tool whose calls fail with it.
func (c *Client) Tool(t tool.Tool, model string) (tool.Tool, error) {
	if c.unusable != nil {
		err := fmt.Errorf("%s on %w", t.Name, c.unusable)
		t.Run = func(context.Context, tool.Call) (string, error) { return "", err }
		return t, err
	}
	run := t.Run
	t.Run = func(ctx context.Context, call tool.Call) (string, error) {
		result, err := run(ctx, call)
		return redact.Text(result, c.secrets...), err
	}
	// A call must not resume its remembered task on another service or model.
	t.Revision = c.base.Host + " " + model
	return t, nil
}

// A Request is a GET, or a POST if it has a Body.
type Request struct {
	Path  string // escaped
	Query url.Values
	Body  any
	// Media says that the reply may hold base64, and so be large.
	Media bool
}

// A StatusError is a reply with a status other than 2xx.
type StatusError struct {
	Status     int
	RetryAfter time.Duration
	message    string
}

func (e *StatusError) Error() string { return e.message }

// Do sends a request once, and decodes the reply into out.
func (c *Client) Do(ctx context.Context, r Request, out any) error {
	req, err := c.request(ctx, r)
	if err != nil {
		return err
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return c.noAnswer(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return c.refusal(resp)
	}
	limit := maxReplyBytes
	if r.Media {
		limit = maxMediaBytes
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	switch {
	case err != nil:
		return c.noAnswer(ctx, err)
	case len(body) > limit:
		return fmt.Errorf("%s sent a reply of more than %d MiB", c.name, limit>>20)
	case jsonx.Unmarshal(body, out) != nil:
		return c.Unexpected()
	}
	return nil
}

func (c *Client) request(ctx context.Context, r Request) (*http.Request, error) {
	method, body := http.MethodGet, []byte(nil)
	if r.Body != nil {
		var err error
		body, err = jsonx.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	u := c.base
	if !strings.HasSuffix(u.Path, r.Path) { // the base URL may already be the endpoint's whole address
		u = u.JoinPath(r.Path)
	}
	target := *u
	target.RawQuery = strings.Trim(u.RawQuery+"&"+r.Query.Encode(), "&")
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the request's URL is not valid") // err would show it
	}
	req.Header = c.header.Clone()
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", cmp.Or(c.header.Get("User-Agent"), "freshet"))
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

func (c *Client) noAnswer(ctx context.Context, err error) error {
	cause := cmp.Or(ctx.Err(), errors.New(c.Quote(httpx.Explain(err))))
	return fmt.Errorf("no answer from %s at %s: %w", c.name, c.base.Host, cause)
}

func (c *Client) refusal(resp *http.Response) error {
	message := fmt.Sprintf("%s answered HTTP %d %s", c.name, resp.StatusCode, http.StatusText(resp.StatusCode))
	var problem Problem
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	if jsonx.Unmarshal(body, &problem) == nil && problem.Reason() != "" {
		message += ": " + c.Quote(problem.Reason())
	}
	if id := cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("X-Qiniu-Request-Id")); id != "" {
		message += " (request " + c.Quote(id) + ")"
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized && c.keyHint != "":
		message += "; check " + c.keyHint
	case resp.StatusCode/100 == 3:
		message += "; redirects are not followed, so check the base URL"
	}
	wait, _ := httpx.RetryAfter(resp.Header)
	return &StatusError{Status: resp.StatusCode, RetryAfter: wait, message: message}
}

// Unexpected is the error for a reply that lacks what was asked for.
func (c *Client) Unexpected() error {
	return fmt.Errorf("the reply from %s is not the JSON that its API sends; check the base URL", c.base.Host)
}

// Failure is the error for a 2xx reply that holds no result.
func (c *Client) Failure(p Problem) error {
	if p.Reason() == "" {
		return c.Unexpected()
	}
	return fmt.Errorf("%s answered: %s", c.name, c.Quote(p.Reason()))
}

// Quote prepares text from the service for an error: short, on one line, and
// without credentials.
func (c *Client) Quote(text string) string {
	text = clip(redact.Text(text, c.secrets...), maxQuoteRunes)
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// A Problem is the part of a reply that says what went wrong.
type Problem struct {
	Error   any    `json:"error"` // text, or an object with a message and a code
	Message string `json:"message"`
	Code    any    `json:"code"`
}

// Reason returns the explanation, which is empty if there is none.
func (p Problem) Reason() string {
	message, code := p.Message, p.Code
	switch e := p.Error.(type) {
	case string:
		message = cmp.Or(e, message)
	case map[string]any:
		inner, _ := e["message"].(string)
		message, code = cmp.Or(inner, message), e["code"]
	}
	if code == nil || code == "" || code == 0.0 {
		return message
	}
	return strings.TrimSpace(fmt.Sprintf("%s (code %v)", message, code))
}
