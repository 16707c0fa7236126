package server_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/aguicheck"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/tool"
)

var (
	say, call = freshettest.Say, freshettest.Call
	asAnn     = []string{"--header", "Authorization: Bearer ann"}
)

func with(agent *freshet.Agent, change func(*freshet.Agent)) *freshet.Agent {
	change(agent)
	return agent
}

// endings has an agent for each way in which a run ends, by its outcome or code.
func endings() map[string]*freshet.Agent {
	lookup, guarded := answering("lookup"), answering("pay")
	guarded.Approval = true
	return map[string]*freshet.Agent{
		"success": with(scripted(
			freshettest.Reply{Text: "Lost ", Err: &llm.Error{Message: "busy", Retryable: true, RetryAfter: time.Millisecond}},
			freshettest.Reply{Reasoning: "Let me look.", Calls: []llm.ToolCall{{Name: "lookup", Arguments: "{}"}, {Name: "helper", Arguments: `{"task":"Go"}`}}},
			say("All done."),
		), func(a *freshet.Agent) {
			a.Tools, a.Agents = []tool.Tool{lookup}, []*freshet.Agent{{Name: "helper", Model: freshettest.NewModel(say("Helped."))}}
		}),
		"interrupt":      using(guarded),
		"error":          scripted(freshettest.Reply{Text: "Half an", Err: errors.New("broken")}),
		"length":         scripted(freshettest.Reply{Text: "Half an", Finish: llm.FinishLength}),
		"content_filter": scripted(freshettest.Reply{Finish: llm.FinishContentFilter}),
		"max_steps":      with(using(lookup), func(a *freshet.Agent) { a.MaxSteps = 1 }),
		"budget":         with(using(lookup), func(a *freshet.Agent) { a.Budget.Tokens = 1 }),
		"timeout":        with(using(waitingFor(nil)), func(a *freshet.Agent) { a.Timeout = 20 * time.Millisecond }),
	}
}

func TestTheRealClientAcceptsEachEnding(t *testing.T) {
	for want, agent := range endings() {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			url := listenOn(t, newSite(t, server.Options{}, agent).handler)
			v := aguicheck.Live(t, url+"/v1/agents/a/agui", map[string]any{"threadId": "t"}, asAnn...)
			if v.Outcome.Code != want && string(v.Outcome.Type) != want {
				t.Errorf("the outcome is %+v", v.Outcome)
			}
			if want != "success" {
				return
			}
			rejoined := aguicheck.Live(t, url+"/v1/threads/t/events", map[string]any{"threadId": "t", "messages": []any{}}, asAnn...)
			for _, held := range []string{asJSON(v.Messages), asJSON(rejoined.Messages)} {
				holds(t, held, "Let me look.", "lookup-result", "Helped.", "All done.")
				lacks(t, held, "Lost")
			}
		})
	}
}

func TestEventsFitTheStrictSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(testenv.Fixtures(t, "ag-ui", "schema-1.0.derived.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, who := range []string{"root", "ann"} {
		for ending, agent := range endings() {
			s := newSite(t, server.Options{}, agent)
			streams := s.expect(200, who, runRoute, prompt("t"), "Accept", "text/event-stream") + s.get(who, "/v1/threads/t/events")
			for frame := range strings.SplitSeq(strings.TrimSpace(streams), "\n\n") {
				if err := schema.Validate(parse[any](t, strings.TrimPrefix(frame, "data: "))); err != nil {
					t.Errorf("%s, for %s: %s: %v", ending, who, frame, err)
				}
			}
		}
	}
}

func TestTheProtocolsOwnInputs(t *testing.T) {
	files, _ := filepath.Glob(testenv.Fixtures(t, "ag-ui", "cases", "RunAgentInput", "*", "*.json"))
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		body, _ := os.ReadFile(file)
		w := newSite(t, server.Options{}, using()).send("ann", aguiRoute, string(body))
		// Most valid cases hold no message, and there is then nothing to answer.
		accepted := w.Code == 200 || w.Code == 400 && strings.Contains(w.Body.String(), "the prompt is empty")
		if valid := filepath.Base(filepath.Dir(file)) == "valid"; accepted != valid || w.Code > 400 {
			t.Errorf("%s: status %d: %s", file, w.Code, w.Body)
		}
	}
}

