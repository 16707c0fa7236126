package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/webhook"
)

const webhookSecret = "whsec_dGhlIHRlc3RzJyBvd24gc2lnbmluZyBrZXku"

// A hookReceiver takes the batches of one run. It checks even those that it
// refuses: a number keeps its content, and none is skipped.
type hookReceiver struct {
	t      *testing.T
	url    string
	status atomic.Int32

	mu       sync.Mutex
	seen     []agui.Event
	accepted int
	changed  chan struct{}
}

func newHookReceiver(t *testing.T, status int32) *hookReceiver {
	r := &hookReceiver{t: t, changed: make(chan struct{}, 1)}
	r.status.Store(status)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *hookReceiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var batch webhook.Batch
	if body, err := io.ReadAll(req.Body); err != nil || json.Unmarshal(body, &batch) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if batch.Seq > r.accepted {
		r.t.Errorf("event %d came after %d were accepted", batch.Seq, r.accepted)
		return
	}
	for i, event := range batch.Events {
		if n := batch.Seq + i; n == len(r.seen) {
			r.seen = append(r.seen, event)
		} else if !reflect.DeepEqual(r.seen[n], event) {
			r.t.Errorf("event %d was %+v, and is now %+v", n, r.seen[n], event)
		}
	}
	status := int(r.status.Load())
	w.WriteHeader(status)
	if status == http.StatusOK {
		r.accepted = max(r.accepted, batch.Seq+len(batch.Events))
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// await returns all events once one of a type has been posted.
func (r *hookReceiver) await(kind agui.EventType) []agui.Event {
	r.t.Helper()
	for patience := time.After(time.Minute); ; {
		r.mu.Lock()
		seen := slices.Clone(r.seen)
		r.mu.Unlock()
		if slices.ContainsFunc(seen, func(e agui.Event) bool { return e.Type == kind }) {
			return seen
		}
		select {
		case <-r.changed:
		case <-patience:
			r.t.Fatalf("no %s in %+v", kind, seen)
		}
	}
}

func hookedProject(t *testing.T, mock *mockprovider.Server, url, more string) *project {
	return newProject(t, provider(mock)+fmt.Sprintf(`server: {heartbeatTimeout: 1s}
agents:
  support:
    model: mock/model
    webhook: {url: %q, secret: %s, batchTimeout: 300ms, retryDelay: 20ms, %s}
`, url, webhookSecret, more))
}

func TestWebhookOutlastsItsServerInMidMessage(t *testing.T) {
	for name, stop := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "terminated": syscall.SIGTERM, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := mockprovider.New(t, mockprovider.Chat, mockprovider.Reply{Text: "This is cut off", Stall: true}, mockprovider.Say("It ships today."))
			receiver := newHookReceiver(t, http.StatusServiceUnavailable)
			p := hookedProject(t, mock, receiver.url, "batchSize: 3, retryAttempts: 1000")
			first := p.serve()
			first.call(http.StatusAccepted, http.MethodPost, "/v1/agents/support/runs", `{"prompt":"Where is it?","threadId":"t","background":true}`)
			receiver.await(agui.TextMessageContent)
			first.signal(stop)
			if stop != syscall.SIGSTOP {
				<-first.done
			}

			if rejoined := p.serve().follow("t"); rejoined[len(rejoined)-1].Type != agui.RunFinished {
				t.Fatalf("the run did not finish: %+v", rejoined)
			}
			first.signal(syscall.SIGCONT)
			receiver.status.Store(http.StatusOK)
			events := receiver.await(agui.RunFinished)

			var discard struct{ MessageIDs []string }
			for _, e := range events {
				if e.Name == agui.Discard {
					discard = decode[struct{ MessageIDs []string }](t, string(e.Value))
				}
			}
			kept := slices.DeleteFunc(aguicheck.Recorded(t, events, nil).Messages, func(m agui.Message) bool { return slices.Contains(discard.MessageIDs, m.ID) })
			if len(discard.MessageIDs) != 1 || len(kept) != 1 || kept[0].Content.String() != "It ships today." {
				t.Errorf("discarded %v and kept %+v", discard, kept)
			}
		})
	}
}

