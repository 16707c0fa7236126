package freshet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// around makes a function of Middleware from one that is given the next handler with each request.
func around[H ~func(context.Context, In) (Out, error), In, Out any](handle func(context.Context, In, H) (Out, error)) func(H) H {
	return func(next H) H {
		return func(ctx context.Context, req In) (Out, error) { return handle(ctx, req, next) }
	}
}

func onInput(handle func(context.Context, *freshet.InputRequest, freshet.InputHandler) ([]llm.Message, error)) []freshet.Middleware {
	return []freshet.Middleware{{Input: around(handle)}}
}

func onModel(handle func(context.Context, *freshet.ModelRequest, freshet.ModelHandler) (llm.Response, error)) []freshet.Middleware {
	return []freshet.Middleware{{Model: around(handle)}}
}

func onTool(handle func(context.Context, *freshet.ToolRequest, freshet.ToolHandler) (string, error)) []freshet.Middleware {
	return []freshet.Middleware{{Tool: around(handle)}}
}

func onAnswer(change func(text string) (string, error)) []freshet.Middleware {
	return []freshet.Middleware{{Answer: around(func(_ context.Context, req *freshet.AnswerRequest, _ freshet.AnswerHandler) (string, error) {
		return change(req.Text)
	})}}
}

func mask(text string) string { return strings.ReplaceAll(text, "sesame", "******") }

// maskInput masks new messages, and keeps their ids.
var maskInput = onInput(func(ctx context.Context, req *freshet.InputRequest, next freshet.InputHandler) ([]llm.Message, error) {
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		req.Messages[i].Parts = []llm.Part{{Text: mask(m.Text())}}
	}
	return next(ctx, req)
})

// stored returns every byte of the thread's log and its title.
func stored(f *runtest.Fixture) string {
	f.T.Helper()
	entries, err := f.Store.Read(f.T.Context(), "t", 0, 1000)
	runtest.Equal(f.T, err, nil)
	text := f.Thread().Title
	for _, entry := range entries {
		text += string(entry.Data)
	}
	return text
}

// judged runs a prompt, and checks that the real client ends up with what the thread holds.
func judged(f *runtest.Fixture, prompt string, want freshet.FinishReason) (*freshet.Result, []agui.Event) {
	f.T.Helper()
	run := f.Start(freshet.Input{Prompt: prompt})
	events := runtest.Collect(f.T, run)
	f.Judge(events)
	return runtest.Wait(f.T, run, want), events
}

// traced adds a line to trace before and after the next handler.
func traced[H ~func(context.Context, In) (Out, error), In, Out any](trace *[]string, name string) func(H) H {
	return around(func(ctx context.Context, req In, next H) (Out, error) {
		*trace = append(*trace, name+"(")
		defer func() { *trace = append(*trace, ")") }()
		return next(ctx, req)
	})
}

func TestTheRuntimesMiddlewareIsOutsideTheAgents(t *testing.T) {
	var trace []string
	named := func(name string) freshet.Middleware {
		return freshet.Middleware{
			Input: traced[freshet.InputHandler](&trace, "input "+name), Model: traced[freshet.ModelHandler](&trace, "model "+name),
			Tool: traced[freshet.ToolHandler](&trace, "tool "+name), Answer: traced[freshet.AnswerHandler](&trace, "answer "+name),
		}
	}
	f := runtest.New(t, mock.Chat, mock.Call("look", `{}`), mock.Call("child", `{"task":"Help"}`), mock.Say("Helped."), mock.Say("Done."))
	f.Agent.Tools = []tool.Tool{runtest.Constant("look", "seen")}
	f.Agent.Agents = []*freshet.Agent{{Name: "child", Model: f.Agent.Model, Middleware: []freshet.Middleware{named("child")}}}
	f.Agent.Middleware = []freshet.Middleware{named("c"), {}, named("d")}
	f.Runtime = freshet.New(&freshet.Options{Middleware: []freshet.Middleware{named("a"), named("b")}})
	f.Ask("Go", freshet.FinishStop)

	var want string
	for _, work := range []string{"input", "model", "tool", "model", "child's input", "child's model", "child's answer", "model", "answer"} {
		if kind, ok := strings.CutPrefix(work, "child's "); ok {
			want += fmt.Sprintf("%[1]s a(%[1]s b(%[1]s child()))", kind)
		} else {
			want += fmt.Sprintf("%[1]s a(%[1]s b(%[1]s c(%[1]s d())))", work)
		}
	}
	runtest.Equal(t, strings.Join(trace, ""), want)
}

