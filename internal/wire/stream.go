package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/sse"
	"github.com/freshet-run/freshet/llm"
)

const (
	// maxErrorBytes is how much is read of a body that holds no reply.
	maxErrorBytes = 64 << 10
	// errorWait is how long such a body may take.
	errorWait = 5 * time.Second
	// After a finish reason the reply is whole. Its usage is worth a wait,
	// and an error or the wire's last event a short one.
	usageWait  = 5 * time.Second
	endingWait = 500 * time.Millisecond
	// drainWait is how long to wait for the body's end after the reply's, for
	// the sake of using the connection again.
	drainWait = 50 * time.Millisecond
)

func (m *model) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	if m.unusable != nil {
		return llm.Response{}, m.unusable
	}
	reply := &Reply{onDelta: onDelta}
	draft := &Draft{Request: req, Model: m.origin.Model, Facts: &m.facts, Profile: &m.vendor.Profile, model: m}
	var conceded []string
	for {
		draft.used, draft.notices, draft.header = 0, nil, m.header
		err := m.exchange(ctx, draft, reply)
		if err == nil {
			return reply.response(append(conceded, draft.notices...)), nil
		}
		if ctx.Err() != nil {
			return reply.partial(), ctx.Err()
		}
		failure, ok := errors.AsType[*failure](err)
		if !ok {
			return reply.partial(), m.fail(llm.Error{}, err.Error())
		}
		notice, ok := draft.concede(failure)
		if !ok {
			return reply.partial(), m.classify(failure)
		}
		conceded = append(conceded, notice)
	}
}

// exchange sends one request and reads what comes back.
func (m *model) exchange(ctx context.Context, draft *Draft, reply *Reply) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := (&http.Request{Method: http.MethodPost, URL: m.url, Host: m.url.Host}).WithContext(ctx)
	release, err := setBody(request, m.format.Request(draft))
	if err != nil {
		return fmt.Errorf("the request cannot be written as JSON; check the tools' schemas: %w", err)
	}
	request.Header = draft.header

	watch := startWatch(m.stall, cancel)
	defer watch.stop()
	response, err := m.client.Do(request)
	release()
	if err != nil {
		if watch.expired() {
			return m.stalled()
		}
		return &failure{
			verdict: &llm.Error{Retryable: !httpx.Lasting(err)},
			message: fmt.Sprintf("cannot reach %s: %s; check that the server is running and that the provider's baseURL is right",
				httpx.Display(m.url), httpx.Explain(err)),
		}
	}
	defer response.Body.Close()
	watch.source = response.Body

	if response.StatusCode/100 != 2 {
		watch.endWithin(min(m.stall, errorWait))
		body, _ := io.ReadAll(io.LimitReader(watch, maxErrorBytes)) // the status alone says enough
		refusal := readFailure(body)
		refusal.status, refusal.header = response.StatusCode, response.Header
		return refusal
	}
	if err := m.read(watch, reply); err != nil {
		return err
	}
	if !watch.ended {
		watch.endWithin(drainWait)
		_, _ = io.CopyN(io.Discard, watch, maxErrorBytes) // a failure costs only the connection
	}
	return reply.settle()
}

// read gives the body's events to the format's decoder until the reply ends.
func (m *model) read(body *watch, reply *Reply) error {
	events := sse.NewReader(body, maxReplyBytes)
	defer events.Close()
	decode := m.format.Decoder(reply)
	for !reply.ended {
		finished := reply.Finish != ""
		if finished && reply.Usage == (llm.Usage{}) {
			body.endWithin(min(m.stall, usageWait))
		} else if finished {
			body.endWithin(min(m.stall, endingWait))
		}
		event, err := events.Next()
		switch {
		case err == nil:
		case errors.Is(err, sse.ErrTooLong):
			return errTooLarge
		case errors.Is(err, io.EOF), finished && body.expired():
			return m.readStray(bytes.TrimSpace(events.Stray()), decode, reply)
		case body.expired():
			return m.stalled()
		default:
			if stray := readFailure(events.Stray()); stray.isJSON {
				return stray
			}
			return Mishap("the reply was cut off: " + httpx.Explain(err))
		}

		err = decode(event.Data)
		if string(event.Name) == "error" {
			return readFailure(event.Data)
		}
		if err != nil {
			if _, ok := errors.AsType[*failure](err); ok {
				return err
			}
			// Proxies send "ping" and the like. Only what starts as an event can be a broken one.
			if bytes.HasPrefix(bytes.TrimSpace(event.Data), []byte("{")) {
				return Mishap("the reply was cut off or garbled: " + err.Error())
			}
		}
		if reply.tooLarge() {
			return errTooLarge
		}
	}
	return nil
}

// readStray judges a body that has ended by what it held besides events: an
// error, a whole reply from a server that does not stream, or a web page.
func (m *model) readStray(stray []byte, decode func([]byte) error, reply *Reply) error {
	documents := []jsontext.Value{stray}
	if jsontext.Value(stray).Kind() == '[' {
		_ = jsonx.Unmarshal(stray, &documents) // judged below, by the reply
	}
	for _, document := range documents {
		if failure, ok := errors.AsType[*failure](decode(document)); ok {
			return failure
		}
	}
	if reply.ended || reply.Finish != "" {
		return nil
	}
	whole := readFailure(stray)
	switch {
	case whole.explained:
		return whole
	case len(reply.parts) == 0 && (whole.isJSON || whole.isHTML):
		return &failure{
			verdict: &llm.Error{},
			message: fmt.Sprintf("%s answered with something other than a stream of the %s wire; check the provider's baseURL and wire. It sent: %s",
				httpx.Display(m.url), m.format.Name, whole.message),
		}
	}
	return Mishap("the reply was cut off before its end")
}

func (m *model) stalled() error {
	return Mishap(fmt.Sprintf("the provider sent nothing for %v; if the model needs longer, raise the stall timeout", m.stall))
}
