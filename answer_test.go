package freshet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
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

func fixtureOf(t *testing.T, agent *freshet.Agent) *runtest.Fixture {
	f := &runtest.Fixture{T: t, Agent: agent, Store: thread.NewMemory(nil)}
	f.Runtime = f.NewRuntime(f.Store)
	return f
}

// chunksOf runs a prompt, and returns each chunk as its version and delta.
func chunksOf(f *runtest.Fixture, prompt string) (chunks []string, result *freshet.Result) {
	run := f.Start(freshet.Input{Prompt: prompt})
	for chunk, err := range run.Fields(f.T.Context()) {
		if err == nil {
			chunks = append(chunks, fmt.Sprint(chunk.Version, " ", chunk.Delta))
		}
	}
	result, _ = run.Wait(f.T.Context())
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
				f.Agent.Tools = []tool.Tool{runtest.Constant("order", "")}
			}
			if c.callersTool {
				in.Tools = []agui.Tool{{Name: "confirm"}}
			}
			runtest.Equal(t, runtest.Wait(t, f.Start(in), freshet.FinishStop).Output, triageAsJSON)
			req := model.Requests()[0]
			if c.wantJSON {
				runtest.Equal(t, req.OutputSchema, f.Agent.Signature.OutputSchema())
				runtest.Contains(t, req.System, "one JSON object", `"urgency" (one of: low, high)`)
				runtest.Equal(t, req.Messages[1].Text(), `{"reply": "Soon.", "tags": ["delay"]}`)
			} else {
				runtest.Equal(t, req.OutputSchema, nil)
				runtest.Contains(t, req.System, "Urgency: ...")
				runtest.Equal(t, req.Messages[1].Text(), "Reply: Soon.\nTags: [\"delay\"]")
			}
		}
	}
}

func TestEachModelIsAskedAndCorrectedInItsOwnForm(t *testing.T) {
	first := withSchemas(llm.SchemasAlways, freshettest.Say(`{"reply":"Hm"}`), freshettest.Reply{Err: errors.New("down")}, freshettest.Say(triageAsJSON))
	second := freshettest.NewModel(freshettest.Say(triageAsLabels))
	f := fixtureOf(t, triageOn(t, first))
	f.Agent.Fallback = []llm.Model{second}

	chunks, _ := chunksOf(f, "Charged twice")
	fields := []string{"map[reply:So]", "map[reply: sorry.]", "map[urgency:high]", "map[tags:[charge]]", "map[tags:[double]]"}
	runtest.Equal(t, chunks[0], "0 map[reply:Hm]")
	runtest.Equal(t, strings.Join(chunks[1:], ","), "1 "+strings.Join(fields, ",1 "))
	runtest.Contains(t, lastText(first.Requests()[1]), `"urgency" is missing`, "as one JSON object")
	runtest.Equal(t, second.Requests()[0].OutputSchema, nil)

	// The thread now holds a labelled turn, and JSON gives the same chunks.
	chunks, _ = chunksOf(f, "And again")
	runtest.Equal(t, strings.Join(chunks, ","), "0 "+strings.Join(fields, ",0 "))
}

func TestJSONCutAtTheLengthLimitKeepsItsText(t *testing.T) {
	cut := freshettest.Reply{Text: `{"reply": "So sor\u00`, Finish: llm.FinishLength}
	for _, agent := range []*freshet.Agent{
		triageOn(t, withSchemas(llm.SchemasAlways, cut)),
		{Name: "any", Model: freshettest.NewModel(cut), OutputSchema: jsontext.Value(`{"type":"object"}`)},
	} {
		runtest.Equal(t, fixtureOf(t, agent).Ask("Hi", freshet.FinishLength).Output, `{"reply":"So sor"}`)
	}
}

