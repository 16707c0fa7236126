package server_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/aguicheck"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/webhook"
)

var secrets = []string{"secret-arguments", "secret-progress", "secret-result"}

func secretTool(approval bool) tool.Tool {
	t := answering("secret")
	t.Hidden, t.Approval = true, approval
	return t
}

// views returns all that a caller can read of the thread "t", whose run has ended.
func (s *site) views(who string) string {
	s.t.Helper()
	all := s.get(who, "/v1/threads/t")
	for _, run := range parse[freshet.Thread](s.t, all).Runs {
		all += s.get(who, "/v1/threads/t/runs/"+run.RunID) + s.get(who, "/v1/threads/t/runs/"+run.RunID+"/events")
	}
	return all + s.get(who, "/v1/threads/t/events") + s.expect(200, who, "POST /v1/threads/t/cancel", "") + s.get(who, "/v1/threads") + s.get(who, "/v1/threads/t/timeline")
}

func TestAHiddenToolIsInNoView(t *testing.T) {
	crew := func(approval, inSubagent bool) *freshet.Agent {
		worker := using(secretTool(approval), answering("open"))
		if !inSubagent {
			return worker
		}
		worker.Name = "worker"
		return with(scripted(call("worker", `{"task":"Go"}`), say("Done."), say("Again.")), func(a *freshet.Agent) { a.Agents = []*freshet.Agent{worker} })
	}
	for _, approval := range []bool{false, true} {
		for _, inSubagent := range []bool{false, true} {
			s := newSite(t, server.Options{}, crew(approval, inSubagent))
			seen := s.expect(200, "ann", aguiRoute, chat("t", "m1")) + s.views("ann")
			if approval {
				waiting := parse[freshet.Thread](t, s.get("root", "/v1/threads/t")).Runs[0].Interrupts[0]
				holds(t, asJSON(waiting), "secret-arguments")
				answer := `{"threadId":"t","resume":[` + asJSON(freshet.Approve(waiting.ID, nil)) + `]}`
				seen += s.expect(200, "ann", runRoute, answer, "Accept", "text/event-stream") + s.views("ann")
			}
			// This client holds too little, so it gets a snapshot.
			drifted := strings.Replace(chat("t", "m1"), "}]", `},{"id":"m2","role":"user","content":"More"}]`, 1)
			seen += s.expect(200, "ann", aguiRoute, drifted) + s.views("ann")

			lacks(t, seen, secrets...)
			holds(t, seen, `"toolCallName":"secret"`, "[hidden]", "open-arguments", "open-progress", "open-result")
			holds(t, s.views("root"), "secret-arguments", "secret-result")
		}
	}
}

func TestAHiddenToolStaysSoAtEveryMomentOfARejoin(t *testing.T) {
	var sessions []aguicheck.Session
	synctest.Test(t, func(t *testing.T) {
		reply := mockprovider.Call("secret", `{"a":"secret-arguments","b":"secret-arguments"}`).AndCall("open", `{"q":"open-arguments"}`)
		last := mockprovider.Say("All done.")
		reply.Delay, last.Delay = time.Second, time.Second
		agent := &freshet.Agent{Name: "a", Model: mockprovider.New(t, mockprovider.Chat, reply, last).Model(), Tools: []tool.Tool{secretTool(false), answering("open")}}
		s := newSite(t, server.Options{}, agent)
		s.expect(202, "ann", runRoute, inBackground("t"))
		streams := make(chan string)
		const moments = 16
		for range moments {
			go func() { streams <- s.send("ann", "GET /v1/threads/t/events", "").Body.String() }()
			time.Sleep(time.Second)
			lacks(t, s.get("ann", "/v1/threads/t"), secrets...)
		}
		for range moments {
			stream := <-streams
			lacks(t, stream, secrets...)
			sessions = append(sessions, aguicheck.Session{})
			sessions[len(sessions)-1].Streams = append(sessions[len(sessions)-1].Streams, eventsIn(t, stream))
		}
	})
	for _, v := range aguicheck.Replay(t, sessions) {
		holds(t, asJSON(v.Messages), `{"name":"secret","arguments":"{}"}`, "open-arguments", "[hidden]", "All done.")
	}
}

