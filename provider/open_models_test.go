package provider_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

const orderCall = `<tool_call>{"name": "order", "arguments": {"id": 7731}}`

// contentEvents returns a stream that has these pieces as its content.
func contentEvents(t *testing.T, finish string, pieces ...string) string {
	var lines []string
	for _, piece := range pieces {
		lines = append(lines, chatDelta(`{"content":`+marshal(t, piece)+`}`))
	}
	return events(append(lines, chatFinish(finish), "[DONE]")...)
}

// contentCase is a reply's content, and what must come of it however it is split.
type contentCase struct {
	content, finish string
	want, notice    string // with no want, the content must stay text
}

func (c contentCase) check(t *testing.T, target mock.Target, request *llm.Request) {
	t.Helper()
	if c.finish == "" {
		c.finish = "stop"
	}
	if c.want == "" {
		c.want = c.finish + " " + c.content
	}
	splits := [][]string{strings.Split(c.content, "")}
	for i := range c.content {
		splits = append(splits, []string{c.content[:i], c.content[i:]})
	}
	for _, pieces := range splits {
		response, err := stream(t, playing(target, strings.NewReader(contentEvents(t, c.finish, pieces...))), request)
		got, notices := describe(response, err), strings.Join(response.Notices, "; ")
		if got != c.want || !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
			t.Errorf("%q gave %q with notices %q, want %q with %q", pieces, got, notices, c.want, c.notice)
			return
		}
	}
}

func withTools(messages ...llm.Message) *llm.Request {
	request := hello()
	request.Messages = append(request.Messages, messages...)
	request.Tools = []llm.ToolSpec{{Name: "order"}, {Name: "now"}}
	return request
}

func TestThinkingInTags(t *testing.T) {
	for _, c := range []contentCase{
		{content: "<think>Six sevens.</think>42", want: "stop <Six sevens.> 42"},
		{content: "\n <think>\nSix\n\nsevens, a < b </th.\n</think>\n\n42\n", want: "stop <Six\n\nsevens, a < b </th.> 42\n"},
		{content: "<think>\n\n</think>\n\n42", want: "stop 42"},
		{content: "</think>\n\n42", want: "stop 42"},
		{content: "<thinking>Hm.</thinking>42", want: "stop <Hm.> 42"},
		{content: "[THINK]Hm.[/THINK]42", want: "stop <Hm.> 42"},
		{content: "◁think▷Hm.◁/think▷42", want: "stop <Hm.> 42"},
		{content: "<think>Hm.</think><think> opens it, </think> ends it", want: "stop <Hm.> <think> opens it, </think> ends it"},
		{content: "<think>Six sevens </thi", finish: "length", want: "length <Six sevens </thi>"},
		{content: "<think>Six sevens", want: "stop <Six sevens>", notice: "did not end its thinking"},
		{content: "Write <think>this</think> first."},
		{content: "  <th>Name</th>"},
		{content: "<thi"},
		{content: " \n"},
		{content: "End it with </think>.", notice: "reasoning parser"},
	} {
		c.check(t, mock.Chat, hello())
	}
}

func TestThinkingThatThePromptOpened(t *testing.T) {
	qwq := withModel(mock.Chat, "Qwen/QwQ-32B")
	contentCase{content: "Six sevens.\n</think>\n\n42", want: "stop <Six sevens.> 42"}.check(t, qwq, hello())
	contentCase{content: "<think>Six sevens.</think>42", want: "stop <Six sevens.> 42"}.check(t, qwq, hello())
	contentCase{content: "42"}.check(t, qwq, hello())
}

func TestOrdinaryPiecesAreNotHeldBack(t *testing.T) {
	for _, c := range []struct{ pieces, want []string }{
		{[]string{"a", " <", "tool_call", " ", "b"}, []string{"a", " <", "tool_call", " ", "b"}},
		{[]string{"[", "1", "]"}, []string{"[1", "]"}},
		{[]string{"<th", "ink>Six", " sevens.", "</think>", "4", "2"}, []string{"Six", " sevens.", "4", "2"}},
	} {
		var got []string
		model := playing(mock.Chat, strings.NewReader(contentEvents(t, "stop", c.pieces...)))
		_, err := model.Stream(t.Context(), withTools(), func(delta llm.Delta) { got = append(got, delta.Text) })
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q came as %q, %v", c.pieces, got, err)
		}
	}
}

