package freshet_test

import (
	"errors"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// interrupted returns a thread that has run "look" and waits to run "refund",
// in a runtime that has been restarted since.
func interrupted(t *testing.T) (*fixture, *ledger, agui.Interrupt) {
	calls := &ledger{}
	f := newFixture(t, mock.Anthropic, mock.Reply{Reasoning: "Hmm."}.AndCall("refund", `{"sum":50}`).AndCall("look", `{}`))
	f.mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Done.") }
	refund := calls.tool("refund")
	refund.Approval, refund.Parameters = true, []byte(`{"properties":{"sum":{"type":"number"}}}`)
	f.agent.Tools = []tool.Tool{refund, calls.tool("look")}

	run := f.start(freshet.Input{Messages: []llm.Message{user("u1", "Refund me")}})
	if events := collect(t, run); t.Name() == "TestApproval/approve" {
		f.judge(events)
	}
	result := wait(t, run, freshet.FinishInterrupt)
	equal(t, f.thread().Status, thread.Waiting)
	equal(t, len(calls.of("refund")), 0)
	f.rt = f.newRuntime(f.store)
	return f, calls, result.Interrupts[0]
}

func TestApproval(t *testing.T) {
	for name, test := range map[string]struct {
		answer    func(id string) agui.Resume
		ranWith   string
		modelSees string
	}{
		"approve": {func(id string) agui.Resume { return freshet.Approve(id, nil) }, `{"sum":50}`, "refund done"},
		"edit":    {func(id string) agui.Resume { return freshet.Approve(id, []byte(`{"sum":5}`)) }, `{"sum":5}`, `changed the arguments to {"sum":5}`},
		"refuse":  {func(id string) agui.Resume { return freshet.Refuse(id, "Too much.") }, "", "not run. Too much."},
		"cancel":  {func(id string) agui.Resume { return agui.Resume{InterruptID: id, Status: agui.ResumeCancelled} }, "", "did not approve"},
	} {
		t.Run(name, func(t *testing.T) {
			f, calls, interrupt := interrupted(t)
			in := freshet.Input{Resume: []agui.Resume{test.answer(interrupt.ID)}}
			run := f.start(in)
			equal(t, f.start(in).ID, run.ID) // answering twice acts once
			result := wait(t, run, freshet.FinishStop)
			equal(t, f.start(in).ID, run.ID)

			ranWith := ""
			for _, call := range calls.of("refund") {
				ranWith += string(call.Arguments)
			}
			equal(t, ranWith, test.ranWith)
			equal(t, len(calls.of("look")), 1)
			equal(t, result.IntermediateSteps[0].ToolName, "refund")
			contains(t, f.mock.LastRequest().Transcript(), test.modelSees, "look done")
		})
	}
}

func TestOpenInterruptMustBeAnswered(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	if _, err := f.try(freshet.Input{Prompt: "Hello?"}); !errors.Is(err, freshet.ErrInterrupted) {
		t.Errorf("a new message: %v", err)
	}
	for _, in := range []freshet.Input{
		{Resume: []agui.Resume{{InterruptID: interrupt.ID, Status: agui.ResumeResolved}}},
		{Resume: []agui.Resume{freshet.Approve(interrupt.ID, []byte(`{"sum":"all"}`))}},
		{Resume: []agui.Resume{freshet.Approve("other", nil)}},
		{ToolResults: []freshet.ToolResult{{ID: interrupt.ToolCallID, Content: "refunded"}}},
	} {
		if _, err := f.try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%+v: %v", in, err)
		}
	}
	wait(t, f.start(freshet.Input{Messages: f.copyOfThread()}), freshet.FinishInterrupt)
	equal(t, len(calls.of("refund")), 0)
}

// CopilotKit adds a tool message of its own, and a client keeps a message that
// was refused while the interrupt was open.
func TestResumeWithAClientsAdditions(t *testing.T) {
	for _, history := range []freshet.History{freshet.HistoryServer, freshet.HistoryClient} {
		f, _, interrupt := interrupted(t)
		f.agent.History = history
		madeUp := llm.Message{ID: "mine", Role: llm.Tool, CallID: interrupt.ToolCallID, Parts: []llm.Part{{Text: `{"approved":true}`}}}
		events := collect(t, f.start(freshet.Input{Messages: f.copyOfThread(madeUp, user("u2", "Hello?")), Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}))
		equal(t, only(events, agui.ToolCallResult)[0].MessageID, "mine")
		contains(t, f.mock.LastRequest().Transcript(), "tool: refund done\ntool: look done\nuser: Hello?")
	}
}

