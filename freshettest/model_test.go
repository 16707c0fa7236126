package freshettest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
)

func ask(ctx context.Context, model llm.Model, text string) (deltas []string, response llm.Response, err error) {
	response, err = model.Stream(ctx, &llm.Request{Messages: []llm.Message{llm.Text(llm.User, text)}}, func(d llm.Delta) { deltas = append(deltas, d.Text) })
	return deltas, response, err
}

func TestReplies(t *testing.T) {
	broken, calls := errors.New("broken"), freshettest.Call("order", `{}`).Calls
	for name, test := range map[string]struct {
		reply  freshettest.Reply
		deltas []string
		finish llm.Finish
		calls  int
	}{
		"words":             {freshettest.Reply{Reasoning: "Hm.", Text: "Take one."}, []string{"Hm.", "Take ", "one."}, llm.FinishStop, 0},
		"a call":            {freshettest.Call("order", `{}`), []string{"{}"}, llm.FinishToolCalls, 1},
		"a call cut off":    {freshettest.Reply{Calls: calls, Finish: llm.FinishLength}, []string{"{}"}, llm.FinishLength, 0},
		"a failure, midway": {freshettest.Reply{Text: "Half", Calls: calls, Err: broken}, []string{"Half", "{}"}, llm.FinishStop, 0},
	} {
		t.Run(name, func(t *testing.T) {
			deltas, response, err := ask(t.Context(), freshettest.NewModel(test.reply), "two words")
			m := llm.Message{Parts: response.Parts}
			if !errors.Is(err, test.reply.Err) || !slices.Equal(deltas, test.deltas) || response.Finish != test.finish || m.Text() != test.reply.Text || len(m.Calls()) != test.calls {
				t.Errorf("got %q, %+v, %v", deltas, response, err)
			}
			if want := (llm.Usage{InputTokens: 2, OutputTokens: len(deltas)}); *response.Usage != want {
				t.Errorf("usage is %+v, want %+v", response.Usage, want)
			}
		})
	}
}

func TestScriptRunsOut(t *testing.T) {
	model := freshettest.NewModel(freshettest.Say("Only this."))
	if _, _, err := ask(t.Context(), model, "first"); err != nil {
		t.Fatal(err)
	}
	if _, _, err := ask(t.Context(), model, "second"); err == nil || !strings.Contains(err.Error(), "call 2 was not expected") {
		t.Errorf("got %v", err)
	}
	if asked := model.Requests(); len(asked) != 2 || asked[1].Messages[0].Text() != "second" {
		t.Errorf("the requests are %+v", asked)
	}
}

func TestCancellingKeepsWhatWasSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		_, response, err := ask(ctx, freshettest.NewModel(freshettest.Reply{Text: "one two three", Delay: time.Second}), "count")
		if !errors.Is(err, context.DeadlineExceeded) || response.Parts[0].Text != "one two " {
			t.Errorf("got %+v, %v", response, err)
		}
	})
}