func TestOutputSchema(t *testing.T) {
	for _, schemas := range []llm.SchemaSupport{llm.SchemasNever, llm.SchemasAlways} {
		answer := freshettest.Say(`{"city": "New York", "zip": null, "sights": ["a", "b"]}`)
		model := withSchemas(schemas, freshettest.Say(`{"zip": 5}`), answer, answer)
		f := fixtureOf(t, &freshet.Agent{Name: "guide", Model: model, OutputSchema: jsontext.Value(citySchema)})
		const want = `{"city":"New York","sights":["a","b"]}`

		chunks, result := chunksOf(f, `{"a prompt": "in JSON"}`)
		runtest.Equal(t, chunks, []string{"0 map[zip:5]", "1 map[city:New ]", "1 map[city:York]", "1 map[sights:[a]]", "1 map[sights:[b]]"})
		runtest.Equal(t, string(result.OutputFields), want)
		runtest.Equal(t, result.InputFields, nil)
		requests := model.Requests()
		runtest.Contains(t, requests[0].System, citySchema)
		runtest.Equal(t, requests[0].OutputSchema != nil, schemas == llm.SchemasAlways)
		runtest.Contains(t, lastText(requests[1]), "city: is required", "zip: must be at least 1000")

		events := runtest.Collect(t, f.Start(freshet.Input{Prompt: "Again"}))
		runtest.Equal(t, string(runtest.Only(events, agui.RunFinished)[0].Result), want)
		f.Judge(events)
	}
}

func TestOutputSchemaReplacesASubagentsOutputs(t *testing.T) {
	model := freshettest.NewModel(freshettest.Say(`{"city": "Oslo"}`))
	sub := triageOn(t, model)
	sub.OutputSchema, sub.Examples = jsontext.Value(citySchema), []jsontext.Value{[]byte(`{"complaint":"Rain","city":"Bergen"}`)}
	parent := freshettest.NewModel(freshettest.Call("triage", `{"complaint":"Snow"}`), freshettest.Say("Done."))
	fixtureOf(t, &freshet.Agent{Name: "lead", Model: parent, Agents: []*freshet.Agent{sub}}).Ask("Go", freshet.FinishStop)

	req := model.Requests()[0]
	runtest.Contains(t, req.System, "- Complaint (text)", citySchema)
	runtest.Lacks(t, strings.ToLower(req.System), "urgency")
	runtest.Equal(t, []string{req.Messages[1].Text(), lastText(req)}, []string{`{"city": "Bergen"}`, "Complaint: Snow"})
	runtest.Equal(t, lastText(parent.Requests()[1]), `{"city":"Oslo"}`)
}

func TestToolChoiceAppliesOnlyToTheStepThatAnswersAUser(t *testing.T) {
	runtest.InBubble(t, "through a retry, an approval and a caller's result", func(t *testing.T) {
		model := freshettest.NewModel(
			freshettest.Reply{Err: &llm.Error{Message: "busy", Retryable: true}}, freshettest.Call("pay", "{}"),
			freshettest.Call("confirm", "{}"), freshettest.Say("Paid."), freshettest.Say("Again."),
		)
		pay := runtest.Constant("pay", "ok")
		pay.Approval = true
		body := jsontext.Value(`{"top_k":3}`)
		f := fixtureOf(t, &freshet.Agent{Name: "shop", Model: model, Tools: []tool.Tool{pay, {Name: "confirm"}}, ToolChoice: "pay", ExtraBody: body})

		interrupt := f.Ask("Pay", freshet.FinishInterrupt).Interrupts[0]
		pending := runtest.Wait(t, f.Start(freshet.Input{Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}), freshet.FinishToolCalls).PendingToolCalls[0]
		runtest.Wait(t, f.Start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending.ID, Content: "yes"}}}), freshet.FinishStop)
		f.Ask("More", freshet.FinishStop)

		var choices []llm.ToolChoice
		for _, req := range model.Requests() {
			choices = append(choices, req.ToolChoice)
			runtest.Equal(t, req.ExtraBody, body)
		}
		runtest.Equal(t, choices, []llm.ToolChoice{"pay", "pay", "", "", "pay"})
	})
}

func TestARequiredCallNeedsSomeTool(t *testing.T) {
	model := freshettest.NewModel(freshettest.Call("confirm", "{}"))
	f := fixtureOf(t, &freshet.Agent{Name: "shop", Model: model, ToolChoice: llm.ToolChoiceRequired})
	runtest.Contains(t, f.Ask("Go", freshet.FinishError).Error, "toolChoice is required, but neither the agent nor its caller has a tool")
	runtest.Wait(t, f.Start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}}}), freshet.FinishToolCalls)
	runtest.Equal(t, model.Requests()[0].ToolChoice, llm.ToolChoiceRequired)
}