func TestFrontendToolsAndCancelling(t *testing.T) {
	t.Parallel()
	model := freshettest.NewModel(call("confirm", `{"sure":true}`), call("stop", "{}"))
	var s *site
	stop := tool.Tool{Name: "stop", Run: func(ctx context.Context, _ tool.Call) (string, error) {
		s.send("ann", "POST /v1/threads/t/cancel", "")
		return "", ctx.Err()
	}}
	s = newSite(t, server.Options{}, &freshet.Agent{Name: "a", Model: model, Tools: []tool.Tool{stop}})
	url := listenOn(t, s.handler) + "/v1/agents/a/agui"
	input := map[string]any{"threadId": "t", "tools": []agui.Tool{{Name: "confirm", Parameters: []byte(`{"type":"object"}`)}}}
	v := aguicheck.Live(t, url, input, asAnn...)
	if len(v.Outcome.PendingToolCallIDs) != 1 {
		t.Fatalf("the outcome is %+v", v.Outcome)
	}
	input["messages"] = append(v.Messages, agui.Message{ID: "answer", Role: agui.RoleTool, ToolCallID: v.Outcome.PendingToolCallIDs[0], Content: &agui.Content{Text: "confirmed"}})
	aguicheck.Live(t, url, input, append(asAnn, "--expect", "cancelled")...)
	holds(t, asJSON(model.Requests()[1].Messages), "confirmed")
}

func TestAClientFromBefore1(t *testing.T) {
	for _, ending := range []string{"success", "length"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			s := siteOn(t, freshet.Options{Agents: []*freshet.Agent{endings()[ending]}}, server.Options{})
			v := aguicheck.Legacy(t, listenOn(t, s.handler)+"/v1/agents/a/agui", parse[any](t, chat("t", "m")))
			if ending == "success" {
				holds(t, asJSON(v.Messages), "lookup-result", "All done.")
			} else if v.Outcome.Code != ending {
				t.Errorf("the outcome is %+v", v.Outcome)
			}
		})
	}
}

func TestAQuietStreamIsKeptOpenAndNotBuffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSite(t, server.Options{}, scripted(freshettest.Reply{Text: "Slow", Delay: 50 * time.Second})).send("ann", aguiRoute, chat("t", "m"))
		before, _, _ := strings.Cut(w.Body.String(), "Slow")
		if n := strings.Count(before, ": keep-alive\n\n"); n != 2 || !w.Flushed {
			t.Errorf("%d keep-alives in 50 s, flushed: %v", n, w.Flushed)
		}
		holds(t, asJSON(w.Header()), `"Content-Type":["text/event-stream"]`, `"X-Accel-Buffering":["no"]`, "no-transform")
	})
}

func TestAClosedStreamCancelsItsRunButAPlainRunGoesOn(t *testing.T) {
	for _, c := range []struct{ route, body, accept, want string }{
		{aguiRoute, chat("t", "m"), "", "cancelled"},
		{runRoute, prompt("t"), "text/event-stream", "cancelled"},
		{runRoute, inBackground("t"), "text/event-stream", "stop"},
		{runRoute, prompt("t"), "", "stop"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, server.Options{}, scripted(freshettest.Reply{Text: "Slow", Delay: time.Minute}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			s.handler.ServeHTTP(httptest.NewRecorder(), newRequest(ctx, "ann", c.route, c.body, "Accept", c.accept))
			time.Sleep(2 * time.Minute)
			holds(t, s.get("ann", "/v1/threads/t"), `"finishReason":"`+c.want)
		})
	}
}

