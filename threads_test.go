package freshet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func TestAnyTextIsAnIDOrAMessage(t *testing.T) {
	f := echoing(t)
	f.mock.Respond = func(r mock.Request) mock.Reply { return mock.Say(r.Last().Text) }
	f.agent.Model = f.mock.Model()
	for _, text := range []string{"a\x00b", `\u0000`, "../..", "'; DROP TABLE threads; --", "東京 🙂", strings.Repeat("x", thread.MaxIDBytes)} {
		equal(t, wait(t, f.start(freshet.Input{Thread: text, Prompt: text}), freshet.FinishStop).Output, text)
		whole, err := f.rt.Threads(nil).Get(t.Context(), text)
		equal(t, err, nil)
		equal(t, whole.Messages[0].Content.Text, text)
	}
}

func TestDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Chat, mock.Call("draw", `{}`), mock.Reply{Text: "Here", Stall: true})
		f.agent.Tools = []tool.Tool{fn("draw", func(_ context.Context, call tool.Call) (string, error) {
			return call.SaveMedia("image/png", []byte("picture"))
		})}
		run := f.start(freshet.Input{Prompt: "Draw my secret"})
		synctest.Wait()
		threads, mediaID := f.newRuntime(f.store).Threads(nil), path.Base(f.mock.LastRequest().Last().Text)
		media, err := threads.Media(t.Context(), "t", mediaID)
		equal(t, fmt.Sprintf("%s %s %v", media.MIMEType, media.Data, err), "image/png picture <nil>")

		equal(t, threads.Delete(t.Context(), "t"), nil)
		wait(t, run, freshet.FinishCancelled)
		_, getErr := threads.Get(t.Context(), "t")
		_, mediaErr := threads.Media(t.Context(), "t", mediaID)
		for _, err := range []error{getErr, mediaErr, threads.Delete(t.Context(), "t")} {
			if !errors.Is(err, freshet.ErrNotFound) {
				t.Errorf("got %v", err)
			}
		}
		equal(t, len(f.goesOn().Messages), 1)
		equal(t, len(f.goesOn().Messages), 3)
		equal(t, f.thread().Title, "Are you there?")
	})
}

func TestRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := echoing(t)
		f.rt = freshet.New(&freshet.Options{Store: f.store, Retention: time.Hour})
		go f.rt.Maintain(t.Context())
		for _, id := range []string{"old", "used again", "used again"} {
			wait(t, f.start(freshet.Input{Thread: id, Prompt: "Hi"}), freshet.FinishStop)
			time.Sleep(40 * time.Minute)
		}
		heads, _, err := f.rt.Threads(nil).List(t.Context(), thread.Query{})
		equal(t, fmt.Sprint(len(heads), " ", heads[0].ID, " ", err), "1 used again <nil>")
	})
}

func TestExportAndImport(t *testing.T) {
	f, _ := chatty(t, freshet.Memory{Type: freshet.MemorySummary, MaxContextTokens: 1500})
	for i := range 30 {
		wait(t, f.start(freshet.Input{Prompt: turnText(i), State: fmt.Appendf(nil, `{"turn":%d}`, i)}), freshet.FinishStop)
	}
	original := f.thread()
	var export bytes.Buffer
	equal(t, f.rt.Threads(nil).Export(t.Context(), &export, "t"), nil)
	if _, err := f.rt.Threads(nil).Import(t.Context(), bytes.NewReader(export.Bytes()), ""); !errors.Is(err, freshet.ErrInvalidInput) {
		t.Errorf("importing over a thread: %v", err)
	}
	next := f.goesOn().Transcript()

	f.rt = f.newRuntime(thread.NewMemory(nil))
	ids, err := f.rt.Threads(nil).Import(t.Context(), &export, "")
	equal(t, fmt.Sprint(ids, err), "[t] <nil>")
	equal(t, f.thread(), original)
	equal(t, f.goesOn().Transcript(), next)
}

func TestImportQiniuCheckpoints(t *testing.T) {
	const newest = `{"metadata":{"threadId":"t","createdAt":2000},"state":{"messages":[
		{"role":"system","content":"Old instructions"},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,eA=="}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"web_search","arguments":"{\"query\":\"Oslo\"}"}}]},
		{"role":"tool","tool_call_id":"c1","content":"rain","_meta":{}},
		{"role":"assistant","content":"","tool_calls":[{"id":"c2","type":"function","function":{"name":"ocr","arguments":"{}"}}]}]}}`
	const older = `{"metadata":{"threadId":"t","createdAt":1000},"state":{"messages":[{"role":"user","content":"Stale"}]}}`
	f := newFixture(t, mock.Anthropic)
	for _, bad := range []string{``, `{`, `{"a":1}`, `{"state":{"messages":[{"role":"user","content":"No id"}]}}`, older + `{"format":"freshet.thread","id":"x","records":[{"end":{}}]}`, `{"format":"freshet.thread","version":99}`} {
		if ids, err := f.rt.Threads(nil).Import(t.Context(), strings.NewReader(bad), ""); ids != nil || !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%s: %v, %v", bad, ids, err)
		}
	}
	ids, err := f.rt.Threads(nil).Import(t.Context(), strings.NewReader("["+newest+","+older+"]"), "")
	equal(t, fmt.Sprint(ids, err), "[t] <nil>")
	next := f.goesOn()
	contains(t, next.Transcript(), "Weather?", "Oslo", "rain", "not answered")
	equal(t, len(next.Messages[0].Media), 1)
	lacks(t, string(next.Body), "Old instructions")
}

func TestExportRespectsTheOwner(t *testing.T) {
	f := newFixture(t, mock.Chat, mock.Say("Hello."))
	wait(t, f.start(freshet.Input{Prompt: "Hi", User: map[string]string{"id": "u1"}}), freshet.FinishStop)
	equal(t, errors.Is(f.rt.Threads(nil).OfUser("u2").Export(t.Context(), &bytes.Buffer{}, "t"), freshet.ErrNotFound), true)
}

func TestStoreNoneKeepsMediaForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Chat, mock.Call("draw", `{}`), mock.Say("Here."))
		f.rt = f.newRuntime(thread.NewNone())
		f.agent.Tools = []tool.Tool{fn("draw", func(_ context.Context, call tool.Call) (string, error) {
			return call.SaveMedia("image/png", []byte("x"))
		})}
		id := path.Base(f.ask("Draw", freshet.FinishStop).IntermediateSteps[0].ToolResult)
		for _, want := range []error{nil, freshet.ErrNotFound} {
			time.Sleep(40 * time.Minute)
			if _, err := f.rt.Threads(nil).Media(t.Context(), "t", id); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
