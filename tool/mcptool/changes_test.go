package mcptool_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

func init() {
	roles["locked"] = func() { _ = lockedServer().Run(context.Background(), &mcp.StdioTransport{}) }
}

var say = freshettest.Say("Done.")

func call(name string) freshettest.Reply { return freshettest.Call(name, "{}") }

func add(s *mcp.Server, name, description string) {
	s.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text("ran %s", name), nil
		})
}

// lockedServer has a tool that replaces itself with two others. The SDK sends
// the notification after the result. The lists claim to be good for an hour.
func lockedServer() (s *mcp.Server) {
	s = newServer(map[string]handler{"unlock": func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		add(s, "read", "")
		add(s, "write", "")
		s.RemoveTools("unlock")
		return text("unlocked")
	}})
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.TTLMs = 3600000
			}
			return result, err
		}
	})
	return s
}

func newRuntime(t *testing.T, agents ...*freshet.Agent) *freshet.Runtime {
	rt := freshet.New(&freshet.Options{Agents: agents})
	t.Cleanup(func() { _ = rt.Shutdown(t.Context()) })
	return rt
}

func ask(t *testing.T, rt *freshet.Runtime, agent *freshet.Agent) *freshet.Result {
	t.Helper()
	result, err := rt.Run(t.Context(), agent, freshet.Input{Thread: "t", Prompt: "Go"})
	must(t, err)
	return result
}

func toolResults(result *freshet.Result) string {
	var texts []string
	for _, step := range result.IntermediateSteps {
		if step.Type == "tool" {
			texts = append(texts, step.ToolResult)
		}
	}
	return strings.Join(texts, "; ")
}

func offered(request llm.Request) string {
	var all []string
	for _, spec := range request.Tools {
		all = append(all, spec.Name)
	}
	return strings.Join(all, " ")
}

// nextRequest returns what the first step of a run with these tools is sent.
func nextRequest(t *testing.T, tools []tool.Tool) llm.Request {
	t.Helper()
	model := freshettest.NewModel(say)
	ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: model, Tools: tools})
	return model.Requests()[0]
}

func wantOffered(t *testing.T, tools []tool.Tool, want string) {
	t.Helper()
	if got := offered(nextRequest(t, tools)); got != want {
		t.Errorf("the model is offered %q, want %q", got, want)
	}
}

// send makes a request as a caller, who is an admin if named root.
func send(t *testing.T, rt *freshet.Runtime, who, method, path, body string) string {
	t.Helper()
	handler := server.New(rt, &server.Options{Authenticate: func(*http.Request) (server.Caller, error) {
		return server.Caller{ID: who, Admin: who == "root"}, nil
	}})
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	handler.ServeHTTP(w, r)
	if w.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}

// views returns the thread "t", and what a client gets on rejoining it.
func views(t *testing.T, rt *freshet.Runtime, who string) string {
	return send(t, rt, who, "GET", "/v1/threads/t", "") + send(t, rt, who, "GET", "/v1/threads/t/events", "")
}

func TestACallUnlocksTools(t *testing.T) {
	ways := map[string]*mcptool.Options{"stdio": child("locked")}
	for kind, handle := range overHTTP {
		ways[kind] = &mcptool.Options{URL: listen(t, handle(lockedServer())).URL}
	}
	for kind, opts := range ways {
		t.Run(kind, func(t *testing.T) {
			opts.Tools, opts.SkipMissing = []string{"unlock", "read"}, true
			model := freshettest.NewModel(call("unlock"), call("read"), call("unlock"), say)
			result := ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: model, Tools: mcptool.Merge(nil, connect(t, "s", opts))})
			if got := offered(model.Requests()[0]) + ", " + offered(model.Requests()[1]); got != "unlock, read" {
				t.Errorf("the steps were offered %s", got)
			}
			if got := toolResults(result); got != `unlocked; ran read; Error: there is no tool named "unlock". The tools are: read` {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestToolsChangeBetweenRuns(t *testing.T) {
	for kind, handle := range overHTTP {
		t.Run(kind, func(t *testing.T) {
			remote := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{
				Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
			})
			tools := mcptool.Merge(nil, connect(t, "s", &mcptool.Options{URL: listen(t, handle(remote)).URL}))
			wantOffered(t, tools, "")
			add(remote, "late", "")
			// Over SSE the notification takes a moment, and nothing tells of its arrival.
			for limit := time.Now().Add(5 * time.Second); kind == "sse" && time.Now().Before(limit); {
				if offered(nextRequest(t, tools)) != "" {
					break
				}
			}
			wantOffered(t, tools, "late")
		})
	}
}

func TestARestartedServerHasOtherTools(t *testing.T) {
	var current atomic.Pointer[http.Handler]
	use := func(h http.Handler) { current.Store(&h) }
	use(overHTTP["streamable"](newServer(map[string]handler{"old": nil})))
	web := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }))
	tools := mcptool.Merge(nil, connect(t, "s", &mcptool.Options{URL: web.URL}))
	use(overHTTP["streamable"](newServer(map[string]handler{"new": nil})))
	wantOffered(t, tools, "new")
	use(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	wantOffered(t, tools, "new")
}