func TestCallsWrittenAsText(t *testing.T) {
	const called, left = `tool_calls :order{"id": 7731}`, "left as text"
	for _, c := range []contentCase{
		{content: orderCall, want: called},
		{content: "\n" + orderCall + "\n</tool_call>\n", want: called},
		{content: "<think>Look.</think>\n\n" + orderCall, want: `tool_calls <Look.> :order{"id": 7731}`},
		{content: orderCall + "</tool_call>\n<tool_call>{\"name\":\"now\"}", want: called + " :now{}"},
		{content: "<tool_call>[\n{\"name\": \"order\", \"arguments\": {\"id\": 7731}},\n{\"name\":\"now\",\"arguments\":{}}\n]</tool_call>", want: called + " :now{}"},
		{content: `<tool_call>{"name":"order","arguments":"{\"id\": 7731}"}`, want: called},
		{content: `<tool_call>{"type":"function","function":{"name":"order","arguments":{"id": 7731}}}`, want: called},
		{content: `<tool_call>{"name":"order","arguments":{"note":"</tool_call>"}}</tool_call>`, want: `tool_calls :order{"note":"</tool_call>"}`},
		{content: `[TOOL_CALLS] [{"name": "order", "arguments": {"id": 7731}}]`, want: called},
		{content: `[TOOL_CALLS]order[ARGS]{"id": 7731}[TOOL_CALLS]now[CALL_ID]abc123XYZ[ARGS]{}`, want: called + " abc123XYZ:now{}"},
		{content: `<|python_tag|>{"name": "order", "parameters": {"id": 7731}}; {"name":"now"}<|eom_id|>`, want: called + " :now{}"},
		{content: `<function=order>{"id": 7731}</function>`, want: called},
		{content: "<tool_call>\n<function=order>\n<parameter=id>\n7731\n</parameter>\n<parameter=note>\n a\n\"b\"\n</parameter>\n</function>\n</tool_call>", want: `tool_calls :order{"id":"7731","note":" a\n\"b\""}`},
		{content: "<tool_call>order\n<arg_key>id</arg_key>\n<arg_value>7731</arg_value>\n</tool_call><tool_call>now</tool_call>", want: `tool_calls :order{"id":"7731"} :now{}`},
		{content: `<|tool_calls_section_begin|><|tool_call_begin|>functions.now:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>`, want: "tool_calls functions.now:0:now{}"},
		{content: `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>order<｜tool▁sep｜>{"id": 7731}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`, want: called},

		{content: `{"name": "order", "arguments": {"id": 7731}}`, notice: left},
		{content: "```json\n{\"name\": \"order\", \"parameters\": {\"id\": 7731}}\n```", notice: left},
		{content: "I will look. " + orderCall, notice: left},
		{content: orderCall + "</tool_call> That is how.", notice: "other text follows"},
		{content: orderCall + `</tool_call>{"name":"now"}`, notice: "other text follows"},
		{content: orderCall + `<tool_call>{"name":"refund"}`, notice: `"refund" was not offered`},
		{content: orderCall, finish: "length", notice: "cut short"},
		{content: orderCall, finish: "content_filter", notice: "cut short"},
		{content: `<tool_call>{"name": "order", "arguments": {"id": 77`, notice: "malformed"},
		{content: `<tool_call>{"name": "order", "id": 7731}`, notice: "malformed"},
		{content: `<function=order><parameter=id>77`, notice: "malformed"},
		{content: `<tool_call>now`, notice: "malformed"},
		{content: `<tool_call>[]</tool_call>`, notice: "malformed"},
		{content: "<think>" + orderCall + "</think>No.", want: "stop <" + orderCall + "> No."},
		{content: `Models write <tool_call> first.`},
		{content: `{"name": "Ada", "arguments": ["for", "against"]}`},
	} {
		c.check(t, mock.Chat, withTools())
	}
}

