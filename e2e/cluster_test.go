//go:build unix

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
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

	"github.com/jackc/pgx/v5"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testservice"
)

var measure = flag.Bool("measure", false, "run TestReplicas on default settings, and hold it to the promised times")

const (
	fleetClients = 12
	fleetAnswer  = "Both orders are paid for."
	// stuckAfter only turns a hang into a report.
	stuckAfter = 2 * time.Minute
)

// A fleet is three servers on one PostgreSQL, and all that they talk to. Each
// run has a thread of its own, whose name is also its prompt.
type fleet struct {
	*project
	database *testservice.Server

	mu       sync.Mutex
	replicas [3]*process
	accepted []string
	asked    map[string]int               // model calls, by thread
	paid     map[string]int               // by order
	hooks    map[string][]json.RawMessage // by thread
	ticks    []time.Time                  // when the model sent each token of thread "ticker"
}

// newFleet starts no server yet. settings is the value of "server".
func newFleet(t *testing.T, settings string) *fleet {
	f := &fleet{database: testservice.Postgres(t), asked: map[string]int{}, paid: map[string]int{}, hooks: map[string][]json.RawMessage{}}
	model := mock.New(t, mock.Chat)
	model.Respond = f.respond
	mux := http.NewServeMux()
	mux.HandleFunc("/pay", f.pay)
	mux.HandleFunc("/hook", f.hear)
	mux.HandleFunc("/ticker/", f.tick)
	outside := httptest.NewServer(mux)
	t.Cleanup(outside.Close)

	f.project = newProject(t, provider(model)+fmt.Sprintf(`  ticker: {wire: openai-chat, baseURL: "%[3]s/ticker"}
store: %[1]q
server: %[2]s
tools:
  pay: {description: Pay, http: {method: POST, url: "%[3]s/pay"}}
agents:
  shop: {model: mock/mock, tools: [pay], webhook: {url: "%[3]s/hook"}}
  ticker: {model: ticker/clock}
`, f.database.URL, settings, outside.URL))
	return f
}

// respond pays twice and then answers. The first reply in a thread named
// "stalled…" never ends, so that only a takeover gets its run further.
func (f *fleet) respond(r mock.Request) mock.Reply {
	thread, round := r.Messages[0].Text, len(r.Messages)/2
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked[thread]++
	switch {
	case f.asked[thread] == 1 && strings.HasPrefix(thread, "stalled"):
		return mock.Reply{Text: "This is abandoned.", Stall: true}
	case round == 2:
		return mock.Reply{Text: fleetAnswer, Delay: 20 * time.Millisecond}
	}
	return mock.Reply{Text: "One moment.", Delay: 20 * time.Millisecond}.AndCall("pay", fmt.Sprintf(`{"order":"%s-%d"}`, thread, round))
}

func (f *fleet) pay(w http.ResponseWriter, r *http.Request) {
	if order, err := io.ReadAll(r.Body); err == nil {
		f.mu.Lock()
		f.paid[string(order)]++
		f.mu.Unlock()
		<-time.After(30 * time.Millisecond)
		fmt.Fprint(w, "paid")
	}
}

// hear is a receiver that insists on the numbers, and fails now and then.
func (f *fleet) hear(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		ThreadID string
		Seq      int
		Events   []json.RawMessage
	}
	if json.NewDecoder(r.Body).Decode(&batch) != nil {
		return // its sender was killed
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, event := range batch.Events {
		switch had, n := f.hooks[batch.ThreadID], batch.Seq+i; {
		case n == len(had):
			f.hooks[batch.ThreadID] = append(had, event)
		case n > len(had):
			f.t.Errorf("thread %s: event %d came after only %d", batch.ThreadID, n, len(had))
		case string(had[n]) != string(event):
			f.t.Errorf("thread %s: event %d was %s, and is now %s", batch.ThreadID, n, had[n], event)
		}
	}
	if rand.IntN(100) == 0 {
		w.WriteHeader(http.StatusBadGateway)
	}
}

