//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testservice"
)

var kills = flag.Int("kills", 20, "how often TestSIGKILL kills a server, on each store")

// A shop is an agent that makes three rounds of two calls, and the service that
// they go to: "pay" must never be repeated, and "look" may be.
type shop struct {
	*project
	// hold, if set, is called for each call before it is answered.
	hold func(*http.Request)

	mu    sync.Mutex
	calls map[string][]string // the idempotency keys of each tool and arguments
}

func newShop(t *testing.T, storeURL, heartbeat string) *shop {
	s := &shop{calls: map[string][]string{}}
	model := mock.New(t, mock.Anthropic)
	model.Respond = func(r mock.Request) mock.Reply {
		asked := slices.IndexFunc(r.Messages, func(m mock.Message) bool { return m.Text == "Again" })
		round := (len(r.Messages) - 1) / 3
		if asked >= 0 || round == 3 {
			return mock.Reply{Text: "All three rounds are done.", Delay: time.Millisecond}
		}
		order := fmt.Sprintf(`{"order":"%s-%d"}`, r.Messages[0].Text, round)
		return mock.Reply{Reasoning: "Next round.", Text: "One moment.", Delay: time.Millisecond}.AndCall("pay", order).AndCall("look", order)
	}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.calls[r.URL.Path+string(body)] = append(s.calls[r.URL.Path+string(body)], r.Header.Get("Idempotency-Key"))
		hold := s.hold
		s.mu.Unlock()
		if hold != nil {
			hold(r)
		}
		fmt.Fprint(w, "ok ", r.URL.Path, string(body))
	}))
	t.Cleanup(service.Close)
	s.project = newProject(t, provider(model)+fmt.Sprintf(`
store: %q
server: {heartbeatTimeout: %s}
tools:
  pay: {description: Pay, http: {method: POST, url: "%[3]s/pay"}}
  look: {description: Look, idempotent: true, http: {method: POST, url: "%[3]s/look"}}
agents:
  shop: {model: mock/%s, tools: [pay, look]}
`, storeURL, heartbeat, service.URL, model.Model().Info().Model))
	return s
}

// holdFirstPayment makes the first payment wait, and says when it has begun.
func (s *shop) holdFirstPayment() (begun <-chan struct{}, release func()) {
	paying, released := make(chan struct{}), make(chan struct{})
	var once sync.Once
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hold = func(r *http.Request) {
		if r.URL.Path == "/pay" {
			once.Do(func() {
				close(paying)
				select {
				case <-released:
				case <-r.Context().Done():
				}
			})
		}
	}
	return paying, func() { close(released) }
}

func (s *shop) begin(server *process, thread string) {
	server.call(http.StatusAccepted, "POST", "/v1/agents/shop/runs", fmt.Sprintf(`{"threadId":%q,"prompt":%[1]q,"background":true}`, thread))
}

// verify waits for the thread's run, and checks it against what the shop saw and
// what a client was told before.
func (s *shop) verify(server *process, thread string, told []agui.Event) freshet.Result {
	t := s.t
	t.Helper()
	server.follow(thread)
	whole := decode[freshet.Thread](t, server.call(http.StatusOK, "GET", "/v1/threads/"+thread, ""))
	if len(whole.Runs) != 1 || !whole.Runs[0].Success || len(whole.Runs[0].ModelCalls) < 4 {
		t.Fatalf("thread %s: %+v\n%s", thread, whole.Runs[0], server.output())
	}
	for _, event := range told {
		kept := slices.ContainsFunc(whole.Messages, func(m agui.Message) bool { return m.ID == event.MessageID })
		if event.Type == agui.ToolCallResult && !kept {
			t.Errorf("thread %s lost the result %s", thread, event.Content)
		}
	}
	s.mu.Lock()
	for _, step := range whole.Runs[0].IntermediateSteps {
		if step.Type != "tool" {
			continue
		}
		keys := s.calls["/"+step.ToolName+string(step.ToolArgs)]
		finished := slices.ContainsFunc(told, func(e agui.Event) bool { return e.Type == agui.ToolCallResult && e.ToolCallID == step.ToolCallID })
		switch {
		case len(keys) > 1 && (step.ToolName == "pay" || finished || keys[0] != keys[1]):
			t.Errorf("%s %s ran with the keys %v", step.ToolName, step.ToolArgs, keys)
		case step.IsError && (step.ToolName != "pay" || !strings.Contains(step.ToolResult, "outcome is unknown")), !step.IsError && len(keys) == 0:
			t.Errorf("%s %s ran %d times, and gave %q", step.ToolName, step.ToolArgs, len(keys), step.ToolResult)
		}
	}
	s.mu.Unlock()
	if next := server.result("shop", fmt.Sprintf(`{"threadId":%q,"prompt":"Again"}`, thread)); !next.Success {
		t.Errorf("thread %s took no next turn: %s", thread, next.Error)
	}
	return *whole.Runs[0]
}

func TestSIGKILL(t *testing.T) {
	t.Parallel()
	const sideBySide = 4
	for name, backEnd := range map[string]func(testing.TB) *testservice.Server{"sqlite": nil, "postgres": testservice.Postgres, "redis": testservice.Redis} {
		t.Run(name, func(t *testing.T) {
			newStore := func(testing.TB) string { return "sqlite:shop.db" }
			if backEnd != nil {
				newStore = backEnd(t).NewStore
			}
			var group sync.WaitGroup
			for worker := range sideBySide {
				group.Go(func() {
					t.Run(fmt.Sprint("seed ", worker), func(t *testing.T) {
						killAtRandom(t, newShop(t, newStore(t), "200ms"), rand.New(rand.NewPCG(uint64(worker), 0)), *kills/sideBySide)
					})
				})
			}
			group.Wait()
		})
	}
}

