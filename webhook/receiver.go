package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/redact"
)

const requestTimeout = 15 * time.Second

// A Batch is the body of a request, for receivers that are written in Go.
type Batch struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	Agent    string `json:"agent"`
	// Seq numbers the first event among those sent for the run, from 0.
	Seq    int          `json:"seq"`
	Events []agui.Event `json:"events"`
}

// An origin names the run that a batch belongs to.
type origin struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	Agent    string `json:"agent"`
}

// A batch is a [Batch] as an outbox keeps it. It never changes.
type batch struct {
	Seq    int            `json:"seq"`
	Count  int            `json:"count"`
	Events jsontext.Value `json:"events"`
}

func (b batch) end() int { return b.Seq + b.Count }

func (b batch) body(of origin) []byte {
	body := make([]byte, 0, len(b.Events)+256)
	body = jsonx.AppendString(append(body, `{"threadId":`...), of.ThreadID)
	body = jsonx.AppendString(append(body, `,"runId":`...), of.RunID)
	body = jsonx.AppendString(append(body, `,"agent":`...), of.Agent)
	body = strconv.AppendInt(append(body, `,"seq":`...), int64(b.Seq), 10)
	body = append(append(body, `,"events":`...), b.Events...)
	return append(body, '}')
}

// digest returns a short hash of any text, which is safe in a note's key or a header.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// A receiver is the server that a webhook posts to.
type receiver struct {
	url     *url.URL
	header  http.Header
	signer  *standardwebhooks.Webhook // or nil
	secrets []string
	client  http.Client
}

func newReceiver(address string, opts *Options) (*receiver, error) {
	target, urlErr := parseURL(address)
	header, authErr := opts.credentials()
	signer, secretErr := newSigner(opts.Secret)
	if err := cmp.Or(urlErr, authErr, secretErr); err != nil {
		return nil, err
	}
	r := &receiver{url: target, header: header, signer: signer, client: *cmp.Or(opts.HTTPClient, &http.Client{Transport: httpx.Transport})}
	r.client.Timeout = cmp.Or(r.client.Timeout, requestTimeout)
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	password, _ := r.url.User.Password()
	r.secrets = []string{password, r.url.RawQuery, r.url.Path}
	for _, values := range r.header {
		r.secrets = append(r.secrets, values...)
	}
	r.header.Set("Content-Type", "application/json")
	r.header.Set("User-Agent", cmp.Or(r.header.Get("User-Agent"), "Freshet"))
	return r, nil
}

// post makes one attempt to deliver a batch.
func (r *receiver) post(ctx context.Context, of origin, b batch) answer {
	body := b.body(of)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return r.unanswered(err)
	}
	maps.Copy(req.Header, r.header)
	id, now := "msg_"+digest(of.ThreadID, of.RunID, strconv.Itoa(b.Seq)), time.Now()
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	// This lets the transport replace a kept connection that turns out closed.
	// The header itself is not sent.
	if _, set := req.Header["Idempotency-Key"]; !set {
		req.Header["Idempotency-Key"] = nil
	}
	if r.signer != nil {
		signature, err := r.signer.Sign(id, now, body)
		if err != nil {
			return r.unanswered(err)
		}
		req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}

	resp, err := r.client.Do(req)
	if err != nil {
		return r.unanswered(err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // only so that the connection can be used again
	return answered(resp)
}

func (r *receiver) unanswered(err error) answer {
	return answer{outcome: outcomeOf(err), detail: redact.Text(httpx.Explain(err), r.secrets...), permanent: httpx.Lasting(err)}
}

// A TestResult is the result of [Webhook.Test].
type TestResult struct {
	OK      bool    `json:"ok"`
	Outcome Outcome `json:"outcome"`
	// Status is the receiver's HTTP status, if it answered.
	Status int `json:"status,omitzero"`
	// Message is for a person. It may name the host, but holds no credential.
	Message    string `json:"message"`
	DurationMs int64  `json:"durationMs"`
}

// Test posts one batch without events, with the credentials and signature of a
// real one. Its thread and its agent are "freshet-test".
func (w *Webhook) Test(ctx context.Context) TestResult {
	const name = "freshet-test"
	began := time.Now()
	a := w.receiver.post(ctx, origin{ThreadID: name, RunID: rand.Text(), Agent: name}, batch{Events: jsontext.Value("[]")})
	return TestResult{OK: a.ok(), Outcome: a.outcome, Status: a.status, Message: a.detail, DurationMs: time.Since(began).Milliseconds()}
}