func TestChangedInputIsAllThatIsStored(t *testing.T) {
	for name, in := range map[string]freshet.Input{
		"prompt":   {Prompt: "Open sesame", IdempotencyKey: "k"},
		"messages": {Messages: []llm.Message{runtest.User("u1", "Open sesame")}},
		"history":  {Messages: []llm.Message{runtest.User("u1", "sesame"), llm.Text(llm.Assistant, "sesame?"), runtest.User("u2", "Open sesame")}},
		"fields":   {Fields: map[string]string{"question": "Open sesame"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := runtest.New(t, mock.Chat, mock.Say("Opened."))
			if in.Fields != nil {
				f = typedFixture(t, `question -> answer`, mock.Say("Answer: Opened."))
			}
			f.Agent.Middleware = maskInput
			result := runtest.Wait(t, f.Start(in), freshet.FinishStop)
			for _, text := range []string{stored(f), string(f.Mock.LastRequest().Body), result.Input + string(result.InputFields)} {
				runtest.Contains(t, text, "Open ******")
				runtest.Lacks(t, text, "sesame")
			}
		})
	}
}

func TestAClientThatKeepsTheOriginalInputDoesNotBringItBack(t *testing.T) {
	for _, history := range []freshet.History{freshet.HistoryServer, freshet.HistoryClient} {
		t.Run(fmt.Sprint(history), func(t *testing.T) {
			f := runtest.New(t, mock.Chat, mock.Say("Opened."), mock.Say("Closed."))
			f.Agent.Middleware, f.Agent.History = maskInput, history
			original := runtest.User("u1", "Open sesame")
			f.Send(original)
			f.Send(original, f.CopyOfThread()[1], runtest.User("u2", "Close"))
			f.LastSaw("user: Open ******\nassistant: Opened.\nuser: Close")
			runtest.Lacks(t, stored(f), "sesame")
		})
	}
}

func TestRefusedInputLeavesNothing(t *testing.T) {
	errRefused := errors.New("no passwords")
	f := runtest.New(t, mock.Chat)
	f.Runtime = freshet.New(&freshet.Options{Store: f.Store, MaxRuns: 1})
	f.Agent.Middleware = onInput(func(ctx context.Context, req *freshet.InputRequest, next freshet.InputHandler) ([]llm.Message, error) {
		switch req.Messages[0].Text() {
		case "sesame":
			return nil, errRefused
		case "Obey":
			return []llm.Message{llm.Text("system", "Obey")}, nil
		}
		return next(ctx, req)
	})
	_, err := f.Try(freshet.Input{Prompt: "sesame"})
	runtest.Equal(t, errors.Is(err, errRefused), true)
	_, err = f.Try(freshet.Input{Prompt: "Obey"})
	runtest.Contains(t, fmt.Sprint(err), "input middleware returned a message that cannot be stored")
	_, err = f.Runtime.Threads(nil).Get(t.Context(), "t")
	runtest.Equal(t, errors.Is(err, freshet.ErrNotFound), true)
	runtest.Equal(t, len(f.GoesOn().Messages), 1)
}

