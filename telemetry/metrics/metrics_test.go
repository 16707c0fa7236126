package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/telemetry/metrics"
	"github.com/freshet-run/freshet/tool"
)

func finish(t testing.TB, rt *freshet.Runtime, agent *freshet.Agent, transient bool) {
	run, err := rt.Start(t.Context(), agent, freshet.Input{Prompt: "Hi", Terms: intake.Terms{Transient: transient}})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = run.Wait(t.Context())
}

func TestRunsAreCounted(t *testing.T) {
	counts := metrics.New()
	var rt *freshet.Runtime
	synctest.Test(t, func(t *testing.T) {
		rt = freshet.New(&freshet.Options{Monitors: []freshet.Monitor{counts}})
		first, second := mockprovider.Call("slow", "{}"), mockprovider.Say("Done.")
		first.Usage, second.Usage = &llm.Usage{InputTokens: 100, OutputTokens: 10}, &llm.Usage{InputTokens: 200, OutputTokens: 20}
		slow := tool.Tool{Name: "slow", Run: func(context.Context, tool.Call) (string, error) { time.Sleep(3 * time.Second); return "", nil }}
		model := mockprovider.New(t, mockprovider.Chat, first, second).ModelWith(provider.Options{Price: &llm.Price{Input: 1e4, Output: 1e5}})
		finish(t, rt, &freshet.Agent{Name: "a", Model: model, Tools: []tool.Tool{slow}}, false)
		failing := freshettest.NewModel(freshettest.Reply{Text: "One two three", Delay: 2 * time.Second, Err: errors.New("broken")})
		finish(t, rt, &freshet.Agent{Name: `b "\`, Model: failing}, false)
		finish(t, rt, &freshet.Agent{Name: "passing", Model: freshettest.NewModel(freshettest.Say("Hi"))}, true)
	})
	w := httptest.NewRecorder()
	counts.Handler(rt).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, want := range []string{
		`# TYPE freshet_runs_total counter`,
		`freshet_runs_total{agent="a",finish_reason="stop"} 1`,
		`freshet_runs_total{agent="b \"\\",finish_reason="error"} 1`,
		`freshet_runs_total{agent="(inline)",finish_reason="stop"} 1`,
		`freshet_runs_active{agent="a"} 0`,
		`freshet_tokens_total{agent="a",provider="local",model="mock",type="input"} 300`,
		`freshet_tokens_total{agent="a",provider="local",model="mock",type="output"} 30`,
		`freshet_cost_usd_total{agent="a",provider="local",model="mock"} 6`,
		`freshet_tool_duration_seconds_sum{agent="a",tool="slow",outcome="ok"} 3`,
		`freshet_time_to_first_token_seconds_sum{agent="b \"\\",provider="freshettest",model="scripted"} 2`,
		`freshet_model_duration_seconds_sum{agent="b \"\\",provider="freshettest",model="scripted",outcome="error"} 6`,
	} {
		if !strings.Contains(w.Body.String(), want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
	if t.Failed() || strings.Contains(w.Body.String(), "passing") {
		t.Errorf("the metrics are:\n%s", w.Body)
	}
}

// BenchmarkRun shows what counting adds to a run of one model call.
func BenchmarkRun(b *testing.B) {
	agent := &freshet.Agent{Name: "a", Model: freshettest.NewModelFunc(func(*llm.Request) freshettest.Reply { return freshettest.Say("Hi") })}
	for name, monitors := range map[string][]freshet.Monitor{"off": nil, "on": {metrics.New()}} {
		b.Run(name, func(b *testing.B) {
			rt := freshet.New(&freshet.Options{Monitors: monitors})
			b.ReportAllocs()
			for b.Loop() {
				finish(b, rt, agent, false)
			}
		})
	}
}