func TestRunSaysWhatIsLeftAndRedeliverSendsIt(t *testing.T) {
	t.Parallel()
	receiver := newHookReceiver(t, http.StatusServiceUnavailable)
	p := hookedProject(t, mockprovider.New(t, mockprovider.Chat, mockprovider.Say("It ships today.")), receiver.url, "level: minimal")
	out := p.run("run", "--format", "json", "--thread", "t", "Where is it?")
	if result := decode[freshet.Result](t, out.stdout); out.code != 0 || result.Streaming.Status != "parked: HTTP 503" {
		t.Errorf("%+v", out)
	}
	contains(t, out.stderr, "0 events delivered, 5 pending", "freshet webhook redeliver")
	if out := p.run("webhook", "redeliver"); out.code != 1 {
		t.Errorf("%+v", out)
	}
	if out := p.run("webhook", "test", "--json"); out.code != 1 || decode[webhook.TestResult](t, out.stdout).Status != 503 {
		t.Errorf("%+v", out)
	}

	receiver.status.Store(http.StatusOK)
	contains(t, p.ok("webhook", "redeliver"), "thread t", "5 events delivered, 0 pending (delivered)")
	contains(t, p.ok("webhook", "redeliver"), "Nothing is waiting")
	contains(t, p.serve().call(http.StatusOK, http.MethodGet, "/v1/threads/t", ""), `"eventsDelivered":5`, `"status":"delivered"`)
	aguicheck.Recorded(t, receiver.await(agui.RunFinished), nil)
}

func TestWebhookListen(t *testing.T) {
	t.Parallel()
	listener := newProject(t, "").start("webhook", "listen", "--addr", "127.0.0.1:0", "--secret", webhookSecret)
	p := hookedProject(t, mockprovider.New(t, mockprovider.Chat, mockprovider.Say("It ships\x1b[2J today.")), listener.url, "batchSize: 2")
	contains(t, p.ok("webhook", "test"), "The webhook works")
	result := decode[freshet.Result](t, p.ok("run", "--store", "none", "--format", "json", "Where is it?"))
	if s := result.Streaming; s.Status != "delivered" || s.EventsDelivered < 5 {
		t.Errorf("%+v", s)
	}
	listener.call(http.StatusUnauthorized, http.MethodPost, "/", `{"threadId":"t","runId":"forged","seq":0,"events":[]}`)
	listener.terminate()
	contains(t, listener.output(), "[a test arrived]", "support, thread "+result.ThreadID, "It ships␛[2J today.\n[finished: success]", "[refused a request")

	open := newProject(t, "").start("webhook", "listen", "--addr", "127.0.0.1:0")
	const delta = `{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"%s "}`
	for seq, words := range [][2]string{{"one", "two"}, {"two", "three"}} {
		for range 2 {
			open.call(http.StatusNoContent, http.MethodPost, "/", fmt.Sprintf(`{"runId":"r","seq":%d,"events":[`+delta+`,`+delta+`]}`, seq, words[0], words[1]))
		}
	}
	open.call(http.StatusBadRequest, http.MethodPost, "/", "hello")
	open.terminate()
	if !strings.Contains(open.output(), "\none two three \n") {
		t.Error(open.output())
	}
}

func TestBadWebhookSettingsAreRefusedOnLoading(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"{level: minimal}":          "url",
		"{url: ops.example/events}": "webhook.url",
		"{url: 'https://ops.example', auth: {basic: {username: a}}}": "password",
	} {
		out := newProject(t, "agents:\n  support:\n    model: ollama/qwen3\n    webhook: "+setting+"\n").run("check")
		contains(t, out.stderr, want)
		if out.code != 2 {
			t.Errorf("%s: %+v", setting, out)
		}
	}
}

func TestRedeliverFindsAnAgentsOwnStore(t *testing.T) {
	t.Parallel()
	receiver := newHookReceiver(t, http.StatusNotFound)
	p := newProject(t, provider(mockprovider.New(t, mockprovider.Chat, mockprovider.Say("It ships today.")))+fmt.Sprintf(`stores: {own: "sqlite:own.db"}
agents:
  plain: {model: mock/model}
  support: {model: mock/model, store: own, webhook: {url: %q}}
`, receiver.url))
	p.ok("run", "--agent", "support", "Where is it?")
	receiver.status.Store(http.StatusOK)
	contains(t, p.ok("webhook", "redeliver"), "0 pending (delivered)")
	contains(t, p.run("webhook", "redeliver", "--agent", "plain").stderr, "agent plain has no webhook")
}
