package archive_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/thread"
)

func TestExportAndImport(t *testing.T) {
	f, _ := runtest.Chatty(t, freshet.Memory{Type: freshet.MemorySummary, MaxContextTokens: 1500})
	for i := range 30 {
		runtest.Wait(t, f.Start(freshet.Input{Prompt: runtest.TurnText(i), State: fmt.Appendf(nil, `{"turn":%d}`, i)}), freshet.FinishStop)
	}
	original := f.Thread()
	var export bytes.Buffer
	runtest.Equal(t, f.Runtime.Threads(nil).Export(t.Context(), &export, "t"), nil)
	if _, err := f.Runtime.Threads(nil).Import(t.Context(), bytes.NewReader(export.Bytes()), ""); !errors.Is(err, freshet.ErrInvalidInput) {
		t.Errorf("importing over a thread: %v", err)
	}
	next := f.GoesOn().Transcript()

	f.Runtime = f.NewRuntime(thread.NewMemory(nil))
	ids, err := f.Runtime.Threads(nil).Import(t.Context(), &export, "")
	runtest.Equal(t, fmt.Sprint(ids, err), "[t] <nil>")
	runtest.Equal(t, f.Thread(), original)
	runtest.Equal(t, f.GoesOn().Transcript(), next)
}

func TestImportQiniuCheckpoints(t *testing.T) {
	const newest = `{"metadata":{"threadId":"t","createdAt":2000},"state":{"messages":[
		{"role":"system","content":"Old instructions"},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,eA=="}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"web_search","arguments":"{\"query\":\"Oslo\"}"}}]},
		{"role":"tool","tool_call_id":"c1","content":"rain","_meta":{}},
		{"role":"assistant","content":"","tool_calls":[{"id":"c2","type":"function","function":{"name":"ocr","arguments":"{}"}}]}]}}`
	const older = `{"metadata":{"threadId":"t","createdAt":1000},"state":{"messages":[{"role":"user","content":"Stale"}]}}`
	f := runtest.New(t, mock.Anthropic)
	for _, bad := range []string{``, `{`, `{"a":1}`, `{"state":{"messages":[{"role":"user","content":"No id"}]}}`, older + `{"format":"freshet.thread","id":"x","records":[{"end":{}}]}`, `{"format":"freshet.thread","version":99}`} {
		if ids, err := f.Runtime.Threads(nil).Import(t.Context(), strings.NewReader(bad), ""); ids != nil || !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%s: %v, %v", bad, ids, err)
		}
	}
	ids, err := f.Runtime.Threads(nil).Import(t.Context(), strings.NewReader("["+newest+","+older+"]"), "")
	runtest.Equal(t, fmt.Sprint(ids, err), "[t] <nil>")
	next := f.GoesOn()
	runtest.Contains(t, next.Transcript(), "Weather?", "Oslo", "rain", "not answered")
	runtest.Equal(t, len(next.Messages[0].Media), 1)
	runtest.Lacks(t, string(next.Body), "Old instructions")
}

func TestExportRespectsTheOwner(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Hello."))
	runtest.Wait(t, f.Start(freshet.Input{Prompt: "Hi", User: map[string]string{"id": "u1"}}), freshet.FinishStop)
	runtest.Equal(t, errors.Is(f.Runtime.Threads(nil).OfUser("u2").Export(t.Context(), &bytes.Buffer{}, "t"), freshet.ErrNotFound), true)
}
