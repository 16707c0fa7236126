package freshet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store/sqlite"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func openSQLite(b *testing.B) (store thread.Store, path string) {
	path = filepath.Join(b.TempDir(), "bench.db")
	store, err := sqlite.Open(b.Context(), path, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { store.Close() })
	return store, path
}

func runToEnd(b *testing.B, rt *freshet.Runtime, agent *freshet.Agent, in freshet.Input) {
	run, err := rt.Start(b.Context(), agent, in)
	if err != nil {
		b.Fatal(err)
	}
	for _, err := range run.Events(b.Context()) {
		if err != nil {
			b.Fatal(err)
		}
	}
}

// callsThenSays makes the calls, and then gives the answer.
func callsThenSays(answer string, calls ...llm.ToolCall) llm.Model {
	return freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		if req.Messages[len(req.Messages)-1].Role == llm.User && len(calls) > 0 {
			return freshettest.Reply{Calls: calls}
		}
		return freshettest.Say(answer)
	})
}

// BenchmarkLongThread runs 10,000 turns of 2 KB on SQLite, with default memory.
// A turn's time swings with the compaction cycle of about 30 turns, so each
// figure is the mean of the 60 around it.
func BenchmarkLongThread(b *testing.B) {
	text := strings.Repeat("lengthy-words-save-scripted-tokens, ", 28)[:1000]
	for _, memory := range []freshet.MemoryType{freshet.MemoryBuffer, freshet.MemorySummary} {
		b.Run(string(memory), func(b *testing.B) {
			for b.Loop() {
				store, path := openSQLite(b)
				rt, agent := freshet.New(&freshet.Options{Store: store}), &freshet.Agent{Name: "a", Model: callsThenSays(text), Memory: freshet.Memory{Type: memory}}
				const turns = 10030
				began := make([]time.Time, turns+1)
				for turn := range turns {
					began[turn] = time.Now()
					runToEnd(b, rt, agent, freshet.Input{Thread: "t", Prompt: text})
				}
				began[turns] = time.Now()
				for _, turn := range []int{100, 10000} {
					b.ReportMetric(began[turn+30].Sub(began[turn-30]).Seconds()*1e3/60, fmt.Sprintf("ms/turn-%d", turn))
				}

				run, err := rt.Threads(nil).Run(b.Context(), "t", "")
				if err != nil {
					b.Fatal(err)
				}
				rejoined := time.Now()
				for _, err := range run.Events(b.Context()) {
					if err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(time.Since(rejoined).Seconds()*1e3, "ms/rejoin")

				store.Close()
				file, err := os.Stat(path)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(file.Size())/(turns*2000), "stored/content")
			}
		})
	}
}

// A timedModel times its deltas until a listener has had the last of them.
type timedModel struct {
	llm.Model
	heard chan struct{}
	took  time.Duration
}

func (m *timedModel) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	began := time.Now()
	response, err := m.Model.Stream(ctx, req, onDelta)
	<-m.heard
	m.took += time.Since(began)
	return response, err
}

// BenchmarkTokenDepth streams 10,000 tokens from an agent or its descendant.
// ns/token is their way from the model to a listener, encoding included. ns/op
// is the whole run, with the other agents' turns and the answer's way back up.
func BenchmarkTokenDepth(b *testing.B) {
	const tokens = 10000
	for _, depth := range []int{0, 3} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			model := &timedModel{Model: callsThenSays(strings.Repeat("word ", tokens)), heard: make(chan struct{})}
			agent := &freshet.Agent{Name: "a", Model: model, Memory: freshet.Memory{MaxContextTokens: 1e6}}
			for range depth {
				agent = &freshet.Agent{Name: "a", Agents: []*freshet.Agent{agent}, Model: callsThenSays("Done.", llm.ToolCall{Name: "a", Arguments: `{"task":"Go"}`})}
			}
			rt := freshet.New(&freshet.Options{Store: thread.NewNone()})
			var encoded []byte
			for b.Loop() {
				run, err := rt.Start(b.Context(), agent, freshet.Input{Prompt: "Go"})
				if err != nil {
					b.Fatal(err)
				}
				left := tokens
				for event, failure := range run.Events(b.Context()) {
					encoded, err = event.AppendJSON(encoded[:0])
					if err != nil || failure != nil {
						b.Fatal(err, failure)
					}
					if event.Type == agui.TextMessageContent {
						left--
						if left == 0 {
							model.heard <- struct{}{}
						}
					}
				}
			}
			b.ReportMetric(float64(model.took.Nanoseconds())/float64(b.N*tokens), "ns/token")
		})
	}
}

// BenchmarkParallelTools is a whole run on SQLite with eight calls of 100 ms.
func BenchmarkParallelTools(b *testing.B) {
	store, _ := openSQLite(b)
	calls := make([]llm.ToolCall, 8)
	for i := range calls {
		calls[i].Name = "slow"
	}
	agent := &freshet.Agent{Name: "a", Model: callsThenSays("Done.", calls...), Store: store}
	agent.Tools = []tool.Tool{runtest.Tool("slow", func(context.Context, tool.Call) (string, error) {
		time.Sleep(100 * time.Millisecond)
		return "ok", nil
	})}
	rt := freshet.New(nil)
	for b.Loop() {
		runToEnd(b, rt, agent, freshet.Input{Prompt: "Go"})
	}
}