func killAtRandom(t *testing.T, s *shop, random *rand.Rand, times int) {
	const input = `{"threadId":%q,"runId":"r","protocolVersion":"1.0","messages":[{"id":"u","role":"user","content":%[1]q}]}`
	server, resumed := s.serve(), 0
	streamBytes := len(server.call(http.StatusOK, "POST", "/v1/agents/shop/agui", fmt.Sprintf(input, "whole")))
	for i := range times {
		thread := fmt.Sprint("t", i)
		resp, err := server.send("POST", "/v1/agents/shop/agui", fmt.Sprintf(input, thread))
		if err != nil {
			t.Fatal(err)
		}
		// The moment is a point in the stream, and then up to two milliseconds.
		told := make([]byte, random.IntN(streamBytes))
		n, _ := io.ReadFull(resp.Body, told)
		<-time.After(time.Duration(random.IntN(2000)) * time.Microsecond)
		server.kill()
		rest, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		stream := string(told[:n]) + string(rest)

		server = s.serve()
		s.verify(server, thread, parseEvents(t, stream[:strings.LastIndex(stream, "\n")+1]))
		resumed += strings.Count(server.output(), "resumed a run")
	}
	t.Logf("%d of %d kills cut a run off", resumed, times)
	if resumed == 0 {
		t.Error("no kill cut a run off")
	}
}

func TestRecoveryOnDefaultSettings(t *testing.T) {
	t.Parallel()
	s := newShop(t, "sqlite:shop.db", freshet.DefaultHeartbeatTimeout.String())
	paying, _ := s.holdFirstPayment()
	server := s.serve()
	s.begin(server, "t")
	<-paying
	server.kill()

	server = s.serve()
	if aguicheck.Available() {
		verdict := aguicheck.Live(t, server.url+"/v1/threads/t/events", map[string]any{"threadId": "t"}, "--expect", "success")
		contains(t, verdict.Messages[len(verdict.Messages)-1].Content.String(), "All three rounds")
	}
	t.Logf("the run took %d ms in all", s.verify(server, "t", nil).ExecutionTime)
}

func TestSIGTERMDrainsAndReleases(t *testing.T) {
	t.Parallel()
	s := newShop(t, "sqlite:shop.db", "1h") // so only a release lets another go on
	paying, release := s.holdFirstPayment()
	server := s.serve()
	s.begin(server, "t")
	<-paying
	server.signal(syscall.SIGTERM)
	for {
		resp, err := server.send("POST", "/v1/agents/shop/runs", `{"threadId":"other","prompt":"Again"}`)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusServiceUnavailable {
			break
		}
	}
	release()
	<-server.done
	if !server.cmd.ProcessState.Success() {
		t.Fatal(server.output())
	}
	for _, step := range s.verify(s.serve(), "t", nil).IntermediateSteps {
		if step.IsError {
			t.Errorf("%s was cut off", step.ToolName)
		}
	}
}

func TestPausedProcessWritesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, testservice.Redis(t).URL, "1s")
	paying, release := s.holdFirstPayment()
	paused := s.serve()
	resp, err := paused.send("POST", "/v1/agents/shop/agui", `{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"t"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	<-paying
	paused.signal(syscall.SIGSTOP)
	release()
	successor := s.serve()
	s.verify(successor, "t", nil)
	before := s.ok("threads", "export")

	paused.signal(syscall.SIGCONT)
	stream, _ := io.ReadAll(resp.Body)
	contains(t, string(stream), "another process took over")
	if s.ok("threads", "export") != before || len(s.calls) != 6 {
		t.Errorf("the old owner changed the thread, or made calls: %v", s.calls)
	}
}

func TestStoreRestartsInMidRun(t *testing.T) {
	t.Parallel()
	for name, backEnd := range map[string]func(testing.TB) *testservice.Server{"postgres": testservice.Postgres, "redis": testservice.Redis} {
		t.Run(name, func(t *testing.T) {
			database := backEnd(t)
			s := newShop(t, database.URL, "10s")
			paying, release := s.holdFirstPayment()
			server := s.serve()
			s.begin(server, "t")
			<-paying
			database.Stop()
			release()
			if refusal := server.call(http.StatusServiceUnavailable, "POST", "/v1/agents/shop/runs", `{"prompt":"Again"}`); strings.Contains(refusal, testservice.Password) {
				t.Errorf("the password is in %s", refusal)
			}
			database.Start()
			s.verify(server, "t", nil)
		})
	}
}

func TestRunFinishesItsThreadsCrashedRunFirst(t *testing.T) {
	t.Parallel()
	s := newShop(t, "sqlite:shop.db", "200ms")
	paying, _ := s.holdFirstPayment()
	cmd := s.command("run", "--thread", "t", "t")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-paying
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	s.ok("run", "--thread", "t", "Again")
	whole := decode[freshet.Thread](t, s.ok("threads", "show", "--json", "t"))
	if len(whole.Runs) != 2 || !whole.Runs[0].Success || whole.Runs[0].ToolsExecuted != 6 {
		t.Errorf("%+v", whole.Runs[0])
	}
}
