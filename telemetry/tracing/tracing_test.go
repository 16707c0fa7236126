package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/telemetry/tracing"
	"github.com/freshet-run/freshet/tool"
)

func TestSpansFollowTheRun(t *testing.T) {
	for _, content := range []bool{false, true} {
		recorder := tracetest.NewSpanRecorder()
		monitor := tracing.New(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)), &tracing.Options{Content: content})
		lookup := tool.Tool{Name: "lookup", Run: func(ctx context.Context, _ tool.Call) (string, error) {
			_, own := trace.SpanFromContext(ctx).TracerProvider().Tracer("shop").Start(ctx, "query")
			own.End()
			return "", errors.New("said-error")
		}}
		helper := &freshet.Agent{Name: "helper", Tools: []tool.Tool{lookup}, Model: freshettest.NewModel(freshettest.Call("lookup", `{"q":"said-arguments"}`), freshettest.Say("None."))}
		lead := &freshet.Agent{Name: "lead", System: "said-system", Agents: []*freshet.Agent{helper}, Model: freshettest.NewModel(freshettest.Call("helper", `{"task":"Go"}`), freshettest.Say("said-answer"))}
		run, err := freshet.New(&freshet.Options{Monitors: []freshet.Monitor{monitor}}).Start(t.Context(), lead, freshet.Input{Thread: "t1", Prompt: "said-prompt"})
		if err == nil {
			_, err = run.Wait(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}

		names := map[trace.SpanID]string{}
		var tree []string
		var all strings.Builder
		for _, span := range recorder.Started() {
			names[span.SpanContext().SpanID()] = span.Name()
			tree = append(tree, names[span.Parent().SpanID()]+" > "+span.Name())
			for _, attr := range span.Attributes() {
				fmt.Fprintf(&all, "%s=%v\n", attr.Key, attr.Value.AsInterface())
			}
			all.WriteString(span.Status().Description)
		}
		want := []string{
			" > invoke_agent lead", "invoke_agent lead > chat scripted", "invoke_agent lead > invoke_agent helper",
			"invoke_agent helper > chat scripted", "invoke_agent helper > execute_tool lookup", "execute_tool lookup > query",
			"invoke_agent helper > chat scripted", "invoke_agent lead > chat scripted",
		}
		if !slices.Equal(tree, want) || len(recorder.Ended()) != len(want) {
			t.Errorf("%d spans ended, of %q", len(recorder.Ended()), tree)
		}
		for _, attr := range []string{"gen_ai.conversation.id=t1", "gen_ai.usage.output_tokens=1", "gen_ai.response.finish_reasons=[stop]", "time_to_first_chunk=", "error.type=_OTHER"} {
			if !strings.Contains(all.String(), attr) {
				t.Errorf("%s is missing from:\n%s", attr, &all)
			}
		}
		for _, said := range []string{"said-system", "said-prompt", "said-arguments", "said-error", "said-answer"} {
			if strings.Contains(all.String(), said) != content {
				t.Errorf("with Content %v, %s is wrong in:\n%s", content, said, &all)
			}
		}
	}
}
