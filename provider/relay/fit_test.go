package relay_test

import (
	"strings"
	"testing"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/relay"
)

var tools = []llm.ToolSpec{{Name: "ping"}, {Name: "find", Parameters: []byte(`{"oneOf":[{"properties":{"filter[id]":{}}}]}`)}}

func TestWhatAnAskCannotCarryGivesNotices(t *testing.T) {
	request := &llm.Request{Tools: tools, ToolChoice: "find", OutputSchema: []byte(`{}`), ExtraBody: []byte(`{"seed":1}`)}
	ask, deltas, response, err := serve(t, request, relay.Batch{End: &relay.End{Calls: []llm.ToolCall{{Name: "find", Arguments: `{"filter_id":1}`}}}})
	if err != nil {
		t.Fatal(err)
	}
	if len(ask.Tools) != 1 || !strings.Contains(ask.System, "must call the tool find") || strings.Contains(string(ask.Tools[0].Parameters), "oneOf") {
		t.Errorf("the ask is %+v", ask)
	}
	if want := `{"filter[id]":1}`; response.Parts[0].Call.Arguments != want || deltas[0].Text != want {
		t.Errorf("got the call %+v and the deltas %+v", response.Parts[0].Call, deltas)
	}
	for _, subject := range []string{"output schema", "extraBody", "toolChoice"} {
		if !strings.Contains(strings.Join(response.Notices, "\n"), subject) {
			t.Errorf("no notice about %s in %q", subject, response.Notices)
		}
	}
}

func TestToolChoiceNoneHolds(t *testing.T) {
	request := &llm.Request{Tools: tools, ToolChoice: llm.ToolChoiceNone}
	ask, _, _, err := serve(t, request, relay.Batch{End: &relay.End{Calls: []llm.ToolCall{{Name: "ping"}}}})
	if len(ask.Tools) > 0 || err == nil || !strings.Contains(err.Error(), "toolChoice is none") {
		t.Errorf("the ask has the tools %v, and the error is %v", ask.Tools, err)
	}
}