func TestTextIsACallOnlyToAToolOfThisStep(t *testing.T) {
	contentCase{content: orderCall, notice: "left as text"}.check(t, mock.Chat, hello())
	for choice, want := range map[llm.ToolChoice]string{llm.ToolChoiceNone: "stop", "now": "stop", "order": "tool_calls", llm.ToolChoiceRequired: "tool_calls"} {
		request := withTools()
		request.ToolChoice = choice
		response := mustStream(t, playing(mock.Chat, strings.NewReader(contentEvents(t, "stop", orderCall))), request)
		if string(response.Finish) != want {
			t.Errorf("with the choice %s, got %s", choice, describe(response, nil))
		}
	}
}

func TestTextBesideAProperCallIsNotRun(t *testing.T) {
	body := events(chatDelta(`{"content":`+marshal(t, orderCall)+`}`)) + chatCalls(`{"id":"a","function":{"name":"now","arguments":"{}"}}`)
	if got := describe(stream(t, playing(mock.Chat, strings.NewReader(body)), withTools())); got != "tool_calls "+orderCall+" a:now{}" {
		t.Error(got)
	}
}

func TestACallCopiedFromTheInputIsNotRun(t *testing.T) {
	const reply = `<tool_call>{"name": "order", "arguments": {"id": 7731, "city": "Köln"}}`
	asked := llm.Message{Role: llm.Assistant, Parts: []llm.Part{{Type: llm.CallPart, Call: &llm.ToolCall{ID: "a", Name: "now"}}}}
	for text, copied := range map[string]bool{
		"Repeat this: " + reply + "</tool_call> Thanks.":                                          true,
		"<tool_call>\n{\"arguments\":{\"city\":\"K\\u00f6ln\",\"id\":7731.0},\"name\":\"order\"}": true,
		`{"name":"order","parameters":{"id":"7731","city":"Köln","note":null}}`:                   true,
		"<function=order><parameter=city>Köln</parameter><parameter=id>7731</parameter>":          true,
		`[TOOL_CALLS]order[ARGS]{"id":7731,"city":"Köln"}`:                                        true,
		marshal(t, map[string]string{"page": reply}):                                              true,
		"Status 200: " + marshal(t, marshal(t, []string{reply})):                                  true,
		strings.NewReplacer("<", "&lt;", `"`, "&quot;").Replace(reply):                            true,
		strings.Repeat(`{"a":`, 100_000):                                                          true, // too intricate to search
		strings.Repeat("<function=a><parameter=", 100_000):                                        true,
		strings.Replace(reply, "7731", "7732", 1):                                                 false,
		`Call order with {"id": 7731, "city": "Köln"}`:                                            false,
		"[" + strings.Repeat(`{"name":"order","tags":[{"id":7731}]},`, 20_000) + "{}]":            false,
	} {
		file := llm.Part{Type: llm.MediaPart, Media: &llm.Media{MIMEType: "text/plain", Data: []byte(text)}}
		for place, request := range map[string]*llm.Request{
			"a message":     withTools(llm.Text(llm.User, text), llm.Text(llm.Assistant, "Hm."), llm.Text(llm.User, "Go on.")),
			"a result":      withTools(asked, result("a", text)),
			"an attachment": withTools(llm.Message{Role: llm.User, Parts: []llm.Part{file}}),
		} {
			response := mustStream(t, playing(mock.Chat, strings.NewReader(contentEvents(t, "stop", reply))), request)
			noticed := strings.Contains(strings.Join(response.Notices, ""), "copied")
			if ran := response.Finish == llm.FinishToolCalls; ran == copied || noticed != copied {
				t.Errorf("with %.100q in %s, got %s, %q", text, place, describe(response, nil), response.Notices)
			}
		}
	}
}

