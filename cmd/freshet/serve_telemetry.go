package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/telemetry/tracing"
)

func newLogger(w io.Writer, settings config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cmp.Or(settings.Level, "info"))) // the configuration allows only slog's names
	opts := &slog.HandlerOptions{Level: level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

// A runLog is a monitor that logs how runs end. End users are not told why a
// run failed, so this is where an operator reads it.
type runLog struct{ logger *slog.Logger }

func (runLog) Begin(ctx context.Context, _ *freshet.Span) context.Context { return ctx }

func (l runLog) End(ctx context.Context, span *freshet.Span) {
	if span.Finish == "" {
		return
	}
	level, message := slog.LevelDebug, "a run ended"
	if span.Err != nil && span.Finish != freshet.FinishCancelled {
		level, message = slog.LevelWarn, "a run failed"
	}
	if !l.logger.Enabled(ctx, level) {
		return
	}
	args := []any{"agent", span.Agent, "thread", span.ThreadID, "run", span.RunID, "finishReason", span.Finish, "ms", time.Since(span.Began).Milliseconds()}
	if span.Err != nil {
		args = append(args, "error", span.Err)
	}
	l.logger.Log(ctx, level, message, args...)
}

// startTracing returns nil unless OpenTelemetry's variables ask for traces.
// stop sends those that are left.
func startTracing(ctx context.Context, logger *slog.Logger) (_ freshet.Monitor, stop func(), err error) {
	isTrue := func(name string) bool { return strings.EqualFold(os.Getenv(name), "true") }
	otlp := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch exporter := os.Getenv("OTEL_TRACES_EXPORTER"); {
	case isTrue("OTEL_SDK_DISABLED") || exporter == "none" || exporter == "" && otlp("ENDPOINT") == "":
		return nil, func() {}, nil
	case cmp.Or(exporter, "otlp") != "otlp" || otlp("PROTOCOL") == "grpc":
		logger.Warn("traces are off, as only OTLP over HTTP is supported; set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
		return nil, func() {}, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("traces could not be sent", "error", err) }))
	exporter, err := otlptracehttp.New(ctx)
	service, malformed := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "freshet")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err := errors.Join(err, malformed); err != nil {
		return nil, nil, usagef("the OTEL_ variables cannot be used: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	monitor := tracing.New(provider, &tracing.Options{Content: isTrue("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")})
	return monitor, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}
