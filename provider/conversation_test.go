package provider_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

var (
	weather = []llm.ToolSpec{{Name: "weather", Parameters: jsontext.Value(`{"type":"object","properties":{"city":{"type":"string"}}}`)}}
	png     = []byte("\x89PNG\r\n\x1a\npixels")
	pdf     = []byte("%PDF-1.7 pages")
)

func TestToolRoundTripOverHTTP(t *testing.T) {
	eachTarget(t, mock.All, func(t *testing.T, target mock.Target) {
		server := mock.New(t, target,
			mock.Reply{Reasoning: "I should look.", Text: "One moment."}.AndCall("weather", `{"city":"Oslo"}`).AndCall("weather", `{"city":"Tromsø"}`),
			mock.Reply{Text: "Rain in both.", Usage: &llm.Usage{InputTokens: 70, OutputTokens: 5}})
		model := target.NewModel(provider.Options{BaseURL: server.URL(), APIKey: mock.Key})
		request := hello()
		request.System, request.Tools, request.Reasoning = "Be brief.", weather, llm.EffortHigh
		turn := stored(t, model, mustStream(t, model, request))
		request.Messages = append(request.Messages, turn, result(turn.Calls()[0].ID, "rain"), result(turn.Calls()[1].ID, "sleet"))

		response := mustStream(t, model, request)
		if response.Finish != llm.FinishStop || *response.Usage != (llm.Usage{InputTokens: 70, OutputTokens: 5}) {
			t.Errorf("got %s with usage %+v", response.Finish, response.Usage)
		}
		got := server.LastRequest()
		want := "user: Hello\nassistant: One moment. weather({\"city\":\"Oslo\"}) weather({\"city\":\"Tromsø\"})\ntool: rain\ntool: sleet"
		if got.Transcript() != want || got.System != "Be brief." || len(got.Tools) != 1 {
			t.Errorf("got system %q, tools %v and\n%s", got.System, got.Tools, got.Transcript())
		}
		if signs := target.Wire != catalog.OpenAIChat || target == mock.OpenRouter; got.Messages[1].Signed != signs {
			t.Errorf("signature echoed: %v, want %v", got.Messages[1].Signed, signs)
		}
	})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomInput(random *rand.Rand) []llm.Part {
	var parts []llm.Part
	for range random.IntN(3) {
		part := llm.Part{Text: pick(random, "Hi", "", " \n", "a\x00\xff\"b")}
		if random.IntN(3) == 0 {
			part = llm.Part{Type: llm.MediaPart, Media: pick(random,
				&llm.Media{Data: png}, &llm.Media{Data: pdf}, &llm.Media{}, &llm.Media{MIMEType: "audio/wav", Data: []byte{1}},
				&llm.Media{URL: "https://example.com/a.pdf"}, &llm.Media{MIMEType: "image/*", FileID: "file-1"}, &llm.Media{Data: []byte("notes")})}
		}
		parts = append(parts, part)
	}
	return parts
}

func randomReply(random *rand.Rand, step int) mock.Reply {
	reply := mock.Reply{
		Reasoning: pick(random, "", "Let me think."), Text: pick(random, "", "Sure thing.", "\n"),
		Finish: pick(random, "", "", "", llm.FinishLength),
	}
	for i := range random.IntN(3) {
		reply.Calls = append(reply.Calls, llm.ToolCall{
			ID:        fmt.Sprint(pick(random, "call_", "functions.weather:", strings.Repeat("long", 20)), step, "x", i),
			Name:      pick(random, "weather", "multi_tool_use.parallel", "7 días", strings.Repeat("n", 90)),
			Arguments: pick(random, `{"city":"Oslo"}`, "", `{"city": "Par`, "[1]", "null"),
		})
	}
	return reply
}

// A thread wanders between providers while its start is trimmed away, its
// settings change and its origins get lost. The mocks must take every request.
func TestAnyHistoryIsAccepted(t *testing.T) {
	// The same provider and model behind another wire must not get its data.
	targets := append([]mock.Target{{Wire: catalog.OpenAIChat, Vendor: "openai", Model: mock.Responses.Model}}, mock.All...)
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		pair := []mock.Target{pick(random, targets...), pick(random, targets...)}
		var history []llm.Message
		for step := range 10 {
			if len(history) == 0 || history[len(history)-1].Role == llm.Assistant || random.IntN(4) == 0 {
				if random.IntN(8) == 0 {
					history = nil
				}
				history = append(history, llm.Message{Role: llm.User, Parts: randomInput(random)})
			}
			model := mock.New(t, pick(random, pair...), randomReply(random, step)).Model()
			turn := stored(t, model, mustStream(t, model, &llm.Request{
				System: pick(random, "", "Be brief.", " "), Messages: history,
				Tools:       pick(random, nil, weather, []llm.ToolSpec{{Name: "now"}, {Name: "bare", Parameters: jsontext.Value(`{"required":[]}`)}}),
				Temperature: pick(random, nil, new(0.0), new(1.8)), MaxOutputTokens: pick(random, 0, 5, 1025, 500_000),
				Reasoning: pick(random, "", llm.EffortNone, llm.EffortMinimal, llm.EffortMax),
			}))
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
			if random.IntN(8) == 0 {
				turn.Origin = llm.Origin{}
			}
			if turn.Text() != "" || turn.Calls() != nil {
				history = append(history, turn)
			}
			for _, call := range turn.Calls() {
				history = append(history, llm.Message{Role: llm.Tool, CallID: call.ID, IsError: random.IntN(2) == 0, Parts: randomInput(random)})
			}
			if turn.Calls() == nil && turn.Text() != "" && random.IntN(4) == 0 {
				history = append(history, llm.Text(llm.Assistant, "And more."))
			}
		}
	}
}
