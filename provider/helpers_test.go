package provider_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/internal/jsonx"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// answering returns a model whose every request gets this answer, in memory.
func answering(target mock.Target, answer roundTripper) provider.Model {
	return target.NewModel(provider.Options{BaseURL: "http://model.invalid/v1", APIKey: mock.Key, HTTPClient: &http.Client{Transport: answer}})
}

// playing returns a model whose provider answers 200 with this body.
func playing(target mock.Target, body io.Reader) provider.Model {
	return answering(target, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})
}

// events frames each line of text as an event.
func events(lines ...string) string { return "data: " + strings.Join(lines, "\n\ndata: ") + "\n\n" }

func hello() *llm.Request { return &llm.Request{Messages: []llm.Message{llm.Text(llm.User, "Hello")}} }

// stream makes a call, and checks the promises that hold for every call.
func stream(t *testing.T, model llm.Model, request *llm.Request) (llm.Response, error) {
	t.Helper()
	var (
		text, reasoning strings.Builder
		calls           []llm.ToolCall
	)
	before := marshal(t, request)
	response, err := model.Stream(t.Context(), request, func(delta llm.Delta) {
		switch {
		case delta.Type == llm.CallPart && delta.Call == len(calls) && delta.Name != "":
			calls = append(calls, llm.ToolCall{Name: delta.Name, Arguments: delta.Text})
		case delta.Text == "":
			t.Errorf("an empty delta: %+v", delta)
		case delta.Type == llm.CallPart:
			calls[delta.Call].Arguments += delta.Text
		case delta.Type == llm.ReasoningPart:
			reasoning.WriteString(delta.Text)
		default:
			text.WriteString(delta.Text)
		}
	})
	if marshal(t, request) != before {
		t.Error("the request was changed")
	}
	message := llm.Message{Parts: response.Parts}
	if text.String() != message.Text() || reasoning.String() != message.Reasoning() {
		t.Errorf("deltas give text %q and reasoning %q, but the response is %+v", &text, &reasoning, response)
	}
	if response.Finish != llm.FinishToolCalls {
		calls = nil
	}
	got := message.Calls()
	for i := range got {
		got[i].ID = ""
	}
	if diff := cmp.Diff(calls, got); diff != "" {
		t.Errorf("calls (-deltas +response):\n%s", diff)
	}
	return response, err
}

func mustStream(t *testing.T, model llm.Model, request *llm.Request) llm.Response {
	t.Helper()
	response, err := stream(t, model, request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func failure(t *testing.T, err error) *llm.Error {
	t.Helper()
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok {
		t.Fatalf("got error %v, want an *llm.Error", err)
	}
	return failure
}

// stored returns a response as the message that a store would give back.
func stored(t *testing.T, model llm.Model, response llm.Response) llm.Message {
	t.Helper()
	return unmarshal[llm.Message](t, marshal(t, llm.Message{Role: llm.Assistant, Origin: model.Info().Origin, Parts: response.Parts}))
}

func result(id, text string) llm.Message {
	return llm.Message{Role: llm.Tool, CallID: id, Parts: []llm.Part{{Text: text}}}
}

func marshal(t testing.TB, v any) string {
	t.Helper()
	data, err := jsonx.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func unmarshal[T any](t testing.TB, data string) (v T) {
	t.Helper()
	if err := jsonx.Unmarshal([]byte(data), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); negated == strings.Contains(text, unwanted) {
			t.Errorf("want %s in:\n%.2000s", part, text)
		}
	}
}

func eachTarget(t *testing.T, targets []mock.Target, test func(*testing.T, mock.Target)) {
	for _, target := range targets {
		t.Run(target.String(), func(t *testing.T) { test(t, target) })
	}
}