// tick is a model that streams a token every 20 ms until it is cancelled.
func (f *fleet) tick(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for n := 0; r.Context().Err() == nil; n++ {
		f.mu.Lock()
		f.ticks = append(f.ticks, time.Now())
		f.mu.Unlock()
		fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"%d \"}}]}\n\n", n)
		w.(http.Flusher).Flush()
		<-time.After(20 * time.Millisecond)
	}
}

// until returns once done, which is called with the fleet locked, is true.
func (f *fleet) until(what string, done func() bool) {
	f.t.Helper()
	for began, tick := time.Now(), time.Tick(5*time.Millisecond); ; <-tick {
		f.mu.Lock()
		ok := done()
		f.mu.Unlock()
		if ok {
			return
		}
		if time.Since(began) > stuckAfter {
			f.t.Fatalf("still waiting for %s\n%s", what, f.replicas[0].output())
		}
	}
}

func backgroundRun(thread string) string {
	return fmt.Sprintf(`{"threadId":%q,"prompt":%[1]q,"background":true}`, thread)
}

// client queues one run after another, as a careful caller behind a load
// balancer would: it repeats a request, with its key, until it is accepted.
func (f *fleet) client(ctx context.Context, name int) {
	impatient := &http.Client{Timeout: time.Second}
	for n := 0; ctx.Err() == nil; n++ {
		thread := fmt.Sprintf("t%d.%d", name, n)
		for accepted := false; !accepted && f.t.Context().Err() == nil; <-time.After(250 * time.Millisecond) {
			f.mu.Lock()
			url := f.replicas[rand.IntN(len(f.replicas))].url
			f.mu.Unlock()
			req, _ := http.NewRequest(http.MethodPost, url+"/v1/agents/shop/runs", strings.NewReader(backgroundRun(thread)))
			req.Header.Set("Idempotency-Key", thread)
			if resp, err := impatient.Do(req); err == nil {
				accepted = resp.StatusCode == http.StatusAccepted
				if !accepted && resp.StatusCode != http.StatusServiceUnavailable {
					f.t.Errorf("thread %s: status %d", thread, resp.StatusCode)
				}
				resp.Body.Close()
			}
		}
		f.mu.Lock()
		f.accepted = append(f.accepted, thread)
		f.mu.Unlock()
	}
}

// carryOn waits until the clients have got some more runs in.
func (f *fleet) carryOn() {
	want := 0
	f.until("more runs", func() bool {
		if want == 0 {
			want = len(f.accepted) + 2*fleetClients
		}
		return len(f.accepted) >= want
	})
}