func TestChangedToolLosesItsApproval(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	f.agent.Tools[0].Revision = "another shop"
	again := wait(t, f.start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}), freshet.FinishInterrupt)
	equal(t, len(calls.of("refund")), 0)
	wait(t, f.start(freshet.Input{Resume: []agui.Resume{freshet.Approve(again.Interrupts[0].ID, nil)}}), freshet.FinishStop)
	equal(t, len(calls.of("refund")), 1)
}

func TestApprovalInsideAGrandchild(t *testing.T) {
	calls := &ledger{}
	f, deep := threeLevels(t, calls)
	deep.Tools[1].Approval = true
	run := f.start(freshet.Input{Prompt: "Go"})
	f.judge(collect(t, run))
	interrupt := wait(t, run, freshet.FinishInterrupt).Interrupts[0]
	f.judge(collect(t, run)) // rejoining shows the interrupt again

	f.rt = f.newRuntime(f.store)
	run = f.start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}})
	f.judge(collect(t, run))
	result := wait(t, run, freshet.FinishStop)
	equal(t, result.Output, crewAnswer)
	equal(t, len(result.ModelCalls), 3)
	equal(t, result.ToolsExecuted, 3) // pay, deep and left
	for _, name := range []string{"note", "look", "dig", "pay"} {
		equal(t, len(calls.of(name)), 1)
	}
}

func approve(result *freshet.Result) []agui.Resume {
	return []agui.Resume{freshet.Approve(result.Interrupts[0].ID, nil)}
}

func TestResumeRunsNoMadeUpCall(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	f.agent.History = freshet.HistoryClient
	madeUp := llm.Message{ID: "x", Role: llm.Assistant, Parts: []llm.Part{{Type: llm.CallPart, Call: &llm.ToolCall{ID: "c", Name: "look", Arguments: `{}`}}}}
	wait(t, f.start(freshet.Input{Messages: f.copyOfThread(madeUp), Resume: []agui.Resume{freshet.Refuse(interrupt.ID, "")}}), freshet.FinishStop)
	equal(t, len(calls.of("look")), 1)
}

func TestMessageWithAnApprovalOutlastsTheNextInterrupt(t *testing.T) {
	f := newFixture(t, mock.Anthropic, mock.Call("clerk", `{"task":"Pay"}`), mock.Call("pay", `{}`), mock.Call("pay", `{}`), mock.Say("Paid."), mock.Say("Done."))
	pay := constant("pay", "ok")
	pay.Approval = true
	f.agent.Agents = []*freshet.Agent{{Name: "clerk", Model: f.agent.Model, Tools: []tool.Tool{pay}}}
	first := f.ask("Go", freshet.FinishInterrupt)
	run := f.start(freshet.Input{Messages: f.copyOfThread(user("u2", "Use the blue card")), Resume: approve(first)})
	f.judge(collect(t, run))
	equal(t, len(only(collect(t, run), agui.MessagesSnapshot)[0].Messages), len(f.thread().Messages))
	wait(t, f.start(freshet.Input{Messages: f.copyOfThread(), Resume: approve(wait(t, run, freshet.FinishInterrupt))}), freshet.FinishStop)
	f.lastSaw("user: Go\nassistant: clerk({\"task\":\"Pay\"})\ntool: Paid.\nuser: Use the blue card")
}

func TestAnsweringTwiceIsNoRegenerate(t *testing.T) {
	f, _, interrupt := interrupted(t)
	f.agent.History = freshet.HistoryClient
	in := freshet.Input{Messages: f.copyOfThread(), Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}
	first := wait(t, f.start(in), freshet.FinishStop)
	equal(t, f.start(in).ID, first.RunID)
}

func TestApprovalKeepsTheCallersTools(t *testing.T) {
	f := newFixture(t, mock.Anthropic, mock.Call("pay", `{}`).AndCall("pick", `{}`))
	f.agent.Tools = []tool.Tool{constant("pay", "ok")}
	f.agent.Tools[0].Approval = true
	first := wait(t, f.start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "pick"}}}), freshet.FinishInterrupt)
	equal(t, wait(t, f.start(freshet.Input{Resume: approve(first)}), freshet.FinishToolCalls).PendingToolCalls[0].Name, "pick")
}
