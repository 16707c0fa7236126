package journal_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func TestAnyTextIsAnIDOrAMessage(t *testing.T) {
	f := runtest.Echoing(t)
	f.Mock.Respond = func(r mock.Request) mock.Reply { return mock.Say(r.Last().Text) }
	f.Agent.Model = f.Mock.Model()
	for _, text := range []string{"a\x00b", `\u0000`, "../..", "'; DROP TABLE threads; --", "東京 🙂", strings.Repeat("x", thread.MaxIDBytes)} {
		runtest.Equal(t, runtest.Wait(t, f.Start(freshet.Input{Thread: text, Prompt: text}), freshet.FinishStop).Output, text)
		whole, err := f.Runtime.Threads(nil).Get(t.Context(), text)
		runtest.Equal(t, err, nil)
		runtest.Equal(t, whole.Messages[0].Content.Text, text)
	}
}

func TestDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Call("draw", `{}`), mock.Reply{Text: "Here", Stall: true})
		f.Agent.Tools = []tool.Tool{runtest.Tool("draw", func(_ context.Context, call tool.Call) (string, error) {
			return call.SaveMedia("image/png", []byte("picture"))
		})}
		run := f.Start(freshet.Input{Prompt: "Draw my secret"})
		synctest.Wait()
		threads, mediaID := f.NewRuntime(f.Store).Threads(nil), path.Base(f.Mock.LastRequest().Last().Text)
		media, err := threads.Media(t.Context(), "t", mediaID)
		runtest.Equal(t, fmt.Sprintf("%s %s %v", media.MIMEType, media.Data, err), "image/png picture <nil>")

		runtest.Equal(t, threads.Delete(t.Context(), "t"), nil)
		runtest.Wait(t, run, freshet.FinishCancelled)
		_, getErr := threads.Get(t.Context(), "t")
		_, mediaErr := threads.Media(t.Context(), "t", mediaID)
		for _, err := range []error{getErr, mediaErr, threads.Delete(t.Context(), "t")} {
			if !errors.Is(err, freshet.ErrNotFound) {
				t.Errorf("got %v", err)
			}
		}
		runtest.Equal(t, len(f.GoesOn().Messages), 1)
		runtest.Equal(t, len(f.GoesOn().Messages), 3)
		runtest.Equal(t, f.Thread().Title, "Are you there?")
	})
}

func TestRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.Echoing(t)
		f.Runtime = freshet.New(&freshet.Options{Store: f.Store, Retention: time.Hour})
		go f.Runtime.Maintain(t.Context())
		for _, id := range []string{"old", "used again", "used again"} {
			runtest.Wait(t, f.Start(freshet.Input{Thread: id, Prompt: "Hi"}), freshet.FinishStop)
			time.Sleep(40 * time.Minute)
		}
		heads, _, err := f.Runtime.Threads(nil).List(t.Context(), thread.Query{})
		runtest.Equal(t, fmt.Sprint(len(heads), " ", heads[0].ID, " ", err), "1 used again <nil>")
	})
}

func TestStoreNoneKeepsMediaForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Call("draw", `{}`), mock.Say("Here."))
		f.Runtime = f.NewRuntime(thread.NewNone())
		f.Agent.Tools = []tool.Tool{runtest.Tool("draw", func(_ context.Context, call tool.Call) (string, error) {
			return call.SaveMedia("image/png", []byte("x"))
		})}
		id := path.Base(f.Ask("Draw", freshet.FinishStop).IntermediateSteps[0].ToolResult)
		for _, want := range []error{nil, freshet.ErrNotFound} {
			time.Sleep(40 * time.Minute)
			if _, err := f.Runtime.Threads(nil).Media(t.Context(), "t", id); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}

func TestStoreNoneKeepsOnlyWaitingThreads(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Call("confirm", `{}`), mock.Say("Done."))
	f.Runtime = f.NewRuntime(thread.NewNone())
	pending := runtest.Wait(t, f.Start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}}}), freshet.FinishToolCalls).PendingToolCalls
	runtest.Wait(t, f.Start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending[0].ID, Content: "yes"}}}), freshet.FinishStop)
	runtest.Equal(t, len(f.GoesOn().Messages), 1)
}
