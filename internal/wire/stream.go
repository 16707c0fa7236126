package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/bulk"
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
	if err := cmp.Or(CheckChoice(req), CheckExtraBody(req.ExtraBody)); err != nil {
		return llm.Response{}, m.fail(llm.Error{}, err.Error())
	}
	draft := &Draft{Model: m.origin.Model, Facts: &m.facts, Profile: &m.vendor.Profile, model: m}
	draft.ToolsInPrompt = m.vendor.Name == "llamacpp" && m.serverFacts(ctx).noTools
	reply := &Reply{Draft: draft, onDelta: onDelta}
	var conceded []string
	for {
		draft.begin(req)
		err := m.exchange(ctx, draft, reply)
		if err == nil {
			err = draft.checkCalls(req.ToolChoice, reply)
		}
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
			return reply.partial(), draft.explain(failure)
		}
		conceded = append(conceded, notice)
	}
}

// exchange sends one request and reads what comes back.
func (m *model) exchange(ctx context.Context, draft *Draft, reply *Reply) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, release, err := m.newRequest(ctx, draft)
	if err != nil {
		return err
	}
	watch := startWatch(m.stall, cancel)
	defer watch.stop()
	response, err := m.client.Do(request)
	release()
	if err != nil {
		return m.unreachable(watch, err)
	}
	defer response.Body.Close()
	if watch.source = response.Body; response.StatusCode/100 != 2 {
		return m.refusal(watch, response)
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

// newRequest's caller calls release when the response has begun.
func (m *model) newRequest(ctx context.Context, draft *Draft) (_ *http.Request, release func(), err error) {
	request := (&http.Request{Method: http.MethodPost, URL: m.url, Host: m.url.Host}).WithContext(ctx)
	if release, err = setBody(request, m.format.Request(draft), draft.ExtraBody, bulk.Room(draft.Messages)); err != nil {
		return nil, nil, fmt.Errorf("the request cannot be written as JSON; check the tools' schemas: %w", err)
	}
	request.Header = draft.header
	return request, release, nil
}

func (m *model) unreachable(watch *watch, err error) error {
	if watch.expired() {
		return m.stalled()
	}
	return &failure{
		verdict: &llm.Error{Retryable: !httpx.Lasting(err)},
		message: fmt.Sprintf("cannot reach %s: %s; check that the server is running and that the provider's baseURL is right",
			httpx.Display(m.url), httpx.Explain(err)),
	}
}

func (m *model) refusal(watch *watch, response *http.Response) error {
	watch.endWithin(min(m.stall, errorWait))
	body, _ := io.ReadAll(io.LimitReader(watch, maxErrorBytes)) // the status alone says enough
	refusal := readFailure(body)
	refusal.status, refusal.header = response.StatusCode, response.Header
	return refusal
}

// read gives the body's events to the format's decoder until the reply ends.
func (m *model) read(body *watch, reply *Reply) error {
	events := sse.NewReader(body, maxReplyBytes)
	defer events.Close()
	decode := m.format.Decoder(reply)
	for !reply.ended {
		if reply.Finish != "" && reply.Usage == (llm.Usage{}) {
			body.endWithin(min(m.stall, usageWait))
		} else if reply.Finish != "" {
			body.endWithin(min(m.stall, endingWait))
		}
		event, err := events.Next()
		if err != nil {
			return m.readEnd(err, body, events.Stray(), decode, reply)
		}
		if err := decodeEvent(event, decode); err != nil {
			return err
		}
		if reply.tooLarge() {
			return errTooLarge
		}
	}
	return nil
}

func decodeEvent(event sse.Event, decode func([]byte) error) error {
	err := decode(event.Data)
	if string(event.Name) == "error" {
		return readFailure(event.Data)
	}
	if _, known := errors.AsType[*failure](err); known || err == nil {
		return err
	}
	// Proxies send "ping" and the like. Only what starts as an event can be a broken one.
	if bytes.HasPrefix(bytes.TrimSpace(event.Data), []byte("{")) {
		return Mishap("the reply was cut off or garbled: " + err.Error())
	}
	return nil
}

// readEnd judges a body that gave err before the reply's last event.
func (m *model) readEnd(err error, body *watch, stray []byte, decode func([]byte) error, reply *Reply) error {
	switch {
	case errors.Is(err, sse.ErrTooLong):
		return errTooLarge
	case errors.Is(err, io.EOF), reply.Finish != "" && body.expired():
		return m.readStray(bytes.TrimSpace(stray), decode, reply)
	case body.expired():
		return m.stalled()
	}
	if failure := readFailure(stray); failure.isJSON {
		return failure
	}
	return Mishap("the reply was cut off: " + httpx.Explain(err))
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
