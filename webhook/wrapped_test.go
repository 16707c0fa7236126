package webhook_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

// embedder overrides Observe and inherits Report.
type embedder struct{ freshet.Observer }

func (e embedder) Observe(ctx context.Context, run *freshet.Run, past []agui.Event) (freshet.Observation, error) {
	return e.Observer.Observe(ctx, run, past)
}

// forwarder passes on both methods, and changes the report that comes back.
type forwarder struct{ inner freshet.Observer }

func (f *forwarder) Observe(ctx context.Context, run *freshet.Run, past []agui.Event) (freshet.Observation, error) {
	return f.inner.Observe(ctx, run, past)
}

func (f *forwarder) Report(ctx context.Context, run *freshet.Run) *freshet.Streaming {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	report := f.inner.Report(ctx, run)
	report.WebhookURL = "hidden for " + run.Agent
	return report
}

var wrappers = map[string]func(freshet.Observer) freshet.Observer{
	"embedded":  func(o freshet.Observer) freshet.Observer { return embedder{o} },
	"forwarded": func(o freshet.Observer) freshet.Observer { return &forwarder{o} },
	"twice":     func(o freshet.Observer) freshet.Observer { return embedder{&forwarder{o}} },
}

func newWrappedProcess(t *testing.T, store thread.Store, in *inbox, wrap func(freshet.Observer) freshet.Observer) *process {
	hook, err := webhook.New("http://receiver.invalid/events", &webhook.Options{HTTPClient: &http.Client{Transport: in}, Logger: quiet})
	must(t, err)
	agent := talker(words(20), 100*time.Millisecond)
	agent.Name, agent.Observer = "guide", wrap(hook)
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{&agent}, Logger: quiet})
	p := &process{t, rt, &agent, hook}
	t.Cleanup(p.stop)
	return p
}

func TestAWrappedWebhookIsSweptAfterACrash(t *testing.T) {
	for name, wrap := range wrappers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, memory := newInbox(t), thread.NewMemory(nil)
				store, dead := killableStore(memory)
				run := newWrappedProcess(t, store, in, wrap).start(freshet.Input{})
				time.Sleep(1500 * time.Millisecond)
				dead.Store(true)

				next := newWrappedProcess(t, memory, in, wrap)
				next.sweep()
				time.Sleep(2 * time.Minute)
				wantWhole(t, in, run)
				equal(t, next.streaming(run).Status, "delivered")
			})
		})
	}
}

func TestAWrappedWebhookIsCountedRedeliveredAndClosed(t *testing.T) {
	for name, wrap := range wrappers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := newInbox(t)
				in.always(http.StatusNotFound)
				p := newWrappedProcess(t, thread.NewMemory(nil), in, wrap)
				equal(t, webhook.Of(p.agent), p.hook)
				run := p.run(freshet.Input{})

				backlogs, err := webhook.Backlogs(t.Context(), p.rt)
				must(t, err)
				equal(t, backlogs["guide"].ParkedRuns, 1)

				in.always(http.StatusOK)
				_, err = webhook.Redeliver(t.Context(), p.rt)
				must(t, err)
				wantWhole(t, in, run)

				must(t, webhook.Close(t.Context(), p.rt))
				if _, err := p.rt.Start(t.Context(), p.agent, freshet.Input{Prompt: "Go."}); err == nil {
					t.Error("a run started after its webhook was closed")
				}
			})
		})
	}
}

// bystander is an observer that has no webhook inside.
type bystander struct{ freshet.Observer }

func (bystander) Report(context.Context, *freshet.Run) *freshet.Streaming { return nil }

func TestOfAnAgentWithoutAWebhook(t *testing.T) {
	equal(t, webhook.Of(&freshet.Agent{}), nil)
	equal(t, webhook.Of(&freshet.Agent{Observer: bystander{}}), nil)
}