func TestTypedOutputAndToolChoiceReachEveryWire(t *testing.T) {
	for _, target := range mock.Wires {
		t.Run(target.String(), func(t *testing.T) {
			f := runtest.New(t, target, mock.Say(triageAsJSON), mock.Say(`{"city":"Oslo","zip":null,"sights":null}`))
			f.Agent.Signature = triageOn(t, nil).Signature
			runtest.Equal(t, f.Ask("Charged twice", freshet.FinishStop).Output, triageAsJSON)
			runtest.Contains(t, string(f.Mock.LastRequest().OutputSchema), `"enum":["low","high"]`)

			f.Agent.Signature, f.Agent.OutputSchema = nil, jsontext.Value(citySchema)
			runtest.Equal(t, f.Ask("Where?", freshet.FinishStop).Output, `{"city":"Oslo"}`)
			runtest.Contains(t, string(f.Mock.LastRequest().OutputSchema), `"sights"`)

			f.Agent.Tools, f.Agent.ToolChoice = []tool.Tool{runtest.Constant("order", "")}, llm.ToolChoiceNone
			f.Mock.Add(mock.Say(`{"city":"Rome","zip":1000,"sights":[]}`))
			runtest.Equal(t, f.Ask("And?", freshet.FinishStop).Output, `{"city":"Rome","zip":1000,"sights":[]}`)
			if last := f.Mock.LastRequest(); last.ToolChoice != llm.ToolChoiceNone && len(last.Tools) > 0 {
				t.Errorf("the model may call %v", last.Tools)
			}
		})
	}
}

func typedFixture(t *testing.T, text string, replies ...mock.Reply) *runtest.Fixture {
	f := runtest.New(t, mock.Anthropic, replies...)
	var err error
	f.Agent.Signature, err = signature.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// merged returns the fields of each version, as AxCrew's users put them together.
func merged(t *testing.T, run *freshet.Run) (versions []map[string]any) {
	for chunk, err := range run.Fields(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		for len(versions) <= chunk.Version {
			versions = append(versions, map[string]any{})
		}
		fields := versions[chunk.Version]
		for name, value := range chunk.Delta {
			switch old := fields[name].(type) {
			case string:
				value = old + value.(string)
			case []any:
				value = slices.Concat(old, value.([]any))
			}
			fields[name] = value
		}
	}
	return versions
}

func TestTypedFields(t *testing.T) {
	const triage = `complaint:string -> thoughts!:string, reply:string, score:number, tags:string[]`
	script := []mock.Reply{
		mock.Say("Let me ask.").AndCall("weather", `{"City":"Oslo"}`),
		mock.Say("Thoughts: secret\nReply: first try\nScore: abc\nTags: [\"x\"]"),
		mock.Say("Thoughts: secret\n**Reply:** second try\nScore: 3\nTags:\n- late\n- wet"),
	}
	f := typedFixture(t, triage, slices.Concat(script, script)...)
	f.Agent.Tools, f.Agent.Examples = []tool.Tool{runtest.Weather}, []jsontext.Value{[]byte(`{"complaint":"Too dry","reply":"Sorry","score":1}`)}

	run := f.Start(freshet.Input{Prompt: "It is late"})
	versions := merged(t, run)
	runtest.Equal(t, len(versions), 2)
	runtest.Equal(t, versions[0]["reply"], any("first try"))
	runtest.Equal(t, versions[1], map[string]any{"reply": "second try", "score": 3.0, "tags": []any{"late", "wet"}})
	runtest.Contains(t, f.Mock.LastRequest().Transcript(), "user: Complaint: Too dry", "user: Complaint: It is late", "Score: abc", "Write the whole reply again")
	data, _ := json.Marshal(runtest.Wait(t, run, freshet.FinishStop))
	runtest.Contains(t, string(data), `"output":{"reply":"second try","score":3,"tags":["late","wet"]}`, `"retryCount":1`)
	runtest.Lacks(t, string(data), "secret")
	runtest.Equal(t, merged(t, run), versions[1:]) // a second reader gets it whole

	events := f.Send(f.CopyOfThread(runtest.User("u2", `{"complaint":"Still late"}`))...)
	runtest.Contains(t, f.Mock.LastRequest().Transcript(), "user: Complaint: Still late")
	runtest.Equal(t, string(events[len(events)-1].Result), `{"reply":"second try","score":3,"tags":["late","wet"]}`)
	runtest.Equal(t, len(runtest.Only(events, agui.MessagesSnapshot)), 1) // for the retry, not for drift
	data, _ = json.Marshal(events)
	runtest.Lacks(t, string(data), "secret")
	runtest.Lacks(t, string(data), "Let me ask")
	f.Judge(events)
}

func TestFieldsBeforeACallAreWithdrawn(t *testing.T) {
	script := []mock.Reply{mock.Say("Answer: let me ask").AndCall("weather", `{"City":"Oslo"}`), mock.Say("Answer: wet")}
	f := typedFixture(t, `question:string -> answer:string`, slices.Concat(script, script)...)
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	runtest.Equal(t, merged(t, f.Start(freshet.Input{Prompt: "Weather?"}))[1], map[string]any{"answer": "wet"})
	f.Judge(runtest.Collect(t, f.Start(freshet.Input{Prompt: "Weather?"})))
}

func TestValidationGivesUp(t *testing.T) {
	f := typedFixture(t, `first:number, second:number -> sum:number`)
	f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Sum: many") }
	for _, in := range []freshet.Input{{Prompt: "Add"}, {Fields: map[string]any{"first": 1}}, {Fields: map[string]any{"first": 1, "second": "x"}}} {
		if _, err := f.Try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%+v: %v", in, err)
		}
	}
	result := runtest.Wait(t, f.Start(freshet.Input{Fields: map[string]any{"first": 1, "second": 2}}), freshet.FinishError)
	runtest.Contains(t, result.Error, "does not fit the signature", `"sum" must be a number`)
	runtest.Lacks(t, result.Error, "Write the whole") // that is for the model
	runtest.Equal(t, len(result.ModelCalls), 4)
	runtest.Contains(t, string(result.InputFields), `"second":2`)
}

