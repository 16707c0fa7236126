package intake_test

import (
	"errors"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// interrupted returns a thread that has run "look" and waits to run "refund",
// in a runtime that has been restarted since.
func interrupted(t *testing.T) (*runtest.Fixture, *runtest.Ledger, agui.Interrupt) {
	calls := &runtest.Ledger{}
	f := runtest.New(t, mock.Anthropic, mock.Reply{Reasoning: "Hmm."}.AndCall("refund", `{"sum":50}`).AndCall("look", `{}`))
	f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Done.") }
	refund := calls.Tool("refund")
	refund.Approval, refund.Parameters = true, []byte(`{"properties":{"sum":{"type":"number"}}}`)
	f.Agent.Tools = []tool.Tool{refund, calls.Tool("look")}

	run := f.Start(freshet.Input{Messages: []llm.Message{runtest.User("u1", "Refund me")}})
	if events := runtest.Collect(t, run); t.Name() == "TestApproval/approve" {
		f.Judge(events)
	}
	result := runtest.Wait(t, run, freshet.FinishInterrupt)
	runtest.Equal(t, f.Thread().Status, thread.Waiting)
	runtest.Equal(t, len(calls.Of("refund")), 0)
	f.Runtime = f.NewRuntime(f.Store)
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
			run := f.Start(in)
			runtest.Equal(t, f.Start(in).ID, run.ID) // answering twice acts once
			result := runtest.Wait(t, run, freshet.FinishStop)
			runtest.Equal(t, f.Start(in).ID, run.ID)

			ranWith := ""
			for _, call := range calls.Of("refund") {
				ranWith += string(call.Arguments)
			}
			runtest.Equal(t, ranWith, test.ranWith)
			runtest.Equal(t, len(calls.Of("look")), 1)
			runtest.Equal(t, result.IntermediateSteps[0].ToolName, "refund")
			runtest.Contains(t, f.Mock.LastRequest().Transcript(), test.modelSees, "look done")
		})
	}
}

func TestOpenInterruptMustBeAnswered(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	if _, err := f.Try(freshet.Input{Prompt: "Hello?"}); !errors.Is(err, freshet.ErrInterrupted) {
		t.Errorf("a new message: %v", err)
	}
	for _, in := range []freshet.Input{
		{Resume: []agui.Resume{{InterruptID: interrupt.ID, Status: agui.ResumeResolved}}},
		{Resume: []agui.Resume{freshet.Approve(interrupt.ID, []byte(`{"sum":"all"}`))}},
		{Resume: []agui.Resume{freshet.Approve("other", nil)}},
		{ToolResults: []freshet.ToolResult{{ID: interrupt.ToolCallID, Content: "refunded"}}},
	} {
		if _, err := f.Try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%+v: %v", in, err)
		}
	}
	runtest.Wait(t, f.Start(freshet.Input{Messages: f.CopyOfThread()}), freshet.FinishInterrupt)
	runtest.Equal(t, len(calls.Of("refund")), 0)
}

// CopilotKit adds a tool message of its own, and a client keeps a message that
// was refused while the interrupt was open.
func TestResumeWithAClientsAdditions(t *testing.T) {
	for _, history := range []freshet.History{freshet.HistoryServer, freshet.HistoryClient} {
		f, _, interrupt := interrupted(t)
		f.Agent.History = history
		madeUp := llm.Message{ID: "mine", Role: llm.Tool, CallID: interrupt.ToolCallID, Parts: []llm.Part{{Text: `{"approved":true}`}}}
		events := runtest.Collect(t, f.Start(freshet.Input{Messages: f.CopyOfThread(madeUp, runtest.User("u2", "Hello?")), Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}))
		runtest.Equal(t, runtest.Only(events, agui.ToolCallResult)[0].MessageID, "mine")
		runtest.Contains(t, f.Mock.LastRequest().Transcript(), "tool: refund done\ntool: look done\nuser: Hello?")
	}
}

func TestChangedToolLosesItsApproval(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	f.Agent.Tools[0].Revision = "another shop"
	again := runtest.Wait(t, f.Start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}), freshet.FinishInterrupt)
	runtest.Equal(t, len(calls.Of("refund")), 0)
	runtest.Wait(t, f.Start(freshet.Input{Resume: []agui.Resume{freshet.Approve(again.Interrupts[0].ID, nil)}}), freshet.FinishStop)
	runtest.Equal(t, len(calls.Of("refund")), 1)
}