func (f *fleet) connect() *pgx.Conn {
	conn, err := pgx.Connect(f.t.Context(), f.database.URL)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// leader returns the replica that River has elected.
func (f *fleet) leader() (i int) {
	conn := f.connect()
	f.until("a leader", func() bool {
		var id string
		_ = conn.QueryRow(f.t.Context(), "SELECT leader_id FROM freshet_river.river_leader").Scan(&id)
		i = slices.IndexFunc(f.replicas[:], func(p *process) bool { return strings.Contains(id, fmt.Sprintf("/%d/", p.cmd.Process.Pid)) })
		return i >= 0
	})
	return i
}

// open makes a request, and returns its answer once that has begun.
func (f *fleet) open(replica int, method, path, body string, headers ...string) io.ReadCloser {
	resp, err := f.replicas[replica%len(f.replicas)].send(method, path, body, headers...)
	if err != nil || resp.StatusCode != http.StatusOK {
		f.t.Fatalf("%s %s: %v, %v", method, path, resp, err)
	}
	f.t.Cleanup(func() { resp.Body.Close() })
	return resp.Body
}

// strike does something to a replica that has a run in hand, which a client is
// watching from the next. That client must see the run to its end.
func (f *fleet) strike(victim int, name string, limit time.Duration, blow func(*process)) {
	thread := fmt.Sprintf("stalled.%s.%d", name, victim)
	f.open(victim, "POST", "/v1/agents/shop/runs", backgroundRun(thread), "Accept", "text/event-stream")
	f.until(thread, func() bool { return f.asked[thread] > 0 })
	watched := f.open(victim+1, "GET", "/v1/threads/"+thread+"/events", "")

	began := time.Now()
	blow(f.replicas[victim])
	f.until("the takeover of "+thread, func() bool { return f.asked[thread] > 1 })
	f.report("takeover after "+name, time.Since(began), limit)
	stream, _ := io.ReadAll(watched)
	contains(f.t, string(stream), `"RUN_FINISHED"`)
	if aguicheck.Available() {
		held, _ := json.Marshal(aguicheck.Recorded(f.t, parseEvents(f.t, string(stream)), nil).Messages)
		if strings.Contains(string(held), "abandoned") || strings.Count(string(held), fleetAnswer) != 1 {
			f.t.Errorf("the watcher of %s holds %s", thread, held)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.accepted = append(f.accepted, thread)
}

// replace starts a new replica once an old one has ended.
func (f *fleet) replace(i int) {
	<-f.replicas[i].done
	fresh := f.serve()
	f.mu.Lock()
	f.replicas[i] = fresh
	f.mu.Unlock()
	f.carryOn()
}

func (f *fleet) report(what string, took, limit time.Duration) {
	f.t.Logf("%s: %v", what, took.Round(time.Millisecond))
	if *measure && took > limit {
		f.t.Errorf("that is more than %v", limit)
	}
}

// watchTokens follows a turn that never ends, and cancels it, from other replicas.
func (f *fleet) watchTokens(count int) {
	f.open(0, "POST", "/v1/agents/ticker/runs", `{"threadId":"ticker","prompt":"Go","background":true}`, "Accept", "text/event-stream")
	lines := bufio.NewScanner(f.open(1, "GET", "/v1/threads/ticker/events", ""))
	var delays []time.Duration
	for len(delays) < count && lines.Scan() {
		for _, event := range parseEvents(f.t, lines.Text()) {
			if event.IsDelta() {
				f.mu.Lock()
				delays = append(delays, time.Since(f.ticks[decode[int](f.t, strings.Fields(event.Delta)[0])]))
				f.mu.Unlock()
			}
		}
	}
	slices.Sort(delays)
	if len(delays) < count {
		f.t.Fatalf("only %d tokens came", len(delays))
	}
	f.report("token delay, median", delays[count/2], 250*time.Millisecond)
	f.report("token delay, longest", delays[count-1], 250*time.Millisecond)

	f.open(2, "POST", "/v1/threads/ticker/cancel", "")
	var last string
	for lines.Scan() {
		last += lines.Text()
	}
	contains(f.t, last, `"type":"cancelled"`)
}

// delivered returns all that the webhook gets of a run.
func (f *fleet) delivered(thread string) (events []agui.Event) {
	f.until("the last webhook of "+thread, func() bool {
		events = events[:0]
		for _, event := range f.hooks[thread] {
			events = append(events, decode[agui.Event](f.t, string(event)))
		}
		return len(events) > 0 && events[len(events)-1].IsFinal()
	})
	return events
}

// verify checks one accepted run, and returns how many of its calls were cut off.
func (f *fleet) verify(thread string) (cutOff int) {
	t := f.t
	events := f.delivered(thread)
	runs := decode[freshet.Thread](t, f.replicas[0].call(http.StatusOK, "GET", "/v1/threads/"+thread, "")).Runs
	result := runs[0]
	// A machine can be so slow that owners lapse for no reason, or that the
	// database takes longer to restart than a write waits.
	excused := !*measure && (strings.Contains(result.Error, "was given up") || strings.Contains(result.Error, "could not be written"))
	if excused {
		t.Logf("thread %s: %s", thread, result.Error)
	} else if len(runs) != 1 || result.Output != fleetAnswer || !result.Success || result.ToolsExecuted != 2 {
		t.Errorf("thread %s has %d runs: %+v", thread, len(runs), result)
	}
	counts := map[agui.EventType]int{}
	for _, event := range events {
		counts[event.Type]++
	}
	if events[0].Type != agui.RunStarted || !excused && (counts[agui.RunStarted] != 1 || counts[agui.RunFinished] != 1 || counts[agui.RunError] != 0 || counts[agui.ToolCallResult] != 2) {
		t.Errorf("the webhook of %s got %v", thread, counts)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, step := range result.IntermediateSteps {
		if step.Type != "tool" {
			continue
		}
		if n := f.paid[string(step.ToolArgs)]; n > 1 || n == 0 && !step.IsError {
			t.Errorf("%s was paid %d times, and gave %q", step.ToolArgs, n, step.ToolResult)
		}
		if step.IsError {
			cutOff++
		}
	}
	return cutOff
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	settings, tokens := "{heartbeatTimeout: 2s}", 20
	if *measure {
		settings, tokens = "{}", 500
	}
	f := newFleet(t, settings)
	for i := range f.replicas {
		f.replicas[i] = f.serve()
	}
	load, stopLoad := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for name := range fleetClients {
		clients.Go(func() { f.client(load, name) })
	}
	f.carryOn()
	f.watchTokens(tokens)

	leader := f.leader()
	f.strike(leader, "SIGKILL", 15*time.Second, (*process).kill)
	f.replace(leader)

	paused := (leader + 1) % len(f.replicas)
	f.strike(paused, "SIGSTOP", 15*time.Second, func(p *process) { p.signal(syscall.SIGSTOP) })
	f.replicas[paused].signal(syscall.SIGCONT)
	f.carryOn()

	f.database.Stop()
	f.database.Start()
	f.carryOn()

	for i := range f.replicas {
		f.strike(i, "SIGTERM", 2*time.Second, func(p *process) { p.signal(syscall.SIGTERM) })
		old := f.replicas[i]
		f.replace(i)
		if !old.cmd.ProcessState.Success() {
			t.Errorf("a replica did not end well:\n%s", old.output())
		}
	}

	stopLoad()
	clients.Wait()
	cutOff := 0
	for _, thread := range f.accepted {
		cutOff += f.verify(thread)
	}
	t.Logf("%d runs, in which %d calls were cut off and not repeated", len(f.accepted), cutOff)
}

func TestQueuedRuns(t *testing.T) {
	t.Parallel()
	const route = "/v1/agents/shop/runs"
	f := newFleet(t, "{limits: {maxRuns: 1}}")
	only := f.serve()
	f.replicas[0] = only
	only.call(http.StatusAccepted, "POST", route, backgroundRun("stalled"))
	f.until("the first run", func() bool { return f.asked["stalled"] > 0 })

	// The count of waiting runs is a moment old, so there may be a refusal first.
	queue := func(thread string) {
		f.until("room in the queue", func() bool {
			resp, err := only.send("POST", route, backgroundRun(thread))
			return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusAccepted
		})
	}
	queue("withdrawn")
	only.call(http.StatusServiceUnavailable, "POST", route, backgroundRun("surplus"))
	only.call(http.StatusOK, "POST", "/v1/threads/withdrawn/cancel", "")
	if events := f.delivered("withdrawn"); len(events) != 2 || events[0].Type != agui.RunStarted || events[1].Outcome.Type != agui.Cancelled {
		t.Errorf("the webhook got %+v", events)
	}

	queue("next")
	only.call(http.StatusOK, "POST", "/v1/threads/stalled/cancel", "")
	f.verify("next")
}

func TestRetentionOnPostgres(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "{retention: 1s}")
	f.replicas[0] = f.serve()
	f.replicas[0].result("shop", `{"threadId":"old","prompt":"old"}`)
	f.until("the deletion", func() bool {
		return !strings.Contains(f.replicas[0].call(http.StatusOK, "GET", "/v1/threads", ""), `"old"`)
	})
}

func TestRoleThatMayCreateNoSchema(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "{}")
	if _, err := f.connect().Exec(t.Context(), fmt.Sprintf("CREATE ROLE humble LOGIN PASSWORD '%s'; GRANT CREATE ON SCHEMA public TO humble", testservice.Password)); err != nil {
		t.Fatal(err)
	}
	f.replicas[0] = f.serve("--store", strings.Replace(f.database.URL, "test:", "humble:", 1))
	contains(t, f.replicas[0].output(), "there is no queue")
	f.replicas[0].call(http.StatusAccepted, "POST", "/v1/agents/shop/runs", backgroundRun("t"))
	f.verify("t")
}