func TestAHiddenToolStaysSoAfterItsAgentIsGone(t *testing.T) {
	store := thread.NewMemory(nil)
	serve := func(agent *freshet.Agent) *site {
		return siteOn(t, freshet.Options{Store: store, Agents: []*freshet.Agent{agent}}, server.Options{Authenticate: byName})
	}
	lacks(t, serve(using(secretTool(false))).expect(200, "ann", runRoute, prompt("t")), secrets...)
	s := serve(using())
	lacks(t, s.views("ann"), secrets...)
	s.run("ann", prompt("t"))
	lacks(t, s.views("ann"), secrets...)
}

func TestAHiddenCallIsNotShownEvenIfItIsTheCallersToRun(t *testing.T) {
	s := newSite(t, server.Options{}, with(using(secretTool(false)), func(a *freshet.Agent) { a.ManualTools = true }))
	seen := s.expect(200, "ann", runRoute, prompt("t")) + s.views("ann")
	holds(t, seen, "pendingToolCalls")
	lacks(t, seen, secrets...)
}

func TestOnlyAdminsSeeWhatIsBehindTheServer(t *testing.T) {
	const inside = "inside.example"
	receiver := listenOn(t, http.NotFoundHandler())
	hook, _ := webhook.New(receiver, &webhook.Options{RetryAttempts: -1, Logger: quiet})
	agent := scripted(
		freshettest.Reply{Err: &llm.Error{Message: inside, Retryable: true, RetryAfter: time.Millisecond}},
		freshettest.Reply{Calls: []llm.ToolCall{{Name: "fail", Arguments: "{}"}, {Name: "helper", Arguments: `{"task":"Go"}`}}},
		freshettest.Reply{Err: errors.New(inside)},
	)
	agent.System, agent.Observer = "The system prompt.", hook
	agent.Tools = []tool.Tool{{Name: "fail", Run: func(context.Context, tool.Call) (string, error) { return "", errors.New(inside) }}}
	agent.Agents = []*freshet.Agent{{Name: "helper", Model: freshettest.NewModel(freshettest.Reply{Err: errors.New(inside)})}}
	s := newSite(t, server.Options{}, agent)

	seen := s.expect(200, "ann", runRoute, prompt("t"), "Accept", "text/event-stream")
	_ = hook.Close(t.Context())
	seen += s.views("ann")
	holds(t, seen, "freshet.retry", "SUBAGENT_ERROR", "RUN_ERROR", `"status":"parked"`)
	lacks(t, seen, inside, agent.System, "127.0.0.1")
	holds(t, s.views("root"), inside, agent.System, receiver)
}

type absentStore struct{ thread.Store }

var errAbsent = errors.New("db.inside.example is away")

func (absentStore) Read(context.Context, string, int64, int) ([]thread.Entry, error) {
	return nil, errAbsent
}

func (absentStore) Notes(context.Context, string, string, int) ([]thread.Note, error) {
	return nil, errAbsent
}

func TestAStoreThatIsAwayIsNamedOnlyToAdmins(t *testing.T) {
	var log strings.Builder
	s := siteOn(t, freshet.Options{Store: absentStore{thread.NewMemory(nil)}, Agents: []*freshet.Agent{using()}}, server.Options{Authenticate: byName, Logger: logTo(&log)})
	lacks(t, s.expect(503, "ann", runRoute, prompt("t"))+s.expect(503, "ann", "GET /v1/threads/t", "")+s.expect(503, "", "GET /readyz", ""), "inside")
	holds(t, log.String(), errAbsent.Error(), "thread=t")
	holds(t, s.expect(503, "root", runRoute, prompt("t")), errAbsent.Error())
}
