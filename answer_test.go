package freshet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

const (
	triageAsJSON   = `{"reply":"So sorry.","urgency":"high","tags":["charge","double"]}`
	triageAsLabels = "Reply: So sorry.\nUrgency: high\nTags: charge, double"
	citySchema     = `{"type":"object","properties":{"city":{"type":"string"},"zip":{"type":"integer","minimum":1000},"sights":{"type":"array","items":{"type":"string"}}},"required":["city"]}`
)

func withSchemas(schemas llm.SchemaSupport, replies ...freshettest.Reply) *freshettest.Model {
	model := freshettest.NewModel(replies...)
	model.Schemas = schemas
	return model
}

func triageOn(t *testing.T, model llm.Model) *freshet.Agent {
	sig, err := signature.Parse(`complaint:string -> reply:string, urgency:class "low, high", tags:string[]`)
	if err != nil {
		t.Fatal(err)
	}
	example := jsontext.Value(`{"complaint":"Late","tags":["delay"],"reply":"Soon."}`)
	return &freshet.Agent{Name: "triage", Model: model, Signature: sig, Examples: []jsontext.Value{example}}
}

func fixtureOf(t *testing.T, agent *freshet.Agent) *fixture {
	f := &fixture{t: t, agent: agent, store: thread.NewMemory(nil)}
	f.rt = f.newRuntime(f.store)
	return f
}

// chunksOf runs a prompt, and returns each chunk as its version and delta.
func (f *fixture) chunksOf(prompt string) (chunks []string, result *freshet.Result) {
	run := f.start(freshet.Input{Prompt: prompt})
	for chunk, err := range run.Fields(f.t.Context()) {
		if err == nil {
			chunks = append(chunks, fmt.Sprint(chunk.Version, " ", chunk.Delta))
		}
	}
	result, _ = run.Wait(f.t.Context())
	return chunks, result
}

func lastText(req llm.Request) string { return req.Messages[len(req.Messages)-1].Text() }

func TestASchemaIsSentWhereItIsEnforced(t *testing.T) {
	for _, c := range []struct {
		schemas              llm.SchemaSupport
		ownTool, callersTool bool
		wantJSON             bool
	}{
		{llm.SchemasNever, false, false, false},
		{llm.SchemasWithoutTools, false, false, true},
		{llm.SchemasWithoutTools, true, false, false},
		{llm.SchemasWithoutTools, false, true, false},
		{llm.SchemasAlways, true, true, true},
	} {
		for _, reply := range []string{triageAsJSON, triageAsLabels} {
			model := withSchemas(c.schemas, freshettest.Say(reply))
			f, in := fixtureOf(t, triageOn(t, model)), freshet.Input{Prompt: "Charged twice"}
			if c.ownTool {
				f.agent.Tools = []tool.Tool{constant("order", "")}
			}
			if c.callersTool {
				in.Tools = []agui.Tool{{Name: "confirm"}}
			}
			equal(t, wait(t, f.start(in), freshet.FinishStop).Output, triageAsJSON)
			req := model.Requests()[0]
			if c.wantJSON {
				equal(t, req.OutputSchema, f.agent.Signature.OutputSchema())
				contains(t, req.System, "one JSON object", `"urgency" (one of: low, high)`)
				equal(t, req.Messages[1].Text(), `{"reply": "Soon.", "tags": ["delay"]}`)
			} else {
				equal(t, req.OutputSchema, nil)
				contains(t, req.System, "Urgency: ...")
				equal(t, req.Messages[1].Text(), "Reply: Soon.\nTags: [\"delay\"]")
			}
		}
	}
}

func TestEachModelIsAskedAndCorrectedInItsOwnForm(t *testing.T) {
	first := withSchemas(llm.SchemasAlways, freshettest.Say(`{"reply":"Hm"}`), freshettest.Reply{Err: errors.New("down")}, freshettest.Say(triageAsJSON))
	second := freshettest.NewModel(freshettest.Say(triageAsLabels))
	f := fixtureOf(t, triageOn(t, first))
	f.agent.Fallback = []llm.Model{second}

	chunks, _ := f.chunksOf("Charged twice")
	fields := []string{"map[reply:So]", "map[reply: sorry.]", "map[urgency:high]", "map[tags:[charge]]", "map[tags:[double]]"}
	equal(t, chunks[0], "0 map[reply:Hm]")
	equal(t, strings.Join(chunks[1:], ","), "1 "+strings.Join(fields, ",1 "))
	contains(t, lastText(first.Requests()[1]), `"urgency" is missing`, "as one JSON object")
	equal(t, second.Requests()[0].OutputSchema, nil)

	// The thread now holds a labelled turn, and JSON gives the same chunks.
	chunks, _ = f.chunksOf("And again")
	equal(t, strings.Join(chunks, ","), "0 "+strings.Join(fields, ",0 "))
}

func TestJSONCutAtTheLengthLimitKeepsItsText(t *testing.T) {
	cut := freshettest.Reply{Text: `{"reply": "So sor\u00`, Finish: llm.FinishLength}
	for _, agent := range []*freshet.Agent{
		triageOn(t, withSchemas(llm.SchemasAlways, cut)),
		{Name: "any", Model: freshettest.NewModel(cut), OutputSchema: jsontext.Value(`{"type":"object"}`)},
	} {
		equal(t, fixtureOf(t, agent).ask("Hi", freshet.FinishLength).Output, `{"reply":"So sor"}`)
	}
}

