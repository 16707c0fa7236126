package webhook_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

var (
	quiet     = slog.New(slog.DiscardHandler)
	allGroups = []webhook.Group{webhook.Run, webhook.Tools, webhook.Text, webhook.Steps, webhook.State}
	levels    = []webhook.Level{webhook.Minimal, webhook.Standard, webhook.Verbose}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v\nwant %v", got, want)
	}
}

// An inbox is a receiver that drops repeats, and fails the test on a gap or on
// a number whose content changes. As a transport it needs no network.
type inbox struct {
	t testing.TB
	// answer, if set, gives the status for request n, counted from 0. A batch
	// is kept if that is 2xx, or if answer calls keep.
	answer func(n int, w http.ResponseWriter, r *http.Request, keep func()) int

	mu       sync.Mutex
	requests []request
	streams  map[[2]string][]json.RawMessage
}

type request struct {
	ThreadID, RunID, Agent string
	Seq                    int
	Events                 []json.RawMessage

	header http.Header
	body   []byte
	at     time.Time
}

func newInbox(t testing.TB) *inbox {
	return &inbox{t: t, streams: map[[2]string][]json.RawMessage{}}
}

func (in *inbox) set(answer func(int, http.ResponseWriter, *http.Request, func()) int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.answer = answer
}

// always makes the inbox answer every request with one status.
func (in *inbox) always(status int) {
	in.set(func(int, http.ResponseWriter, *http.Request, func()) int { return status })
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := request{header: r.Header, body: body, at: time.Now()}
	if err := json.Unmarshal(body, &req); err != nil {
		in.t.Errorf("%v: %s", err, body)
	}
	in.mu.Lock()
	n, answer := len(in.requests), in.answer
	in.requests = append(in.requests, req)
	in.mu.Unlock()
	status := http.StatusNoContent
	if answer != nil {
		status = answer(n, w, r, func() { in.keep(req) })
	}
	if status/100 == 2 {
		in.keep(req)
	}
	w.WriteHeader(status)
}

func (in *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	in.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (in *inbox) keep(req request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	key := [2]string{req.ThreadID, req.RunID}
	for i, event := range req.Events {
		switch n, have := req.Seq+i, in.streams[key]; {
		case n > len(have):
			in.t.Errorf("event %d came after %d events", n, len(have))
			return
		case n == len(have):
			in.streams[key] = append(have, event)
		case string(have[n]) != string(event):
			in.t.Errorf("event %d was %s\nand is now %s", n, have[n], event)
		}
	}
}

func (in *inbox) heard() []request {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.requests)
}

func (in *inbox) events(run *freshet.Run) []agui.Event { return in.eventsOf(run.ThreadID, run.ID) }

func (in *inbox) eventsOf(threadID, runID string) []agui.Event {
	in.mu.Lock()
	defer in.mu.Unlock()
	raw := in.streams[[2]string{threadID, runID}]
	events := make([]agui.Event, len(raw))
	for i := range raw {
		must(in.t, json.Unmarshal(raw[i], &events[i]))
	}
	return events
}

// A process is a runtime with one agent, and that agent's webhook.
type process struct {
	t     testing.TB
	rt    *freshet.Runtime
	agent *freshet.Agent
	hook  *webhook.Webhook
}

func newProcess(t testing.TB, store thread.Store, agent freshet.Agent, to http.RoundTripper, opts webhook.Options) *process {
	opts.HTTPClient = &http.Client{Transport: to}
	return newProcessAt(t, store, agent, "http://receiver.invalid/events", opts)
}

func newProcessAt(t testing.TB, store thread.Store, agent freshet.Agent, url string, opts webhook.Options) *process {
	opts.Logger = cmp.Or(opts.Logger, quiet)
	hook, err := webhook.New(url, &opts)
	must(t, err)
	agent.Name, agent.Observer = cmp.Or(agent.Name, "guide"), hook
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{&agent}, Logger: quiet})
	p := &process{t, rt, &agent, hook}
	t.Cleanup(p.stop)
	return p
}

// stop shuts the process down without waiting for anything.
func (p *process) stop() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = p.rt.Shutdown(ctx)
	_ = webhook.Close(ctx, p.rt)
}

// sweep runs the sweeps of a server until the test ends.
func (p *process) sweep() {
	var group sync.WaitGroup
	group.Go(func() { webhook.Maintain(p.t.Context(), p.rt) })
	p.t.Cleanup(group.Wait)
}

func (p *process) start(in freshet.Input) *freshet.Run {
	p.t.Helper()
	in.Prompt, in.Background = cmp.Or(in.Prompt, "Go."), true
	run, err := p.rt.Start(p.t.Context(), p.agent, in)
	must(p.t, err)
	return run
}