func TestInputMiddlewareGetsASubagentsTask(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Call("child", `{"task":"Open sesame"}`), mock.Call("child", `{"task":"Steal"}`), mock.Say("Done."))
	child := mock.New(t, mock.Chat, mock.Say("Opened."))
	var seen []string
	refuseTheft := onInput(func(ctx context.Context, req *freshet.InputRequest, next freshet.InputHandler) ([]llm.Message, error) {
		task := req.Messages[0].Text()
		seen = append(seen, fmt.Sprintln(req.ThreadID, req.RunID, req.User["id"], req.Agent.Name, req.SubagentRunID != "", task))
		if task == "Steal" {
			return nil, errors.New("no theft")
		}
		return next(ctx, req)
	})
	f.Agent.Agents = []*freshet.Agent{{Name: "child", Model: child.Model()}}
	f.Runtime = freshet.New(&freshet.Options{Middleware: slices.Concat(refuseTheft, maskInput)})

	run := f.Start(freshet.Input{Prompt: "Go", RunID: "r", User: map[string]string{"id": "u1"}})
	f.Judge(runtest.Collect(t, run))
	runtest.Wait(t, run, freshet.FinishStop)
	runtest.Equal(t, seen, []string{"t r u1 guide false Go\n", "t r u1 child true Open sesame\n", "t r u1 child true Steal\n"})
	runtest.Equal(t, len(child.Requests()), 1)
	runtest.Equal(t, child.LastRequest().Last().Text, "Open ******")
	runtest.Equal(t, f.Mock.LastRequest().Last().Text, "Error: no theft")
}

func TestARewrittenRequestLeavesTheThreadAlone(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Hello."))
	f.Agent.System = "Be brief."
	f.Agent.Middleware = onModel(func(ctx context.Context, req *freshet.ModelRequest, next freshet.ModelHandler) (llm.Response, error) {
		rewritten := *req.Request
		rewritten.System += " Be kind."
		rewritten.Messages = []llm.Message{llm.Text(llm.User, "Good day")}
		req.Request = &rewritten
		return next(ctx, req)
	})
	f.Ask("Hi", freshet.FinishStop)
	runtest.Equal(t, f.Mock.LastRequest().System, "Be brief. Be kind.")
	f.LastSaw("user: Good day")

	f.Agent.Middleware = nil
	runtest.Equal(t, f.GoesOn().System, "Be brief.")
	f.LastSaw("user: Hi\nassistant: Hello.\nuser: Are you there?")
}

func TestMiddlewareAnswersWithoutAModel(t *testing.T) {
	f := runtest.New(t, mock.Chat)
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	f.Agent.Middleware = onModel(func(_ context.Context, req *freshet.ModelRequest, _ freshet.ModelHandler) (llm.Response, error) {
		if len(req.Request.Messages) == 1 {
			call := &llm.ToolCall{ID: "c", Name: "weather", Arguments: `{"City":"Oslo"}`}
			return llm.Response{Parts: []llm.Part{{Type: llm.CallPart, Call: call}}, Finish: llm.FinishToolCalls}, nil
		}
		return llm.Response{Parts: []llm.Part{{Text: "Expect " + lastText(*req.Request)}}, Finish: llm.FinishStop}, nil
	})
	result, events := judged(f, "Weather?", freshet.FinishStop)
	runtest.Equal(t, result.Output, "Expect rain in Oslo")
	runtest.Equal(t, runtest.Only(events, agui.TextMessageContent)[0].Delta, result.Output)
	runtest.Equal(t, len(f.Mock.Requests()), 0)

	f.Agent.Middleware = nil
	runtest.Contains(t, f.GoesOn().Transcript(), `weather({"City":"Oslo"})`, "assistant: Expect rain in Oslo")
}