func TestTheMountableHandler(t *testing.T) {
	t.Parallel()
	whoami := tool.Tool{Name: "whoami", Run: func(_ context.Context, call tool.Call) (string, error) { return "I am " + call.User["id"], nil }}
	rt, mux := freshet.New(nil), http.NewServeMux()
	var log strings.Builder
	mux.Handle("/chat", server.AGUI(rt, using(whoami), &server.Options{Authenticate: byName}))
	mux.Handle("/open", server.AGUI(rt, endings()["error"], &server.Options{Logger: logTo(&log)}))
	s := &site{t, rt, mux}

	holds(t, s.expect(200, "ann", "POST /chat", chat("t", "m1")), "I am ann")
	s.expect(404, "bob", "POST /chat", chat("t", "m2"))
	s.expect(404, "", "POST /open", chat("t", "m2"))
	s.expect(401, "", "POST /chat", chat("t", "m2"))
	s.expect(405, "ann", "GET /chat", "")
	lacks(t, s.expect(200, "", "POST /open", chat("u", "m1")), "broken")
	holds(t, log.String(), "broken", "thread=u", "run=run-m1")
	holds(t, asJSON(aguicheck.Live(t, listenOn(t, mux)+"/chat", nil, asAnn...).Messages), "I am ann")
}

func FuzzAGUIInput(f *testing.F) {
	f.Add(chat("t", "m"), chat("t", "n"))
	f.Add(`{"messages":[{"id":"1","role":"user","content":[{"type":"text","text":"a"},{"type":"image","source":{"type":"data","value":"AA==","mimeType":"image/png"}}]}],"threadId":"t","state":{"a":1}}`,
		`{"threadId":"t","messages":[{"id":"2","role":"assistant","toolCalls":[{"id":"c","type":"function","function":{"name":"pay","arguments":"{}"}}]},{"id":"3","role":"tool","toolCallId":"c","content":"x"}],"resume":[{"interruptId":"i","status":"resolved","payload":{"approved":true}}]}`)
	f.Add(`{"threadId":"t","tools":[{"name":"x","parameters":{"type":"object"}}],"context":[{"description":"d","value":"v"}],"messages":[{"id":"1","role":"system","content":"s"},{"id":"2","role":"user","content":"\ud800"}]}`, `{"threadId":"t","messages":[]}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, history := range []freshet.History{freshet.HistoryServer, freshet.HistoryClient} {
			secret := answering("secret")
			secret.Hidden, secret.Approval = true, history == freshet.HistoryClient
			s := newSite(t, server.Options{}, with(using(secret), func(a *freshet.Agent) { a.History = history }))
			for _, body := range []string{first, second} {
				w := s.send("ann", aguiRoute, body)
				if w.Code != 200 {
					if w.Code >= 500 || !strings.Contains(w.Body.String(), `"detail"`) {
						t.Fatalf("status %d: %s", w.Code, w.Body)
					}
					continue
				}
				if events := eventsIn(t, w.Body.String()); events[0].Type != agui.RunStarted || events[len(events)-1].Type != agui.RunFinished {
					t.Fatalf("the run did not succeed: %s", w.Body)
				}
				if !strings.Contains(first+second, "secret") {
					lacks(t, w.Body.String(), "secret-arguments", "secret-result", "secret-progress")
				}
			}
		}
	})
}

func BenchmarkStream(b *testing.B) {
	reply := say(strings.Repeat("word ", 1000))
	for _, c := range []struct {
		name, who string
		hidden    bool
	}{{"admin", "root", false}, {"user", "ann", false}, {"user with a hidden tool", "ann", true}} {
		b.Run(c.name, func(b *testing.B) {
			t := answering("t")
			t.Hidden = c.hidden
			model := freshettest.NewModelFunc(func(*llm.Request) freshettest.Reply { return reply })
			s := newSite(b, server.Options{}, &freshet.Agent{Name: "a", Model: model, Tools: []tool.Tool{t}})
			b.ReportAllocs()
			for b.Loop() {
				s.handler.ServeHTTP(&httptest.ResponseRecorder{}, newRequest(b.Context(), c.who, aguiRoute, chat("", "m")))
			}
		})
	}
}