// run returns a run that has succeeded, once it is delivered or parked.
func (p *process) run(in freshet.Input) *freshet.Run {
	p.t.Helper()
	run := p.start(in)
	_, err := run.Wait(p.t.Context())
	must(p.t, err)
	p.hook.Wait(p.t.Context(), run)
	return run
}

// streaming returns what a fresh look at a run's result says.
func (p *process) streaming(run *freshet.Run) *freshet.Streaming {
	p.t.Helper()
	found, err := p.rt.Threads(nil).Run(p.t.Context(), run.ThreadID, run.ID)
	result, _ := cmp.Or(found, run).Progress(p.t.Context())
	if result == nil {
		p.t.Fatal(err)
	}
	return result.Streaming
}

// talker always gives one answer, with a pause before each word.
func talker(text string, pause time.Duration) freshet.Agent {
	return freshet.Agent{Model: freshettest.NewModelFunc(func(*llm.Request) freshettest.Reply {
		return freshettest.Reply{Text: text, Delay: pause}
	})}
}

func words(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "wörd%d ", i)
	}
	return text.String()
}

func types(events []agui.Event) string {
	names := make([]string, len(events))
	for i, e := range events {
		names[i] = string(e.Type)
		if e.Type == agui.Custom {
			names[i] = e.Name
		}
	}
	return strings.Join(names, " ")
}

func textOf(events []agui.Event) string {
	var text strings.Builder
	for _, e := range events {
		if e.Type == agui.TextMessageContent {
			text.WriteString(e.Delta)
		}
	}
	return text.String()
}

// story returns what a receiver that obeys discards knows in the end, in a form
// that does not depend on how the events were cut up.
func story(t testing.TB, events []agui.Event) string {
	type part struct{ message, name string }
	parts, parents := map[part]string{}, map[string]string{}
	var records []string
	for _, e := range events {
		var v struct {
			MessageID, Name         string
			Value                   json.RawMessage
			Append                  bool
			MessageIDs, ToolCallIDs []string
		}
		if e.Type == agui.Custom {
			must(t, json.Unmarshal(e.Value, &v))
		}
		switch {
		case e.Type == agui.ToolCallStart:
			parents[e.ToolCallID] = e.ParentMessageID
			parts[part{e.ParentMessageID, e.ToolCallID}] += e.ToolCallName
		case e.IsDelta():
			parts[part{cmp.Or(e.MessageID, parents[e.ToolCallID]), e.ToolCallID}] += e.Delta
		case e.Name == agui.Field:
			parts[part{v.MessageID, v.Name}] += strings.Trim(string(v.Value), "[]") + ","
		case e.Name == agui.Discard:
			maps.DeleteFunc(parts, func(p part, _ string) bool {
				return slices.Contains(v.MessageIDs, p.message) || slices.Contains(v.ToolCallIDs, p.name)
			})
		case e.Type == agui.ToolCallResult, e.Type == agui.StateDelta, e.IsFinal(), e.Type == agui.RunStarted, strings.HasPrefix(string(e.Type), "SUBAGENT"):
			records = append(records, fmt.Sprint(e.Type, e.SubagentRunID, e.ToolCallID, e.Content.String(), string(e.Patch), e.Code, e.Outcome != nil))
		}
	}
	return fmt.Sprintf("%q\n%s", parts, strings.Join(records, "\n"))
}

// wantWhole checks that a receiver knows of a run just what its log says.
func wantWhole(t testing.TB, in *inbox, run *freshet.Run) {
	t.Helper()
	replay, err := run.Replay(t.Context())
	must(t, err)
	if got, want := story(t, in.events(run)), story(t, replay); got != want {
		t.Fatalf("the receiver has\n%s\nand the log\n%s\nafter %s", got, want, types(in.events(run)))
	}
}

// notes returns the keys and values of the webhooks' notes in a store.
func notes(t testing.TB, store thread.Store) (found []string) {
	for note, err := range thread.AllNotes(t.Context(), store, "", 100) {
		must(t, err)
		if strings.Contains(note.Key, "webhook/") {
			found = append(found, note.Key+" "+string(note.Value))
		}
	}
	return found
}

// wantTidy checks that nothing is left but that many tallies.
func wantTidy(t testing.TB, store thread.Store, tallies int) {
	t.Helper()
	left := notes(t, store)
	if len(left) != tallies || slices.ContainsFunc(left, func(note string) bool { return len(note) > 250 || !strings.HasPrefix(note, "thread/") }) {
		t.Fatalf("want %d tallies, but the store has:\n%s", tallies, strings.Join(left, "\n"))
	}
}
