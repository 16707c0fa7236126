// Package metrics counts a runtime's work, for Prometheus:
//
//	counts := metrics.New()
//	rt := freshet.New(&freshet.Options{Monitors: []freshet.Monitor{counts}})
//	handler := server.New(rt, &server.Options{Metrics: counts.Handler(rt)})
//
// Labels come only from the agents that the program has set up, so callers
// cannot add series.
package metrics

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	prom "github.com/VictoriaMetrics/metrics"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/webhook"
)

// inline stands for every name that came with a request.
const inline = "(inline)"

var buckets = []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// Metrics is a [freshet.Monitor].
type Metrics struct {
	set *prom.Set

	mu     sync.RWMutex
	series map[series]any
}

// A series is a metric's name, then the names and values of its labels. It can
// be looked up without building its text.
type series [9]string

// New returns metrics that start at zero.
func New() *Metrics { return &Metrics{set: prom.NewSet(), series: map[series]any{}} }

// Begin implements [freshet.Monitor].
func (m *Metrics) Begin(ctx context.Context, span *freshet.Span) context.Context {
	if span.Kind == freshet.RunSpan {
		m.active(label(span, span.Agent)).Inc()
	}
	return ctx
}

// End implements [freshet.Monitor].
func (m *Metrics) End(_ context.Context, span *freshet.Span) {
	agent, took, outcome := label(span, span.Agent), time.Since(span.Began), "ok"
	if span.Err != nil {
		outcome = "error"
	}
	switch span.Kind {
	case freshet.RunSpan:
		if m.active(agent).Dec(); span.Finish != "" {
			m.add(series{"freshet_runs_total", "agent", agent, "finish_reason", string(span.Finish)}, 1)
			m.observe(series{"freshet_run_duration_seconds", "agent", agent}, took)
		}
	case freshet.ToolSpan:
		m.observe(series{"freshet_tool_duration_seconds", "agent", agent, "tool", label(span, span.Call.Name), "outcome", outcome}, took)
	case freshet.ModelSpan:
		provider, model := label(span, span.Model.Provider), label(span, span.Model.Model)
		of := func(name, label, value string) series {
			return series{name, "agent", agent, "provider", provider, "model", model, label, value}
		}
		m.observe(of("freshet_model_duration_seconds", "outcome", outcome), took)
		if !span.FirstToken.IsZero() {
			m.observe(of("freshet_time_to_first_token_seconds", "", ""), span.FirstToken.Sub(span.Began))
		}
		usage := cmp.Or(span.Response.Usage, &llm.Usage{})
		m.add(of("freshet_tokens_total", "type", "input"), float64(usage.InputTokens))
		m.add(of("freshet_tokens_total", "type", "output"), float64(usage.OutputTokens))
		if usage.CostUSD != nil {
			m.add(of("freshet_cost_usd_total", "", ""), *usage.CostUSD)
		}
	}
}

func label(span *freshet.Span, value string) string {
	if span.Transient {
		return inline
	}
	return value
}

func (m *Metrics) active(agent string) *prom.Gauge {
	return find(m, series{"freshet_runs_active", "agent", agent}, func(name string) *prom.Gauge { return m.set.GetOrCreateGauge(name, nil) })
}

func (m *Metrics) add(s series, amount float64) {
	find(m, s, m.set.GetOrCreateFloatCounter).Add(amount)
}

func (m *Metrics) observe(s series, took time.Duration) {
	find(m, s, func(name string) *prom.PrometheusHistogram {
		return m.set.GetOrCreatePrometheusHistogramExt(name, buckets)
	}).Update(took.Seconds())
}

func find[T any](m *Metrics, s series, create func(name string) T) T {
	m.mu.RLock()
	metric, ok := m.series[s].(T)
	m.mu.RUnlock()
	if !ok {
		metric = create(s.String())
		m.mu.Lock()
		defer m.mu.Unlock()
		m.series[s] = metric
	}
	return metric
}

func (s series) String() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var labels []string
	for i := 1; i < len(s) && s[i] != ""; i += 2 {
		labels = append(labels, s[i]+`="`+escape.Replace(s[i+1])+`"`)
	}
	return s[0] + "{" + strings.Join(labels, ",") + "}"
}

// Handler serves the metrics, with those of the process and the backlogs of
// rt's webhooks, in Prometheus's text format.
func (m *Metrics) Handler(rt *freshet.Runtime) http.Handler {
	prom.ExposeMetadata(true)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		m.set.WritePrometheus(w)
		prom.WriteProcessMetrics(w)
		prom.WriteFDMetrics(w)
		writeBacklogs(r.Context(), w, rt)
	})
}

// writeBacklogs leaves them out while a store is away: unknown is not zero.
func writeBacklogs(ctx context.Context, w io.Writer, rt *freshet.Runtime) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	backlogs, err := webhook.Backlogs(ctx, rt)
	if err != nil {
		return
	}
	set := prom.NewSet()
	for agent, backlog := range backlogs {
		gauge := func(name string, value int) {
			set.NewGauge(series{name, "agent", agent}.String(), nil).Set(float64(value))
		}
		gauge("freshet_webhook_backlog_runs", backlog.Runs)
		gauge("freshet_webhook_parked_runs", backlog.ParkedRuns)
		gauge("freshet_webhook_parked_events", backlog.ParkedEvents)
	}
	set.WritePrometheus(w)
}