func TestOutputSchema(t *testing.T) {
	for _, schemas := range []llm.SchemaSupport{llm.SchemasNever, llm.SchemasAlways} {
		answer := freshettest.Say(`{"city": "New York", "zip": null, "sights": ["a", "b"]}`)
		model := withSchemas(schemas, freshettest.Say(`{"zip": 5}`), answer, answer)
		f := fixtureOf(t, &freshet.Agent{Name: "guide", Model: model, OutputSchema: jsontext.Value(citySchema)})
		const want = `{"city":"New York","sights":["a","b"]}`

		chunks, result := f.chunksOf(`{"a prompt": "in JSON"}`)
		equal(t, chunks, []string{"0 map[zip:5]", "1 map[city:New ]", "1 map[city:York]", "1 map[sights:[a]]", "1 map[sights:[b]]"})
		equal(t, string(result.OutputFields), want)
		equal(t, result.InputFields, nil)
		requests := model.Requests()
		contains(t, requests[0].System, citySchema)
		equal(t, requests[0].OutputSchema != nil, schemas == llm.SchemasAlways)
		contains(t, lastText(requests[1]), "city: is required", "zip: must be at least 1000")

		events := collect(t, f.start(freshet.Input{Prompt: "Again"}))
		equal(t, string(only(events, agui.RunFinished)[0].Result), want)
		f.judge(events)
	}
}

func TestOutputSchemaReplacesASubagentsOutputs(t *testing.T) {
	model := freshettest.NewModel(freshettest.Say(`{"city": "Oslo"}`))
	sub := triageOn(t, model)
	sub.OutputSchema, sub.Examples = jsontext.Value(citySchema), []jsontext.Value{[]byte(`{"complaint":"Rain","city":"Bergen"}`)}
	parent := freshettest.NewModel(freshettest.Call("triage", `{"complaint":"Snow"}`), freshettest.Say("Done."))
	fixtureOf(t, &freshet.Agent{Name: "lead", Model: parent, Agents: []*freshet.Agent{sub}}).ask("Go", freshet.FinishStop)

	req := model.Requests()[0]
	contains(t, req.System, "- Complaint (text)", citySchema)
	lacks(t, strings.ToLower(req.System), "urgency")
	equal(t, []string{req.Messages[1].Text(), lastText(req)}, []string{`{"city": "Bergen"}`, "Complaint: Snow"})
	equal(t, lastText(parent.Requests()[1]), `{"city":"Oslo"}`)
}

func TestToolChoiceAppliesOnlyToTheStepThatAnswersAUser(t *testing.T) {
	inBubble(t, "through a retry, an approval and a caller's result", func(t *testing.T) {
		model := freshettest.NewModel(
			freshettest.Reply{Err: &llm.Error{Message: "busy", Retryable: true}}, freshettest.Call("pay", "{}"),
			freshettest.Call("confirm", "{}"), freshettest.Say("Paid."), freshettest.Say("Again."),
		)
		pay := constant("pay", "ok")
		pay.Approval = true
		body := jsontext.Value(`{"top_k":3}`)
		f := fixtureOf(t, &freshet.Agent{Name: "shop", Model: model, Tools: []tool.Tool{pay, {Name: "confirm"}}, ToolChoice: "pay", ExtraBody: body})

		interrupt := f.ask("Pay", freshet.FinishInterrupt).Interrupts[0]
		pending := wait(t, f.start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}), freshet.FinishToolCalls).PendingToolCalls[0]
		wait(t, f.start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending.ID, Content: "yes"}}}), freshet.FinishStop)
		f.ask("More", freshet.FinishStop)

		var choices []llm.ToolChoice
		for _, req := range model.Requests() {
			choices = append(choices, req.ToolChoice)
			equal(t, req.ExtraBody, body)
		}
		equal(t, choices, []llm.ToolChoice{"pay", "pay", "", "", "pay"})
	})
}

func TestARequiredCallNeedsSomeTool(t *testing.T) {
	model := freshettest.NewModel(freshettest.Call("confirm", "{}"))
	f := fixtureOf(t, &freshet.Agent{Name: "shop", Model: model, ToolChoice: llm.ToolChoiceRequired})
	contains(t, f.ask("Go", freshet.FinishError).Error, "toolChoice is required, but neither the agent nor its caller has a tool")
	wait(t, f.start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}}}), freshet.FinishToolCalls)
	equal(t, model.Requests()[0].ToolChoice, llm.ToolChoiceRequired)
}

func TestTypedOutputAndToolChoiceReachEveryWire(t *testing.T) {
	for _, target := range mock.Wires {
		t.Run(target.String(), func(t *testing.T) {
			f := newFixture(t, target, mock.Say(triageAsJSON), mock.Say(`{"city":"Oslo","zip":null,"sights":null}`))
			f.agent.Signature = triageOn(t, nil).Signature
			equal(t, f.ask("Charged twice", freshet.FinishStop).Output, triageAsJSON)
			contains(t, string(f.mock.LastRequest().OutputSchema), `"enum":["low","high"]`)

			f.agent.Signature, f.agent.OutputSchema = nil, jsontext.Value(citySchema)
			equal(t, f.ask("Where?", freshet.FinishStop).Output, `{"city":"Oslo"}`)
			contains(t, string(f.mock.LastRequest().OutputSchema), `"sights"`)

			f.agent.Tools, f.agent.ToolChoice = []tool.Tool{constant("order", "")}, llm.ToolChoiceNone
			f.mock.Add(mock.Say(`{"city":"Rome","zip":1000,"sights":[]}`))
			equal(t, f.ask("And?", freshet.FinishStop).Output, `{"city":"Rome","zip":1000,"sights":[]}`)
			if last := f.mock.LastRequest(); last.ToolChoice != llm.ToolChoiceNone && len(last.Tools) > 0 {
				t.Errorf("the model may call %v", last.Tools)
			}
		})
	}
}