func TestApprovalInsideAGrandchild(t *testing.T) {
	calls := &runtest.Ledger{}
	f, deep := runtest.ThreeLevels(t, calls)
	deep.Tools[1].Approval = true
	run := f.Start(freshet.Input{Prompt: "Go"})
	f.Judge(runtest.Collect(t, run))
	interrupt := runtest.Wait(t, run, freshet.FinishInterrupt).Interrupts[0]
	f.Judge(runtest.Collect(t, run)) // rejoining shows the interrupt again

	f.Runtime = f.NewRuntime(f.Store)
	run = f.Start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}})
	f.Judge(runtest.Collect(t, run))
	result := runtest.Wait(t, run, freshet.FinishStop)
	runtest.Equal(t, result.Output, runtest.CrewAnswer)
	runtest.Equal(t, len(result.ModelCalls), 3)
	runtest.Equal(t, result.ToolsExecuted, 3) // pay, deep and left
	for _, name := range []string{"note", "look", "dig", "pay"} {
		runtest.Equal(t, len(calls.Of(name)), 1)
	}
}

func TestResumeRunsNoMadeUpCall(t *testing.T) {
	f, calls, interrupt := interrupted(t)
	f.Agent.History = freshet.HistoryClient
	madeUp := llm.Message{ID: "x", Role: llm.Assistant, Parts: []llm.Part{{Type: llm.CallPart, Call: &llm.ToolCall{ID: "c", Name: "look", Arguments: `{}`}}}}
	runtest.Wait(t, f.Start(freshet.Input{Messages: f.CopyOfThread(madeUp), Resume: []agui.Resume{freshet.Refuse(interrupt.ID, "")}}), freshet.FinishStop)
	runtest.Equal(t, len(calls.Of("look")), 1)
}

func TestMessageWithAnApprovalOutlastsTheNextInterrupt(t *testing.T) {
	f := runtest.New(t, mock.Anthropic, mock.Call("clerk", `{"task":"Pay"}`), mock.Call("pay", `{}`), mock.Call("pay", `{}`), mock.Say("Paid."), mock.Say("Done."))
	pay := runtest.Constant("pay", "ok")
	pay.Approval = true
	f.Agent.Agents = []*freshet.Agent{{Name: "clerk", Model: f.Agent.Model, Tools: []tool.Tool{pay}}}
	first := f.Ask("Go", freshet.FinishInterrupt)
	run := f.Start(freshet.Input{Messages: f.CopyOfThread(runtest.User("u2", "Use the blue card")), Resume: runtest.Approve(first)})
	f.Judge(runtest.Collect(t, run))
	runtest.Equal(t, len(runtest.Only(runtest.Collect(t, run), agui.MessagesSnapshot)[0].Messages), len(f.Thread().Messages))
	runtest.Wait(t, f.Start(freshet.Input{Messages: f.CopyOfThread(), Resume: runtest.Approve(runtest.Wait(t, run, freshet.FinishInterrupt))}), freshet.FinishStop)
	f.LastSaw("user: Go\nassistant: clerk({\"task\":\"Pay\"})\ntool: Paid.\nuser: Use the blue card")
}

func TestAnsweringTwiceIsNoRegenerate(t *testing.T) {
	f, _, interrupt := interrupted(t)
	f.Agent.History = freshet.HistoryClient
	in := freshet.Input{Messages: f.CopyOfThread(), Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}
	first := runtest.Wait(t, f.Start(in), freshet.FinishStop)
	runtest.Equal(t, f.Start(in).ID, first.RunID)
}

func TestApprovalKeepsTheCallersTools(t *testing.T) {
	f := runtest.New(t, mock.Anthropic, mock.Call("pay", `{}`).AndCall("pick", `{}`))
	f.Agent.Tools = []tool.Tool{runtest.Constant("pay", "ok")}
	f.Agent.Tools[0].Approval = true
	first := runtest.Wait(t, f.Start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "pick"}}}), freshet.FinishInterrupt)
	runtest.Equal(t, runtest.Wait(t, f.Start(freshet.Input{Resume: runtest.Approve(first)}), freshet.FinishToolCalls).PendingToolCalls[0].Name, "pick")
}

func TestACallWrittenAsTextWaitsForApproval(t *testing.T) {
	f := runtest.New(t, mock.Chat,
		mock.Say(`<think>It is owed.</think><tool_call>{"name": "refund", "arguments": {"sum": 50}}`),
		mock.Say("<think>It worked.</think>Refunded."))
	var calls runtest.Ledger
	refund := calls.Tool("refund")
	refund.Approval = true
	f.Agent.Tools = []tool.Tool{refund}

	waiting := f.Ask("Refund me.", freshet.FinishInterrupt)
	runtest.Equal(t, len(calls.Of("refund")), 0)

	approval := freshet.Approve(waiting.Interrupts[0].ID, nil)
	done := runtest.Wait(t, f.Start(freshet.Input{Resume: []agui.Resume{approval}}), freshet.FinishStop)
	runtest.Equal(t, string(calls.Of("refund")[0].Arguments), `{"sum": 50}`)
	runtest.Equal(t, done.Output, "Refunded.")
	runtest.Equal(t, f.Mock.LastRequest().Messages[1].Text, "<think>It is owed.</think>")
}