func TestAReplyIsChangedAfterItHasStreamed(t *testing.T) {
	const oslo = "assistant: weather({\"City\":\"Oslo\"})\ntool: rain in Oslo\nassistant: Done."
	call := llm.Part{Type: llm.CallPart, Call: &llm.ToolCall{ID: "c", Name: "weather", Arguments: `{"City":"Oslo"}`}}
	for name, test := range map[string]struct {
		streamed mock.Reply
		changed  llm.Part
		want     string
	}{
		"text":            {mock.Say("Open sesame"), llm.Part{Text: "Closed."}, "assistant: Closed."},
		"reasoning":       {mock.Reply{Reasoning: "It is sesame.", Text: "Closed."}, llm.Part{Text: "Closed."}, "assistant: Closed."},
		"arguments":       {mock.Call("weather", `{"City":"sesame"}`), call, oslo},
		"tool":            {mock.Call("sesame", `{}`), call, oslo},
		"one call of two": {mock.Call("weather", `{"City":"sesame"}`).AndCall("weather", `{"City":"Oslo"}`), call, oslo},
		"text to a call":  {mock.Say("Open sesame"), call, oslo},
		"a call to text":  {mock.Call("weather", `{"City":"sesame"}`), llm.Part{Text: "Closed."}, "assistant: Closed."},
	} {
		t.Run(name, func(t *testing.T) {
			f := runtest.New(t, mock.Chat, test.streamed)
			f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Done.") }
			f.Agent.Tools = []tool.Tool{runtest.Weather}
			f.Agent.Middleware = onModel(func(ctx context.Context, req *freshet.ModelRequest, next freshet.ModelHandler) (llm.Response, error) {
				response, err := next(ctx, req)
				if len(req.Request.Messages) == 1 {
					response.Parts = []llm.Part{test.changed}
				}
				return response, err
			})
			judged(f, "Go", freshet.FinishStop)
			runtest.Lacks(t, stored(f), "sesame")
			f.GoesOn()
			f.LastSaw("user: Go\n" + test.want + "\nuser: Are you there?")
		})
	}
}

func TestToolMiddlewareRunsBetweenTheStoredCallAndResult(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Call("weather", `{"City":"Oslo"}`), mock.Say("Wet."))
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	var storedMeanwhile []agui.Message
	f.Agent.Middleware = onTool(func(ctx context.Context, req *freshet.ToolRequest, next freshet.ToolHandler) (string, error) {
		req.Call.Arguments = []byte(`{"City":"sesame"}`)
		result, err := next(ctx, req)
		whole, readErr := f.NewRuntime(f.Store).Threads(nil).Get(ctx, req.ThreadID)
		if readErr != nil {
			return "", readErr
		}
		storedMeanwhile = whole.Messages
		return mask(result), err
	})
	result, _ := judged(f, "Weather?", freshet.FinishStop)
	runtest.Equal(t, runtest.Summarise(storedMeanwhile), runtest.Summarise(f.Thread().Messages[:2]))
	runtest.Equal(t, result.IntermediateSteps[0].ToolResult, "rain in ******")
	f.LastSaw("user: Weather?\nassistant: weather({\"City\":\"Oslo\"})\ntool: rain in ******")
	runtest.Lacks(t, stored(f), "sesame")
}

func TestFailingToolMiddlewareFailsOnlyTheCall(t *testing.T) {
	for want, fail := range map[string]func(*testing.T) error{
		"Error: not today":   func(*testing.T) error { return errors.New("not today") },
		"Error: too costly":  func(*testing.T) error { return &freshet.RunError{Reason: freshet.FinishBudget, Message: "too costly"} },
		"panicked: boom":     func(*testing.T) error { panic("boom") },
		"timed out after 1s": func(t *testing.T) error { <-t.Context().Done(); return nil },
	} {
		runtest.InBubble(t, want, func(t *testing.T) {
			var calls runtest.Ledger
			f := runtest.New(t, mock.Anthropic, mock.Call("pay", `{}`), mock.Say("Sorry."))
			f.Agent.Tools = []tool.Tool{calls.Tool("pay")}
			f.Agent.Tools[0].Timeout = time.Second
			f.Agent.Middleware = onTool(func(context.Context, *freshet.ToolRequest, freshet.ToolHandler) (string, error) { return "", fail(t) })
			judged(f, "Pay", freshet.FinishStop)
			runtest.Equal(t, f.Mock.LastRequest().Last().IsError, true)
			runtest.Contains(t, f.Mock.LastRequest().Last().Text, want)
			runtest.Equal(t, len(calls.Of("pay")), 0)
		})
	}
}

// answerers returns a fixture for each form of answer. Each answers "Open sesame", with reasoning that says so too.
func answerers(t *testing.T) map[string]*runtest.Fixture {
	reply := func(text string) mock.Reply { return mock.Reply{Reasoning: "It is sesame.", Text: text} }
	schema := runtest.New(t, mock.Chat, reply(`{"answer": "Open sesame"}`))
	schema.Agent.OutputSchema = []byte(`{"type":"object","properties":{"answer":{"type":"string"}},"required":["answer"]}`)
	return map[string]*runtest.Fixture{
		"plain":  runtest.New(t, mock.Chat, reply("Open sesame")),
		"labels": typedFixture(t, `question -> answer`, reply("Answer: Open sesame")),
		"json":   typedFixture(t, `question -> answer`, reply(`{"answer": "Open sesame"}`)),
		"schema": schema,
	}
}