func TestACutOffAnswerIsKeptWithOrWithoutItsLabel(t *testing.T) {
	for _, text := range []string{"Answer: It is cut o", "It is cut o"} {
		f := typedFixture(t, `question -> answer`, mock.Reply{Text: text, Finish: llm.FinishLength})
		runtest.Equal(t, runtest.Wait(t, f.Start(freshet.Input{Prompt: "Why?"}), freshet.FinishLength).Output, `{"answer":"It is cut o"}`)
	}
}

func TestSubagentInputFollowsItsSignature(t *testing.T) {
	child := typedFixture(t, `question, hint? -> answer`, mock.Say("Answer: 4"))
	child.Agent.Name = "child"
	f := runtest.New(t, mock.Chat, mock.Call("child", `{"hint":"x"}`), mock.Call("child", `{"question":"2+2","hint":null}`), mock.Say("Four."))
	f.Agent.Agents = []*freshet.Agent{child.Agent}
	f.Ask("Add", freshet.FinishStop)
	runtest.Contains(t, f.Mock.LastRequest().Transcript(), "invalid arguments, so child was not run", "question is missing", "tool: Answer: 4")
}

func TestTypedSubagentAndGoStructs(t *testing.T) {
	type question struct {
		City string `json:"city"`
	}
	type forecast struct {
		Degrees int `json:"degrees"`
	}
	typed, err := signature.For[question, forecast]()
	runtest.Equal(t, err, nil)
	child := mock.New(t, mock.Gemini, mock.Say("Degrees: 4"))
	f := runtest.New(t, mock.Chat, mock.Call("station", `{"city":"Oslo"}`), mock.Say("Degrees: 5"))
	f.Agent.Signature, f.Agent.Agents = typed, []*freshet.Agent{{Name: "station", Model: child.Model(), Signature: typed}}

	run := f.Start(freshet.Input{Fields: question{"Oslo"}})
	f.Judge(runtest.Collect(t, run))
	got, err := freshet.Output[forecast](t.Context(), run)
	runtest.Equal(t, fmt.Sprint(got, err), "{5} <nil>")
	runtest.Equal(t, child.LastRequest().Last().Text, "City: Oslo")
	runtest.Equal(t, f.Mock.LastRequest().Last().Text, "Degrees: 4")
}

func TestPlainFields(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("One moment.").AndCall("weather", `{"City":"Oslo"}`), mock.Say("It is wet."))
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	runtest.Equal(t, merged(t, f.Start(freshet.Input{Prompt: "Hi"})), []map[string]any{{"output": "One moment."}, {"output": "It is wet."}})
}