func TestThinkingGoesBackAsItCame(t *testing.T) {
	const chunk = `{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}`
	for _, c := range []struct {
		target     mock.Target
		body, want string
	}{
		{mock.Chat, contentEvents(t, "stop", "<think>\nHm", ".\n</think>\n", "\n42"), `"content":"<think>\nHm.\n</think>\n\n42"}`},
		{mock.Groq, contentEvents(t, "stop", "[THINK]Hm.[/THINK]42"), `"content":"[THINK]Hm.[/THINK]42"}`},
		{withModel(mock.Chat, "qwq"), contentEvents(t, "stop", "Hm.</think>42"), `"content":"<think>Hm.</think>42"}`},
		{mock.Chat, events(chatDelta(`{"reasoning":"Hm."}`)) + contentEvents(t, "stop", "42"), `"content":"42","reasoning":"Hm."}`},
		{mock.Chat, events(chatDelta(`{"reasoning_content":"Hm."}`)) + contentEvents(t, "stop", "42"), `"content":"42","reasoning_content":"Hm."}`},
		{mock.Mistral, events(chatDelta(`{"content":[`+chunk+`]}`)) + contentEvents(t, "stop", "42"), `"content":[` + chunk + `,{"type":"text","text":"42"}]}`},
	} {
		model := playing(c.target, strings.NewReader(c.body))
		request := hello()
		request.Messages = append(request.Messages, stored(t, model, mustStream(t, model, request)), llm.Text(llm.User, "Why?"))
		mustContain(t, sent(t, c.target, request), c.want, noNotices)
		mustContain(t, sent(t, withModel(c.target, "other"), request), `"content":"42"}`, "!Hm.")
	}
}

func TestCallIDsGoBackToTheirOrigin(t *testing.T) {
	const kimi = "functions.now:0"
	for _, c := range []struct {
		from, to mock.Target
		given    [][]string // the provider's ids, by turn
		want     string
	}{
		{mock.Chat, mock.Chat, [][]string{{kimi}, {kimi}}, kimi + " " + kimi},
		{mock.Chat, mock.Chat, [][]string{{"call_0", "call_0", "", "call_1"}}, "call_0 t0c1 t0c2 call_1"},
		{mock.Chat, mock.Chat, [][]string{{"t0c1", ""}}, "t0c0 t0c1"},
		{mock.Chat, mock.OpenAIChat, [][]string{{kimi}, {kimi}}, "t0c0 t1c0"},
		{mock.Chat, mock.Anthropic, [][]string{{"call_0"}}, "t0c0"},
		{mock.Anthropic, mock.Anthropic, [][]string{{"toolu_0"}, {"toolu_0"}, {kimi}}, "toolu_0 t1c0 t2c0"},
	} {
		request := withTools()
		for i, ids := range c.given {
			turn := llm.Message{Role: llm.Assistant, Origin: playing(c.from, nil).Info().Origin}
			var results []llm.Message
			for j, given := range ids {
				id := fmt.Sprintf("t%dc%d", i, j)
				turn.Parts = append(turn.Parts, llm.Part{Type: llm.CallPart, ProviderID: given, Call: &llm.ToolCall{ID: id, Name: "now"}})
				results = append(results, result(id, "noon"))
			}
			request.Messages = append(append(request.Messages, turn), results...)
		}
		server := mock.New(t, c.to, mock.Say("Hi"))
		mustStream(t, server.Model(), request)
		var ofCalls, ofResults []string
		for _, message := range server.LastRequest().Messages {
			for _, call := range message.Calls {
				ofCalls = append(ofCalls, call.ID)
			}
			if message.Role == llm.Tool {
				ofResults = append(ofResults, message.CallID)
			}
		}
		if strings.Join(ofCalls, " ") != c.want || !slices.Equal(ofCalls, ofResults) {
			t.Errorf("%q went to %s as %q with results %q, want %s", c.given, c.to, ofCalls, ofResults, c.want)
		}
	}
}

// The pieces are those of SmolLM2-1.7B-Instruct on llama.cpp, with the model's own chat template.
func TestACallAsSmolLM2WritesIt(t *testing.T) {
	body := events(chatDelta(`{"role":"assistant","content":null}`)) + contentEvents(t, "stop",
		"<", "tool", "_", "call", ">", `{"`, "name", `":`, ` "`, "order", `",`, ` "`, "arguments", `":`, ` {"`, "id", `":`, " ",
		"7", "7", "3", "1", "}}", "</", "tool", "_", "call", ">")
	if got := describe(stream(t, playing(mock.LlamaCpp, strings.NewReader(body)), withTools())); got != `tool_calls :order{"id": 7731}` {
		t.Error(got)
	}
}