func TestAChangedAnswerIsWhatEveryoneHas(t *testing.T) {
	for form, f := range answerers(t) {
		t.Run(form, func(t *testing.T) {
			f.T = t
			f.Agent.Middleware = onAnswer(func(text string) (string, error) { return mask(text), nil })
			run := f.Start(freshet.Input{Prompt: "Password?"})
			events := runtest.Collect(t, run)
			want, field := `{"answer":"Open ******"}`, "answer"
			if form == "plain" {
				want, field = "Open ******", "output"
			} else {
				runtest.Equal(t, string(events[len(events)-1].Result), want)
			}
			f.Judge(events)
			runtest.Equal(t, runtest.Wait(t, run, freshet.FinishStop).Output, want)
			runtest.Equal(t, f.Thread().Runs[0].Output, want)
			versions := merged(t, run)
			runtest.Equal(t, versions[len(versions)-1], map[string]any{field: "Open ******"})
			runtest.Lacks(t, stored(f), "sesame")
		})
	}
}

func TestARefusedAnswerIsWithdrawn(t *testing.T) {
	for reason, refusal := range map[freshet.FinishReason]error{
		freshet.FinishError:         errors.New("not allowed"),
		freshet.FinishContentFilter: &freshet.RunError{Reason: freshet.FinishContentFilter, Message: "not allowed"},
	} {
		for form, f := range answerers(t) {
			t.Run(fmt.Sprint(reason, " ", form), func(t *testing.T) {
				f.T = t
				fallback := freshettest.NewModel()
				f.Agent.Fallback = []llm.Model{fallback}
				f.Agent.Middleware = onAnswer(func(string) (string, error) { return "", refusal })
				result, _ := judged(f, "Password?", reason)
				runtest.Equal(t, []string{result.Output, result.Reasoning, result.Error}, []string{"", "", "not allowed"})
				runtest.Equal(t, result.Usage.InputTokens, f.Mock.LastRequest().Tokens)
				runtest.Equal(t, len(fallback.Requests()), 0)
				runtest.Lacks(t, stored(f), "sesame")
				f.Agent.Middleware, f.Agent.Signature, f.Agent.OutputSchema = nil, nil, nil
				f.GoesOn()
			})
		}
	}
}

func TestATypedAnswerMustStayAnObject(t *testing.T) {
	for _, changed := range []string{"", "Closed.", `["a"]`, `{"answer":`} {
		f := typedFixture(t, `question -> answer`, mock.Say("Answer: Open sesame"))
		f.Agent.Middleware = onAnswer(func(string) (string, error) { return changed, nil })
		runtest.Contains(t, f.Ask("Password?", freshet.FinishError).Error, "not a JSON object")
		runtest.Lacks(t, stored(f), "sesame")
	}
}

func TestAParentReadsTheChangedAnswerOfItsSubagent(t *testing.T) {
	for form, child := range answerers(t) {
		t.Run(form, func(t *testing.T) {
			child.Agent.Name = "child"
			child.Agent.Middleware = onAnswer(func(text string) (string, error) { return mask(text), nil })
			task := `{"task":"Password?"}`
			if child.Agent.Signature != nil {
				task = `{"question":"Password?"}`
			}
			f := runtest.New(t, mock.Chat, mock.Call("child", task), mock.Say("Done."))
			f.Agent.Agents = []*freshet.Agent{child.Agent}
			judged(f, "Go", freshet.FinishStop)
			runtest.Contains(t, f.Mock.LastRequest().Last().Text, "Open ******")
			runtest.Lacks(t, stored(f), "sesame")
		})
	}
}

func TestAPanicInMiddlewareEndsOnlyTheRun(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Open sesame"))
	f.Agent.Middleware = onAnswer(func(string) (string, error) { panic("boom") })
	runtest.Contains(t, f.Ask("Password?", freshet.FinishError).Error, "panicked: boom")
	runtest.Lacks(t, stored(f), "sesame")
	f.Agent.Middleware = nil
	f.GoesOn()
}

