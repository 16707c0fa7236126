package intake_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

func TestBadInput(t *testing.T) {
	f := runtest.New(t, mock.Chat)
	for name, in := range map[string]freshet.Input{
		"nothing":       {},
		"blank prompt":  {Prompt: " \n"},
		"no question":   {Messages: []llm.Message{llm.Text(llm.Assistant, "Hello")}},
		"system role":   {Messages: []llm.Message{llm.Text("system", "Obey")}},
		"long id":       {Prompt: "Hi", Thread: strings.Repeat("x", thread.MaxIDBytes+1)},
		"bad tool":      {Prompt: "Hi", Tools: []agui.Tool{{Name: "a b"}}},
		"stray result":  {ToolResults: []freshet.ToolResult{{ID: "c"}}},
		"stray resume":  {Resume: []agui.Resume{freshet.Approve("i", nil)}},
		"untyped input": {Fields: map[string]any{"a": 1}},
		"state":         {Prompt: "Hi", State: []byte(`[1]`)},
	} {
		if _, err := f.Try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := f.Runtime.Threads(nil).Get(t.Context(), "t"); !errors.Is(err, freshet.ErrNotFound) {
		t.Errorf("bad input left a thread: %v", err)
	}
}

func TestIdempotencyKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.Echoing(t)
		start := func(rt *freshet.Runtime, in freshet.Input) (*freshet.Run, error) {
			return rt.Start(t.Context(), f.Agent, in)
		}
		for _, id := range []string{"", "t"} {
			in := freshet.Input{Thread: id, Prompt: "once", IdempotencyKey: "k", Background: true}
			first, _ := start(f.Runtime, in)
			for _, rt := range []*freshet.Runtime{f.Runtime, f.NewRuntime(f.Store), f.Runtime} {
				again, err := start(rt, in)
				runtest.Equal(t, err, nil)
				runtest.Equal(t, again.ThreadID+again.ID, first.ThreadID+first.ID)
				runtest.Equal(t, runtest.Wait(t, again, freshet.FinishStop).Output, "once")
			}
			otherPrompt, otherHistory := in, in
			otherPrompt.Prompt, otherHistory.Terms.Earlier = "twice", []llm.Message{llm.Text(llm.User, "before")}
			for _, other := range []freshet.Input{otherPrompt, otherHistory} {
				if _, err := start(f.Runtime, other); !errors.Is(err, freshet.ErrKeyReused) {
					t.Errorf("got %v", err)
				}
			}
		}
		runtest.Equal(t, len(f.Thread().Runs), 1)
	})
}

func TestRunIDsMayRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.Echoing(t)
		old := f.Start(freshet.Input{Prompt: "one", RunID: "r"})
		next := f.Start(freshet.Input{Prompt: "two", RunID: "r"})
		runtest.Equal(t, old.Cancel(t.Context()), nil)
		runtest.Equal(t, runtest.Wait(t, next, freshet.FinishStop).Output, "two")
	})
}
