package freshet_test

import (
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

func TestACallWrittenAsTextWaitsForApproval(t *testing.T) {
	f := newFixture(t, mock.Chat,
		mock.Say(`<think>It is owed.</think><tool_call>{"name": "refund", "arguments": {"sum": 50}}`),
		mock.Say("<think>It worked.</think>Refunded."))
	var calls ledger
	refund := calls.tool("refund")
	refund.Approval = true
	f.agent.Tools = []tool.Tool{refund}

	waiting := f.ask("Refund me.", freshet.FinishInterrupt)
	equal(t, len(calls.of("refund")), 0)

	approval := freshet.Approve(waiting.Interrupts[0].ID, nil)
	done := wait(t, f.start(freshet.Input{Resume: []agui.Resume{approval}}), freshet.FinishStop)
	equal(t, string(calls.of("refund")[0].Arguments), `{"sum": 50}`)
	equal(t, done.Output, "Refunded.")
	equal(t, f.mock.LastRequest().Messages[1].Text, "<think>It is owed.</think>")
}

func TestARepeatedCallIDGoesBackAsTheServerGaveIt(t *testing.T) {
	const id = "functions.look:0"
	look := mock.Reply{Calls: []llm.ToolCall{{ID: id, Name: "look", Arguments: "{}"}}}
	f := newFixture(t, mock.Chat, look, mock.Say("One."), look, mock.Say("Two."))
	f.agent.Tools = []tool.Tool{constant("look", "seen")}
	f.ask("Look.", freshet.FinishStop)
	f.ask("Again.", freshet.FinishStop)

	messages := f.mock.LastRequest().Messages
	equal(t, messages[len(messages)-2].Calls[0].ID, id)
	equal(t, messages[len(messages)-1].CallID, id)
}
