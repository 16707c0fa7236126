package freshet

import (
	"context"
	"iter"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/follow"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// A Chunk is the next part of a run's output fields. Strings and arrays add to
// what came before, and other values come once.
type Chunk struct {
	// Version changes when all earlier chunks are to be forgotten.
	Version int `json:"version"`
	// Index is always 0. It is there for programs written for AxCrew.
	Index int            `json:"index"`
	Delta map[string]any `json:"delta"`
}

// plainField is the one field of an agent without typed output.
const plainField = "output"

// Fields streams the output fields of the agent that was called. Without a
// signature or an output schema there is one, "output". It takes the place of [Run.Events]: called
// second, it gives the whole output in one chunk when the run ends.
//
// An error comes last, with no chunk, and is the one that [Run.Wait] would
// return. Leaving the loop does not cancel the run.
func (r *Run) Fields(ctx context.Context) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		l := r.takeFirstListener()
		if l == nil {
			r.wholeFields(ctx, yield)
			return
		}
		var reader fieldReader
		out := &follow.Output{Yield: func(event *agui.Event, err error) bool {
			if err != nil {
				return yield(Chunk{}, err)
			}
			delta := reader.read(event)
			return delta == nil || yield(Chunk{Version: reader.version, Delta: delta}, nil)
		}}
		out.Drain(ctx, l)
	}
}

func (r *Run) wholeFields(ctx context.Context, yield func(Chunk, error) bool) {
	var chunk Chunk
	result, err := r.Wait(ctx)
	switch {
	case err != nil:
	case result.OutputFields != nil:
		err = jsonx.Unmarshal(result.OutputFields, &chunk.Delta)
	default:
		chunk.Delta = map[string]any{plainField: result.Output}
	}
	yield(chunk, err)
}

// A fieldReader finds the fields in a run's events.
type fieldReader struct {
	version int
	field   string // that the open text message holds
	plainID string // of the last message that was plain text
}

func (f *fieldReader) read(event *agui.Event) map[string]any {
	switch {
	case event.SubagentRunID != "":
	case event.Type == agui.TextMessageContent:
		return map[string]any{f.field: event.Delta}
	case event.Type == agui.TextMessageStart && event.Metadata != nil:
		var metadata map[string]string
		_ = jsonx.Unmarshal(event.Metadata, &metadata) // the draft wrote it
		f.field = metadata[agui.Field]
	case event.Type == agui.TextMessageStart:
		if f.plainID != "" && f.plainID != event.MessageID {
			f.version++ // only the last turn's text is the output
		}
		f.field, f.plainID = plainField, event.MessageID
	case event.Type == agui.Custom && event.Name == agui.Discard:
		f.version, f.plainID = f.version+1, ""
	case event.Type == agui.Custom && event.Name == agui.Field:
		var field struct {
			Name  string `json:"name"`
			Value any    `json:"value"`
		}
		_ = jsonx.Unmarshal(event.Value, &field) // the draft wrote it
		return map[string]any{field.Name: field.Value}
	}
	return nil
}

// Output waits for a run of an agent with a signature or an output schema,
// and returns its output.
func Output[Out any](ctx context.Context, run *Run) (Out, error) {
	var out Out
	result, err := run.Wait(ctx)
	if err != nil {
		return out, err
	}
	if result.FinishReason != FinishStop || result.OutputFields == nil {
		return out, &RunError{result.FinishReason, "the run has no typed output; it ended with " + string(result.FinishReason)}
	}
	err = jsonx.Unmarshal(result.OutputFields, &out)
	return out, err
}
