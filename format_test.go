package freshet_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/journal"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store/sqlite"
)

var writeFormat = flag.Bool("write-format", false, "add a file of the current format to testdata; never replace a released one")

// storedCrew is the crew of the files in testdata, whose grandchild asks before it pays.
func storedCrew(t *testing.T, path string) (*fixture, *ledger) {
	store, err := sqlite.Open(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	calls := &ledger{}
	f, deep := threeLevels(t, calls)
	deep.Tools[1].Approval = true
	f.agent.Tools[0] = counter()
	f.agent.Tools[0].Name = "note"
	f.rt = f.newRuntime(store)
	return f, calls
}

func writeFormatFile(t *testing.T, name string) {
	f, _ := storedCrew(t, name+".db")
	crew := f.agent
	talker, _ := chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 2})
	f.agent = talker.agent
	talker.mock.Add(mock.Reply{Text: "Half", Cut: true})
	for i := range 5 {
		wait(t, f.start(freshet.Input{
			Prompt: fmt.Sprintf("Fact %d: 東京\x00", i), State: []byte(`{"theme":"dark"}`), User: map[string]string{"id": "u1"},
			Attachments: []llm.Media{{MIMEType: "image/png", Data: []byte("picture")}},
		}), freshet.FinishStop)
	}
	f.agent = crew
	f.ask("Go", freshet.FinishInterrupt)
	want, _ := json.MarshalIndent(f.thread(), "", " ")
	equal(t, os.WriteFile(name+".json", want, 0o600), nil)
}

// What an earlier release stored opens whole, and goes on where it stood.
func TestStoredFormats(t *testing.T) {
	if *writeFormat {
		t.Run("write", func(t *testing.T) { writeFormatFile(t, fmt.Sprint("testdata/format", journal.FormatVersion)) })
	}
	for version := 1; version <= journal.FormatVersion; version++ {
		name, copied := fmt.Sprint("testdata/format", version), filepath.Join(t.TempDir(), "db")
		data, err := os.ReadFile(name + ".db")
		equal(t, err, nil)
		equal(t, os.WriteFile(copied, data, 0o600), nil)
		var want freshet.Thread
		data, _ = os.ReadFile(name + ".json")
		equal(t, json.Unmarshal(data, &want), nil)

		f, calls := storedCrew(t, copied)
		got := f.thread()
		equal(t, summarise(got.Messages), summarise(want.Messages))
		equal(t, errors.Join(got.State.Canonicalize(), want.State.Canonicalize()), nil)
		equal(t, string(got.State), string(want.State))
		equal(t, len(got.Runs), len(want.Runs))
		for i, run := range want.Runs {
			equal(t, fmt.Sprint(got.Runs[i].RunID, got.Runs[i].Output, got.Runs[i].Usage), fmt.Sprint(run.RunID, run.Output, run.Usage))
		}

		result := wait(t, f.start(freshet.Input{Resume: approve(got.Runs[len(got.Runs)-1])}), freshet.FinishStop)
		contains(t, result.Output, "counted", "deep(dig done, pay done)")
		equal(t, []int{len(calls.of("pay")), len(calls.of("dig"))}, []int{1, 0})
		talker, _ := chatty(t, freshet.Memory{})
		f.agent = talker.agent
		f.ask("And now?", freshet.FinishStop)
		next := talker.mock.LastRequest()
		contains(t, next.Transcript(), "Summary number 1.", "Fact 4: 東京\x00")
		equal(t, next.Messages[1].Signed, true)
	}
}
