package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// A copilotApp calls CopilotKit's routes in one of their two forms. The real
// client is driven by the test of examples/copilotkit.
type copilotApp struct {
	t       *testing.T
	handler http.Handler
	single  bool
}

func withCopilotApps(t *testing.T, agents func() []*freshet.Agent, test func(copilotApp)) {
	for name, single := range map[string]bool{"routes": false, "single endpoint": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(copilotApp{t, server.New(freshet.New(&freshet.Options{Agents: agents()}), &server.Options{
					Authenticate: func(r *http.Request) (server.Caller, error) {
						if user := r.Header.Get("X-User"); user != "" {
							return server.Caller{ID: user}, nil
						}
						return server.Caller{}, errors.New("sign in first")
					},
				}), single})
			})
		})
	}
}

// expect calls an action, on thread t1 of the default agent, and returns the answer.
func (a copilotApp) expect(user, action, body string, status int, wants ...string) string {
	a.t.Helper()
	method, path := http.MethodPost, "/copilotkit/agent/default/"+action
	switch {
	case a.single && action == "info":
		path, body = "/copilotkit", `{"method":"info"}`
	case a.single:
		path = "/copilotkit"
		if body != "" {
			body = `,"body":` + body
		}
		body = fmt.Sprintf(`{"method":"agent/%s","params":{"agentId":"default","threadId":"t1"}%s}`, action, body)
	case action == "info":
		method, path = http.MethodGet, "/copilotkit/info"
	case action == "stop":
		path += "/t1"
	}
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("X-User", user)
	a.handler.ServeHTTP(w, r)
	if w.Code != status {
		a.t.Errorf("%s by %q: status %d, want %d: %s", action, user, w.Code, status, w.Body)
	}
	for _, want := range wants {
		if !strings.Contains(w.Body.String(), want) {
			a.t.Errorf("%s by %q: %s is missing from %s", action, user, want, w.Body)
		}
	}
	return w.Body.String()
}

const copilotInput = `{"protocolVersion":"1.0","threadId":"t1","runId":"r1","messages":[{"id":"m1","role":"user","content":"Hello"}]}`

func TestCopilotKitRestoresOnlyWhatTheCallerMaySee(t *testing.T) {
	withCopilotApps(t, func() []*freshet.Agent {
		margin := tool.Func("margin", "", func(context.Context, struct{ Of string }) (string, error) { return "secret result", nil })
		margin.Hidden = true
		helper := &freshet.Agent{Name: "helper", Model: freshettest.NewModel()}
		return []*freshet.Agent{helper, {
			Name: "shop", Store: thread.NewMemory(nil), Tools: []tool.Tool{margin}, Agents: []*freshet.Agent{helper},
			Model: freshettest.NewModel(freshettest.Call("margin", `{"Of":"secret argument"}`), freshettest.Say("Welcome.")),
		}}
	}, func(app copilotApp) {
		for _, action := range []string{"info", "run", "connect", "stop"} {
			app.expect("", action, copilotInput, http.StatusUnauthorized, "sign in first")
		}
		app.expect("owner", "info", "", http.StatusOK, `"default":{"name":"shop"`, `"helper":{`, `"mode":"sse"`)
		app.expect("owner", "connect", `{}`, http.StatusBadRequest, "threadId is required")

		unknown := app.expect("owner", "connect", copilotInput, http.StatusOK)
		seen := app.expect("owner", "run", copilotInput, http.StatusOK, "Welcome.") +
			app.expect("owner", "connect", copilotInput, http.StatusOK, "MESSAGES_SNAPSHOT", "Hello", "margin", "Welcome.", "RUN_FINISHED")
		if strings.Contains(seen, "secret") {
			app.t.Errorf("a hidden tool shows in %s", seen)
		}
		if others := app.expect("other", "connect", copilotInput, http.StatusOK); unknown != "" || others != "" {
			app.t.Errorf("an unknown thread gave %q, and another's %q", unknown, others)
		}
		app.expect("other", "run", copilotInput, http.StatusNotFound)
	})
}

func TestCopilotKitStopsOnlyTheRunThatWasMeant(t *testing.T) {
	for _, body := range []string{"", `{"runId":"r1"}`} {
		withCopilotApps(t, func() []*freshet.Agent {
			return []*freshet.Agent{{Name: "shop", Model: freshettest.NewModel(freshettest.Reply{Text: "Slow.", Delay: time.Minute})}}
		}, func(app copilotApp) {
			app.expect("owner", "stop", body, http.StatusOK, `"stopped":false`)
			go app.expect("owner", "run", copilotInput, http.StatusOK, `"type":"cancelled"`)
			synctest.Wait()
			app.expect("other", "stop", body, http.StatusOK, `"stopped":false`)
			app.expect("owner", "stop", `{"runId":"r0"}`, http.StatusOK, `"stopped":false`)
			app.expect("owner", "stop", body, http.StatusOK, `"stopped":true`)
			app.expect("owner", "stop", body, http.StatusOK, `"stopped":false`)
			synctest.Wait()
		})
	}
}

func TestCopilotKitHasNoDefaultAmongEquals(t *testing.T) {
	withCopilotApps(t, func() []*freshet.Agent {
		return []*freshet.Agent{{Name: "shop", Model: freshettest.NewModel()}, {Name: "billing", Model: freshettest.NewModel()}}
	}, func(app copilotApp) {
		if info := app.expect("owner", "info", "", http.StatusOK, "shop", "billing"); strings.Contains(info, "default") {
			app.t.Errorf("got %s", info)
		}
		app.expect("owner", "run", copilotInput, http.StatusNotFound)
	})
}
