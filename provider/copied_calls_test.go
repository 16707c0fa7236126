package provider_test

import (
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func TestACallThatTheModelMendedIsStillCopied(t *testing.T) {
	for text, want := range map[string]string{
		`<tool_call>{'name': 'order', 'arguments': {'id': 7731}}</tool_call>`:      "stop",
		`<tool_call>{"name": "order", "arguments": {"id": 7731}</tool_call>`:       "stop",
		`<tool_call>{"name": "order", "arguments": {"id": 7731,}}`:                 "stop",
		`&lt;tool_call&gt;{name: order, arguments: {id: 7731}}`:                    "stop",
		"> <tool_call>\n> {\"name\": \"order\",\n> \"arguments\": {\"id\": 7731}}": "stop",

		`Write <tool_call>{"name": NAME, "arguments": {…}}</tool_call> to look up my order.`: "tool_calls",
		`Use <tool_call> tags to look up order {7731}.`:                                      "tool_calls",
		`Not <tool_call>{"name": "order", "arguments": {"id": 1}}</tool_call>, but 7731.`:    "tool_calls",
	} {
		model := playing(mock.Chat, strings.NewReader(contentEvents(t, "stop", orderCall)))
		if response := mustStream(t, model, withTools(llm.Text(llm.User, text))); string(response.Finish) != want {
			t.Errorf("after %q, got %s, want %s", text, describe(response, nil), want)
		}
	}
}

func TestACallIsCopiedUnderEitherNameOfAMember(t *testing.T) {
	call := func(member string) string { return `<tool_call>{"name": "order", "arguments": {"` + member + `": 7}}` }
	for _, names := range [][2]string{{"filter[id]", "filter_id"}, {"filter_id", "filter[id]"}} {
		request := withTools(llm.Text(llm.User, call(names[0])))
		request.Tools[0].Parameters = []byte(`{"type": "object", "properties": {"filter[id]": {"type": "integer"}}}`)
		contentCase{content: call(names[1]), notice: "may be copied"}.check(t, mock.Chat, request)
	}
}

func TestHowAnOpenModelEndsItsReply(t *testing.T) {
	contentCase{content: orderCall + "</tool_call><|im_end|>", want: `tool_calls :order{"id": 7731}`}.check(t, mock.Chat, withTools())
	contentCase{content: "<think>Six sevens.</think>\n", want: "stop <Six sevens.>", notice: "no answer"}.check(t, mock.Chat, hello())

	body := events(chatDelta(`{"content":"<think>Look.</think>"}`)) + chatCalls(`{"id":"a","function":{"name":"now","arguments":"{}"}}`)
	if response := mustStream(t, playing(mock.Chat, strings.NewReader(body)), withTools()); len(response.Notices) > 0 {
		t.Errorf("thinking and then a call gave the notices %q", response.Notices)
	}
}
