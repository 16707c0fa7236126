package relay_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/relay"
)

// serve has a caller answer one turn with the batches. It leaves after them.
func serve(t *testing.T, req *llm.Request, batches ...relay.Batch) (ask relay.Ask, deltas []llm.Delta, response llm.Response, err error) {
	t.Helper()
	var hub relay.Hub
	connection, leave := context.WithCancel(t.Context())
	ctx, asks := hub.Connect(connection)
	go func() {
		defer leave()
		ask = <-asks
		for _, batch := range batches {
			if err := hub.Deliver(ctx, ask.ID, &batch); err != nil {
				t.Error(err)
			}
		}
	}()
	response, err = relay.New("m").Stream(context.WithoutCancel(ctx), req, func(d llm.Delta) { deltas = append(deltas, d) })
	<-connection.Done()
	if late := hub.Deliver(t.Context(), ask.ID, &relay.Batch{}); !errors.Is(late, relay.ErrNoTurn) {
		t.Errorf("a batch after the turn: %v", late)
	}
	return ask, deltas, response, err
}

func TestTurnAndItsOpaqueData(t *testing.T) {
	call := llm.ToolCall{ID: "c1", Name: "order", Arguments: `{"id":7}`}
	_, deltas, response, err := serve(t, &llm.Request{},
		relay.Batch{Deltas: []relay.Delta{{Reasoning: "Hm", Text: "One"}, {}}},
		relay.Batch{Deltas: []relay.Delta{{Text: " moment"}}, End: &relay.End{Calls: []llm.ToolCall{call}, Opaque: []byte(`"signed"`)}})
	want := []llm.Delta{{Type: llm.ReasoningPart, Text: "Hm"}, {Text: "One"}, {Text: " moment"}, {Type: llm.CallPart, ID: "c1", Name: "order", Text: call.Arguments}}
	if err != nil || response.Finish != llm.FinishToolCalls || !reflect.DeepEqual(deltas, want) {
		t.Fatalf("got %+v, %+v, %v", deltas, response, err)
	}

	own := llm.Message{Role: llm.Assistant, Parts: response.Parts, Origin: relay.New("m").Info().Origin}
	foreign := own
	foreign.Origin.Provider = "other"
	image := llm.Message{Role: llm.User, Parts: []llm.Part{{Type: llm.MediaPart, Media: &llm.Media{URL: "https://example.com/a.png"}}}}
	ask, _, response, _ := serve(t, &llm.Request{Messages: []llm.Message{own, foreign, image}}, relay.Batch{End: &relay.End{}})
	if m := ask.Messages; m[0].Text != "One moment" || m[0].Calls[0] != call || string(m[0].Opaque) != `"signed"` || m[1].Opaque != nil {
		t.Errorf("the ask has %+v", m)
	}
	if len(response.Notices) != 1 {
		t.Errorf("notices: %q, want one about the image", response.Notices)
	}
}

func TestFailuresKeepTheText(t *testing.T) {
	for want, c := range map[string]struct {
		last      relay.Batch
		retryable bool
	}{
		"relay/m: overloaded": {relay.Batch{End: &relay.End{Error: "overloaded", Retryable: true}}, true},
		"has no name":         {relay.Batch{End: &relay.End{Calls: []llm.ToolCall{{}}}}, true},
		`finish is "done"`:    {last: relay.Batch{End: &relay.End{Finish: "done"}}},
		"longer than":         {last: relay.Batch{Deltas: []relay.Delta{{Text: strings.Repeat("a", 16<<20)}}}},
		"has gone":            {},
	} {
		_, _, response, err := serve(t, &llm.Request{}, relay.Batch{Deltas: []relay.Delta{{Text: "So far"}}}, c.last)
		failure, _ := errors.AsType[*llm.Error](err)
		if err == nil || !strings.Contains(err.Error(), want) || (failure != nil && failure.Retryable) != c.retryable || response.Parts[0].Text != "So far" {
			t.Errorf("want %q, got %v with %+v", want, err, response)
		}
	}
}
