// Package tracing reports a runtime's work as OpenTelemetry spans, in the GenAI
// conventions: invoke_agent for runs and sub-agents, chat for model calls, and
// execute_tool.
//
//	rt := freshet.New(&freshet.Options{Monitors: []freshet.Monitor{tracing.New(provider, nil)}})
//
// Tools and models get their span in their context. The package links no
// exporter: the provider is yours.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/llm"
)

// Options configure a [Monitor].
type Options struct {
	// Content adds prompts, answers, and the arguments and results of tools, including hidden
	// ones. It also adds the text of errors, which may quote any of those.
	Content bool
}

// A Monitor is a [freshet.Monitor] that makes spans.
type Monitor struct {
	tracer trace.Tracer
	opts   Options
}

// New returns a monitor. opts may be nil.
func New(provider trace.TracerProvider, opts *Options) *Monitor {
	return &Monitor{provider.Tracer("github.com/freshet-run/freshet"), *cmp.Or(opts, &Options{})}
}

// Continue makes the runs that next starts part of the trace that a request's
// traceparent header names.
func Continue(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))))
	})
}

// providerNames maps the providers that the conventions spell differently.
var providerNames = map[string]string{"google": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai", "azure": "azure.ai.openai"}

// Begin implements [freshet.Monitor].
func (m *Monitor) Begin(ctx context.Context, work *freshet.Span) context.Context {
	operation, subject, kind := "invoke_agent", work.Agent, trace.SpanKindInternal
	attrs := []attribute.KeyValue{
		attribute.String("gen_ai.agent.name", work.Agent),
		attribute.String("gen_ai.conversation.id", work.ThreadID),
		attribute.String("freshet.run.id", work.RunID),
	}
	switch work.Kind {
	case freshet.ModelSpan:
		operation, subject, kind = "chat", work.Model.Model, trace.SpanKindClient
		attrs = append(attrs,
			attribute.String("gen_ai.provider.name", cmp.Or(providerNames[work.Model.Provider], work.Model.Provider)),
			attribute.String("gen_ai.request.model", work.Model.Model))
		if temperature := work.Request.Temperature; temperature != nil {
			attrs = append(attrs, attribute.Float64("gen_ai.request.temperature", *temperature))
		}
		if most := work.Request.MaxOutputTokens; most > 0 {
			attrs = append(attrs, attribute.Int("gen_ai.request.max_tokens", most))
		}
	case freshet.ToolSpan:
		operation, subject = "execute_tool", work.Call.Name
		attrs = append(attrs, attribute.String("gen_ai.tool.name", work.Call.Name), attribute.String("gen_ai.tool.call.id", work.Call.ID))
	}
	attrs = append(attrs, attribute.String("gen_ai.operation.name", operation))
	ctx, _ = m.tracer.Start(ctx, operation+" "+subject, trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
	return ctx
}

// End implements [freshet.Monitor].
func (m *Monitor) End(ctx context.Context, work *freshet.Span) {
	span := trace.SpanFromContext(ctx)
	defer span.End()
	if !span.IsRecording() {
		return
	}
	if finish := cmp.Or(string(work.Finish), string(work.Response.Finish)); finish != "" {
		span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{finish}))
	}
	if !work.FirstToken.IsZero() {
		span.SetAttributes(attribute.Float64("gen_ai.response.time_to_first_chunk", work.FirstToken.Sub(work.Began).Seconds()))
	}
	if usage := work.Response.Usage; usage != nil {
		span.SetAttributes(
			attribute.Int("gen_ai.usage.input_tokens", usage.InputTokens),
			attribute.Int("gen_ai.usage.output_tokens", usage.OutputTokens),
			attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.CacheReadTokens))
		if usage.CostUSD != nil {
			span.SetAttributes(attribute.Float64("freshet.cost_usd", *usage.CostUSD))
		}
	}
	if m.opts.Content {
		span.SetAttributes(content(work)...)
	}
	if work.Err != nil {
		var description string
		if m.opts.Content {
			description = work.Err.Error()
		}
		span.SetAttributes(attribute.String("error.type", errorType(work.Err)))
		span.SetStatus(codes.Error, description)
	}
}

func errorType(err error) string {
	if failure, ok := errors.AsType[*freshet.RunError](err); ok {
		return string(failure.Reason)
	}
	if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Status != 0 {
		return strconv.Itoa(failure.Status)
	}
	return "_OTHER"
}