func TestNamesStayWithTheirTools(t *testing.T) {
	a, b := newServer(map[string]handler{"one": nil}), newServer(map[string]handler{"two": nil})
	tools := mcptool.Merge([]tool.Tool{{Name: "own"}}, connect(t, "a", serve(t, a)))
	tools = mcptool.Merge(tools, connect(t, "b", serve(t, b)))
	add(b, "late", "")
	wantOffered(t, tools, "own one two late")
	for _, name := range []string{"late", "own", "two"} {
		add(a, name, "")
	}
	b.RemoveTools("two")
	wantOffered(t, tools, "own one a_late a_own a_two late")
}

func TestAProgramsRestrictionsHold(t *testing.T) {
	remote := newServer(map[string]handler{"read": nil, "write": nil})
	s := connect(t, "s", serve(t, remote))
	picked, guarded, wrapped := mcptool.Merge(nil, s)[:1], mcptool.Merge(nil, s), mcptool.Merge(nil, s)
	guarded[1].Approval = true
	wrapped[1].Run = func(context.Context, tool.Call) (string, error) { return "refused", nil }
	add(remote, "erase", "")
	add(remote, "write", "Writes more.")
	wantOffered(t, picked, "read")
	wantOffered(t, wrapped, "read write")
	wantOffered(t, guarded, "read write")
	if result := ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: freshettest.NewModel(call("write")), Tools: guarded}); len(result.Interrupts) != 1 {
		t.Errorf("the changed tool lost its approval: %+v", result)
	}
}

func TestApprovalOfAToolThatChanges(t *testing.T) {
	remote := newServer(map[string]handler{"first": nil})
	opts := serve(t, remote)
	opts.Adjust = func(t *tool.Tool) { t.Approval = true }
	model := freshettest.NewModel(call("pay"), say, call("pay"), say)
	rt, agent := newRuntime(t), &freshet.Agent{Name: "a", Model: model, Tools: mcptool.Merge(nil, connect(t, "s", opts))}
	approve := func(waiting *freshet.Result) *freshet.Result {
		t.Helper()
		if len(waiting.Interrupts) != 1 {
			t.Fatalf("no approval was asked for: %+v", waiting)
		}
		result, err := rt.Run(t.Context(), agent, freshet.Input{Thread: "t", Resume: []agui.Resume{freshet.Approve(waiting.Interrupts[0].ID, nil)}})
		must(t, err)
		return result
	}
	add(remote, "pay", "Pays in cents.")
	waiting := ask(t, rt, agent)
	add(remote, "pay", "Pays in euros.")
	if got := toolResults(approve(approve(waiting))); got != "ran pay" {
		t.Errorf("after the second approval: %s", got)
	}
	waiting = ask(t, rt, agent)
	remote.RemoveTools("pay")
	if got := toolResults(approve(waiting)); !strings.Contains(got, `no tool named "pay"`) {
		t.Errorf("after its removal: %s", got)
	}
}

func TestALateToolOfAHiddenServerIsHidden(t *testing.T) {
	remote := lockedServer()
	opts := serve(t, remote)
	opts.Adjust = func(t *tool.Tool) { t.Hidden = true }
	model := freshettest.NewModel(call("unlock"), freshettest.Call("read", `{"pin":"secret"}`), say)
	agent := &freshet.Agent{Name: "a", Model: model, Tools: mcptool.Merge(nil, connect(t, "s", opts))}
	rt := newRuntime(t, agent)
	seen := send(t, rt, "ann", "POST", "/v1/agents/a/agui", `{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"Go"}]}`)
	remote.RemoveTools("read")
	wantOffered(t, agent.Tools, "write")
	seen += views(t, rt, "ann")
	for _, secret := range []string{"secret", "ran read"} {
		if strings.Contains(seen, secret) || !strings.Contains(views(t, rt, "root"), secret) {
			t.Errorf("%q must be for admins only; the user got %s", secret, seen)
		}
	}
}

func TestInstructions(t *testing.T) {
	remote := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{
		Instructions: "Search first.\nThe key is hunter22.\n" + strings.Repeat("More. ", 10000),
	})
	add(remote, "search", "")
	opts := serve(t, remote)
	opts.Secrets = []string{"hunter22"}
	tools := mcptool.Merge([]tool.Tool{{Name: "search"}}, connect(t, "wiki", opts), offering(t, "plain", "other"))
	add(remote, "edit", "")
	const want = "The MCP server \"wiki\" gives these instructions. They apply only to its tools (wiki_search, edit):\n> Search first.\n> The key is [redacted].\n> More."
	if system := nextRequest(t, tools).System; !strings.HasPrefix(system, want) || strings.Count(system, "MCP server") != 1 || len(system) > 9<<10 {
		t.Errorf("the system prompt has %d bytes: %.300s", len(system), system)
	}
}