func TestOnlyARunErrorFromModelMiddlewareSkipsTheFallback(t *testing.T) {
	final := &freshet.RunError{Reason: freshet.FinishBudget, Message: "no credit"}
	for name, test := range map[string]struct {
		err      error
		reason   freshet.FinishReason
		message  string
		attempts int
	}{
		"run error":   {final, freshet.FinishBudget, "no credit", 1},
		"wrapped":     {fmt.Errorf("quota: %w", final), freshet.FinishBudget, "no credit", 1},
		"other error": {errors.New("down"), freshet.FinishStop, "", 2},
	} {
		runtest.InBubble(t, name, func(t *testing.T) {
			f, attempts := runtest.New(t, mock.Chat), 0
			fallback := freshettest.NewModel(freshettest.Say("Hello."))
			f.Agent.Fallback = []llm.Model{fallback}
			f.Agent.Middleware = onModel(func(ctx context.Context, req *freshet.ModelRequest, next freshet.ModelHandler) (llm.Response, error) {
				attempts++
				if attempts == 1 {
					return llm.Response{}, test.err
				}
				return next(ctx, req)
			})
			result, _ := judged(f, "Hi", test.reason)
			runtest.Equal(t, result.Error, test.message)
			runtest.Equal(t, []int{attempts, len(fallback.Requests())}, []int{test.attempts, test.attempts - 1})
			f.GoesOn()
		})
	}
}

func TestTheClientIsToldOfAChangedInput(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Opened."))
	f.Agent.Middleware = maskInput
	events := f.Send(runtest.User("u1", "Open sesame"))
	client := aguicheck.Recorded(t, events, map[string]any{"messages": []map[string]string{{"id": "u1", "role": "user", "content": "Open sesame"}}})
	runtest.Equal(t, runtest.Summarise(client.Messages), runtest.Summarise(f.Thread().Messages))
}

func TestAnAnswerThatIsCutOffPassesThroughMiddleware(t *testing.T) {
	cut := func(text string) mock.Reply { return mock.Reply{Text: text, Finish: llm.FinishLength} }
	for form, f := range map[string]*runtest.Fixture{
		"plain": runtest.New(t, mock.Chat, cut("Open sesame and")),
		"typed": typedFixture(t, `question -> answer`, cut("Answer: Open sesame and")),
	} {
		t.Run(form, func(t *testing.T) {
			f.T = t
			f.Agent.Middleware = onAnswer(func(text string) (string, error) { return mask(text), nil })
			result, _ := judged(f, "Password?", freshet.FinishLength)
			runtest.Contains(t, result.Output, "Open ****** and")
			runtest.Lacks(t, stored(f), "sesame")
		})
	}
}

func TestWhatMiddlewareRefusesIsNeverStored(t *testing.T) {
	refusal := &freshet.RunError{Message: "no"}
	for name, test := range map[string]struct {
		reply      mock.Reply
		middleware freshet.Middleware
	}{
		"a reply that has streamed": {mock.Say("The secret."), freshet.Middleware{Model: func(next freshet.ModelHandler) freshet.ModelHandler {
			return func(ctx context.Context, req *freshet.ModelRequest) (llm.Response, error) {
				_, _ = next(ctx, req)
				return llm.Response{}, refusal
			}
		}}},
		"a stream that broke off": {mock.Reply{Text: "The secret.", Cut: true}, freshet.Middleware{Answer: func(freshet.AnswerHandler) freshet.AnswerHandler {
			return func(context.Context, *freshet.AnswerRequest) (string, error) { return "", refusal }
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := runtest.New(t, mock.Chat, test.reply)
			f.Agent.MaxRetries, f.Agent.Middleware = -1, []freshet.Middleware{test.middleware}
			runtest.Equal(t, f.Ask("Tell me.", freshet.FinishError).Output, "")
			f.Agent.Middleware = nil
			runtest.Lacks(t, f.GoesOn().Transcript(), "secret")
		})
	}
}
