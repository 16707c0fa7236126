package webhook_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/webhook"
)

// sink returns the URL of a receiver that answers with status after a delay.
func sink(b *testing.B, status int, delay time.Duration) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-r.Context().Done():
			}
		}
		w.WriteHeader(status)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond)
}

// runAll does n runs at once, and returns them when they have ended.
func (p *process) runAll(n int) []*freshet.Run {
	runs := make([]*freshet.Run, n)
	var group sync.WaitGroup
	for i := range runs {
		group.Go(func() {
			runs[i] = p.start(freshet.Input{})
			_, _ = runs[i].Wait(p.t.Context())
		})
	}
	group.Wait()
	return runs
}

// BenchmarkTokenLatency times each token from the provider's socket to a
// listener. The three kinds of run take turns, so that they share any noise.
func BenchmarkTokenLatency(b *testing.B) {
	const tokens = 300
	var sentAt [tokens]atomic.Pointer[time.Time]
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range tokens {
			time.Sleep(time.Duration(min(i, 1)) * 4 * time.Millisecond)
			sentAt[i].Store(new(time.Now()))
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"word "}}]}`+"\n\n")
			w.(http.Flusher).Flush()
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer upstream.Close()
	store, agent := openSQLite(b), freshet.Agent{Model: mockprovider.Chat.NewModel(provider.Options{BaseURL: upstream.URL})}
	kinds := []string{"none", "dead", "slow"}
	processes := []*process{
		newProcessAt(b, store, agent, upstream.URL, webhook.Options{}),
		newProcessAt(b, store, agent, sink(b, 503, 0), webhook.Options{}),
		newProcessAt(b, store, agent, sink(b, 200, 5*time.Second), webhook.Options{}),
	}
	processes[0].agent.Observer = nil

	var latencies, firsts [3][]time.Duration
	for b.Loop() {
		for kind, p := range processes {
			began, n := time.Now(), 0
			run, err := p.rt.Start(b.Context(), p.agent, freshet.Input{Prompt: "Go."})
			must(b, err)
			for event, err := range run.Events(b.Context()) {
				must(b, err)
				if event.Type == agui.TextMessageContent {
					latencies[kind] = append(latencies[kind], time.Since(*sentAt[n].Load()))
					n++
					if n == 1 {
						firsts[kind] = append(firsts[kind], time.Since(began))
					}
				}
			}
		}
	}
	for kind, name := range kinds {
		b.ReportMetric(median(latencies[kind]), "µs/token-"+name)
		b.ReportMetric(median(firsts[kind]), "µs/first-token-"+name)
	}
}

// BenchmarkThroughput counts events that a receiver has accepted, in batches of
// the default size, from runs on SQLite.
func BenchmarkThroughput(b *testing.B) {
	for _, runs := range []int{1, 50} {
		b.Run(fmt.Sprint(runs, "-runs"), func(b *testing.B) {
			p := newProcessAt(b, openSQLite(b), talker(words(1000), 0), sink(b, 204, 0), webhook.Options{Level: webhook.Verbose, Secret: secret})
			delivered := 0
			for b.Loop() {
				for _, run := range p.runAll(runs) {
					delivered += p.hook.Wait(b.Context(), run).EventsDelivered
				}
			}
			equal(b, delivered, b.N*runs*1004)
			b.ReportMetric(float64(delivered)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// An endless model writes a number of words each time it is told to.
type endless struct {
	llm.Model
	rounds []chan struct{}
	words  int
	paused *sync.WaitGroup
}

func (m endless) Stream(ctx context.Context, _ *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	for _, round := range m.rounds {
		<-round
		for range m.words {
			onDelta(llm.Delta{Text: "word "})
		}
		m.paused.Done()
	}
	<-ctx.Done()
	return llm.Response{}, ctx.Err()
}

// BenchmarkMemoryBehindADeadReceiver reports the heap of 1,000 open runs as
// their backlog grows by 500 events each, or 45 MB in all, a round. The runs
// themselves keep their text, which is 2.5 MB a round.
func BenchmarkMemoryBehindADeadReceiver(b *testing.B) {
	const runs, rounds = 1000, 4
	for b.Loop() {
		model := endless{Model: talker("", 0).Model, words: 500, paused: &sync.WaitGroup{}}
		for range rounds {
			model.rounds = append(model.rounds, make(chan struct{}))
		}
		p := newProcessAt(b, openSQLite(b), freshet.Agent{Model: model}, sink(b, 503, 0), webhook.Options{Level: webhook.Verbose})
		var all []*freshet.Run
		for range runs {
			all = append(all, p.start(freshet.Input{}))
		}
		for i, round := range model.rounds {
			model.paused.Add(runs)
			close(round)
			model.paused.Wait()
			time.Sleep(3 * webhook.DefaultBatchTimeout)
			for _, run := range all {
				equal(b, p.hook.Report(b.Context(), run).EventsPending, 2+(i+1)*model.words)
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // which empties the pools
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapAlloc)/1e6, fmt.Sprint("MB-round-", i+1))
		}
		p.stop()
	}
}

// BenchmarkBesideADeadReceiver times a short run until it is delivered, alone
// and while another agent has 1,000 runs behind a receiver that hangs.
func BenchmarkBesideADeadReceiver(b *testing.B) {
	for _, stuck := range []int{0, 1000} {
		b.Run(fmt.Sprint(stuck, "-stuck"), func(b *testing.B) {
			store, agent := openSQLite(b), talker(words(20), 0)
			healthy := newProcessAt(b, store, agent, sink(b, 204, 0), webhook.Options{})
			agent.Name = "stuck"
			dead := newProcessAt(b, store, agent, sink(b, 204, time.Hour), webhook.Options{})
			dead.sweep()
			dead.runAll(stuck)
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				healthy.run(freshet.Input{})
				times = append(times, time.Since(began))
			}
			b.ReportMetric(median(times), "µs/delivery")
		})
	}
}
