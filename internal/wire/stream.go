package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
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
	// After a finish reason the reply is complete. usageWait is how long to wait for
	// its usage, and endingWait how long after that for the wire's last event.
	usageWait  = 5 * time.Second
	endingWait = 500 * time.Millisecond
	// drainWait is how long to wait for the body to end after the last event, so that
	// the connection can be used again.
	drainWait = 50 * time.Millisecond
)

func (m *model) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	if m.unusable != nil {
		return llm.Response{}, m.unusable
	}
	if err := cmp.Or(CheckChoice(req), CheckExtraBody(req.ExtraBody)); err != nil {
		return llm.Response{}, m.fail(llm.Error{}, err.Error())
	}
	fitted := &FittedRequest{Model: m.origin.Model, Facts: &m.facts, Profile: &m.vendor.Profile, model: m}
	fitted.ToolsInPrompt = m.vendor.Name == "llamacpp" && m.serverFacts(ctx).noTools
	reply := &Reply{Request: fitted, onDelta: onDelta}
	var dropNotices []string
	for {
		fitted.reset(req)
		err := m.exchange(ctx, fitted, reply)
		if err == nil {
			err = fitted.checkCalls(req.ToolChoice, reply)
		}
		if err == nil {
			response := reply.response(reply.finish())
			response.Notices = slices.Concat(dropNotices, fitted.notices)
			return response, nil
		}
		if ctx.Err() != nil {
			return reply.response(""), ctx.Err()
		}
		failure, ok := errors.AsType[*failure](err)
		if !ok {
			return reply.response(""), m.fail(llm.Error{}, err.Error())
		}
		notice, ok := fitted.dropRefusedFeature(failure)
		if !ok {
			return reply.response(""), fitted.explain(failure)
		}
		dropNotices = append(dropNotices, notice)
	}
}

// exchange sends one request and reads what comes back.
func (m *model) exchange(ctx context.Context, fitted *FittedRequest, reply *Reply) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := (&http.Request{Method: http.MethodPost, URL: m.url, Host: m.url.Host}).WithContext(ctx)
	release, err := setBody(request, m.format.Request(fitted), fitted.ExtraBody, bulk.Room(fitted.Messages))
	if err != nil {
		return fmt.Errorf("the request cannot be written as JSON; check the tools' schemas: %w", err)
	}
	request.Header = fitted.header // the format may have added to it while it built the body
	stall := startStallTimer(m.stall, cancel)
	defer stall.timer.Stop()
	response, err := m.client.Do(request)
	release()
	if err != nil {
		return m.unreachable(stall, err)
	}
	defer response.Body.Close()
	stall.body = response.Body
	if response.StatusCode/100 != 2 {
		return readRefusal(stall, response)
	}
	if err := m.read(stall, reply); err != nil {
		return err
	}
	if !stall.ended {
		stall.endWithin(drainWait)
		_, _ = io.CopyN(io.Discard, stall, maxErrorBytes) // a failure costs only the connection
	}
	return reply.finalize()
}

func (m *model) unreachable(stall *stallTimer, err error) error {
	if stall.expired.Load() {
		return m.stalled()
	}
	return &failure{
		class: &llm.Error{Retryable: !httpx.Lasting(err)},
		message: fmt.Sprintf("cannot reach %s: %s; check that the server is running and that the provider's baseURL is right",
			httpx.Display(m.url), httpx.Explain(err)),
	}
}

func readRefusal(stall *stallTimer, response *http.Response) error {
	stall.endWithin(errorWait)
	body, _ := io.ReadAll(io.LimitReader(stall, maxErrorBytes)) // if this fails, the status is still reported
	refusal := readFailure(body)
	refusal.status, refusal.header = response.StatusCode, response.Header
	return refusal
}

// read gives the body's events to the format's decoder until the reply ends.
func (m *model) read(body *stallTimer, reply *Reply) error {
	events := sse.NewReader(body, maxReplyBytes)
	defer events.Release()
	decode := m.format.Decoder(reply)
	for !reply.ended {
		if reply.Finish != "" && reply.Usage == (llm.Usage{}) {
			body.endWithin(usageWait)
		} else if reply.Finish != "" {
			body.endWithin(endingWait)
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
	// Proxies send "ping" and the like, which is ignored. Only broken JSON objects are errors.
	if bytes.HasPrefix(bytes.TrimSpace(event.Data), []byte("{")) {
		return Retryable("the reply was cut off or garbled: " + err.Error())
	}
	return nil
}

// readEnd handles a body that ended with err before the reply's last event. It returns
// nil if the reply is complete all the same.
func (m *model) readEnd(err error, body *stallTimer, stray []byte, decode func([]byte) error, reply *Reply) error {
	switch {
	case errors.Is(err, sse.ErrTooLong):
		return errTooLarge
	case errors.Is(err, io.EOF), reply.Finish != "" && body.expired.Load():
		return m.readStray(bytes.TrimSpace(stray), decode, reply)
	case body.expired.Load():
		return m.stalled()
	}
	if failure := readFailure(stray); failure.isJSON {
		return failure
	}
	return Retryable("the reply was cut off: " + httpx.Explain(err))
}

// readStray interprets the lines of a finished body that were not events. They may be
// an error, a whole reply from a server that does not stream, or a web page.
func (m *model) readStray(stray []byte, decode func([]byte) error, reply *Reply) error {
	documents := []jsontext.Value{stray}
	if jsontext.Value(stray).Kind() == '[' {
		_ = jsonx.Unmarshal(stray, &documents) // a failure leaves the reply unfinished, which is reported below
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
			class: &llm.Error{},
			message: fmt.Sprintf("%s answered with something other than a stream of the %s wire; check the provider's baseURL and wire. It sent: %s",
				httpx.Display(m.url), m.format.Name, whole.message),
		}
	}
	return Retryable("the reply was cut off before its end")
}

func (m *model) stalled() error {
	return Retryable(fmt.Sprintf("the provider sent nothing for %v; if the model needs longer, raise the stall timeout", m.stall))
}
