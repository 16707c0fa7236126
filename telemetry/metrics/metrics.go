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
	"slices"
	"strings"
	"time"

	prom "github.com/VictoriaMetrics/metrics"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/webhook"
)

// inline is the label for every name that came with a request.
const inline = "(inline)"

var buckets = []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// Metrics is a [freshet.Monitor].
type Metrics struct{ set *prom.Set }

// New returns metrics that start at zero.
func New() *Metrics { return &Metrics{set: prom.NewSet()} }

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
		m.active(agent).Dec()
		if span.Finish != "" {
			m.add(series("freshet_runs_total", "agent", agent, "finish_reason", string(span.Finish)), 1)
			m.observe(series("freshet_run_duration_seconds", "agent", agent), took)
		}
	case freshet.ToolSpan:
		m.observe(series("freshet_tool_duration_seconds", "agent", agent, "tool", label(span, span.Call.Name), "outcome", outcome), took)
	case freshet.ModelSpan:
		labels := []string{"agent", agent, "provider", label(span, span.Model.Provider), "model", label(span, span.Model.Model)}
		m.observe(series("freshet_model_duration_seconds", append(labels, "outcome", outcome)...), took)
		if !span.FirstToken.IsZero() {
			m.observe(series("freshet_time_to_first_token_seconds", labels...), span.FirstToken.Sub(span.Began))
		}
		usage := cmp.Or(span.Response.Usage, &llm.Usage{})
		m.add(series("freshet_tokens_total", append(labels, "type", "input")...), float64(usage.InputTokens))
		m.add(series("freshet_tokens_total", append(labels, "type", "output")...), float64(usage.OutputTokens))
		if usage.CostUSD != nil {
			m.add(series("freshet_cost_usd_total", labels...), *usage.CostUSD)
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
	return m.set.GetOrCreateGauge(series("freshet_runs_active", "agent", agent), nil)
}

func (m *Metrics) add(series string, amount float64) {
	m.set.GetOrCreateFloatCounter(series).Add(amount)
}

func (m *Metrics) observe(series string, took time.Duration) {
	m.set.GetOrCreatePrometheusHistogramExt(series, buckets).Update(took.Seconds())
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// series returns a metric's name with its labels, which are given as pairs of name and value.
func series(name string, labels ...string) string {
	pairs := make([]string, 0, 4)
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscaper.Replace(pair[1])+`"`)
	}
	return name + "{" + strings.Join(pairs, ",") + "}"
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

// writeBacklogs writes nothing while a store does not answer, because a zero would be wrong.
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
			set.NewGauge(series(name, "agent", agent), nil).Set(float64(value))
		}
		gauge("freshet_webhook_backlog_runs", backlog.Runs)
		gauge("freshet_webhook_parked_runs", backlog.ParkedRuns)
		gauge("freshet_webhook_parked_events", backlog.ParkedEvents)
	}
	set.WritePrometheus(w)
}
