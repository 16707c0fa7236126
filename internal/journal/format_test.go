package journal_test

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
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store/sqlite"
)

var writeFormat = flag.Bool("write-format", false, "add a file of the current format to testdata; never replace a released one")

// storedCrew is the crew of the files in testdata, whose grandchild asks before it pays.
func storedCrew(t *testing.T, path string) (*runtest.Fixture, *runtest.Ledger) {
	store, err := sqlite.Open(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	calls := &runtest.Ledger{}
	f, deep := runtest.ThreeLevels(t, calls)
	deep.Tools[1].Approval = true
	f.Agent.Tools[0] = runtest.Counter()
	f.Agent.Tools[0].Name = "note"
	f.Runtime = f.NewRuntime(store)
	return f, calls
}

func writeFormatFile(t *testing.T, name string) {
	f, _ := storedCrew(t, name+".db")
	crew := f.Agent
	talker, _ := runtest.Chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 2})
	f.Agent = talker.Agent
	talker.Mock.Add(mock.Reply{Text: "Half", Cut: true})
	for i := range 5 {
		runtest.Wait(t, f.Start(freshet.Input{
			Prompt: fmt.Sprintf("Fact %d: 東京\x00", i), State: []byte(`{"theme":"dark"}`), User: map[string]string{"id": "u1"},
			Attachments: []llm.Media{{MIMEType: "image/png", Data: []byte("picture")}},
		}), freshet.FinishStop)
	}
	f.Agent = crew
	f.Ask("Go", freshet.FinishInterrupt)
	want, _ := json.MarshalIndent(f.Thread(), "", " ")
	runtest.Equal(t, os.WriteFile(name+".json", want, 0o600), nil)
}

// What an earlier release stored opens whole, and goes on where it stood.
func TestStoredFormats(t *testing.T) {
	if *writeFormat {
		t.Run("write", func(t *testing.T) { writeFormatFile(t, fmt.Sprint("testdata/format", journal.FormatVersion)) })
	}
	for version := 1; version <= journal.FormatVersion; version++ {
		name, copied := fmt.Sprint("testdata/format", version), filepath.Join(t.TempDir(), "db")
		data, err := os.ReadFile(name + ".db")
		runtest.Equal(t, err, nil)
		runtest.Equal(t, os.WriteFile(copied, data, 0o600), nil)
		var want freshet.Thread
		data, _ = os.ReadFile(name + ".json")
		runtest.Equal(t, json.Unmarshal(data, &want), nil)

		f, calls := storedCrew(t, copied)
		got := f.Thread()
		runtest.Equal(t, runtest.Summarise(got.Messages), runtest.Summarise(want.Messages))
		runtest.Equal(t, errors.Join(got.State.Canonicalize(), want.State.Canonicalize()), nil)
		runtest.Equal(t, string(got.State), string(want.State))
		runtest.Equal(t, len(got.Runs), len(want.Runs))
		for i, run := range want.Runs {
			runtest.Equal(t, fmt.Sprint(got.Runs[i].RunID, got.Runs[i].Output, got.Runs[i].Usage), fmt.Sprint(run.RunID, run.Output, run.Usage))
		}

		result := runtest.Wait(t, f.Start(freshet.Input{Resume: runtest.Approve(got.Runs[len(got.Runs)-1])}), freshet.FinishStop)
		runtest.Contains(t, result.Output, "counted", "deep(dig done, pay done)")
		runtest.Equal(t, []int{len(calls.Of("pay")), len(calls.Of("dig"))}, []int{1, 0})
		talker, _ := runtest.Chatty(t, freshet.Memory{})
		f.Agent = talker.Agent
		f.Ask("And now?", freshet.FinishStop)
		next := talker.Mock.LastRequest()
		runtest.Contains(t, next.Transcript(), "Summary number 1.", "Fact 4: 東京\x00")
		runtest.Equal(t, next.Messages[1].Signed, true)
	}
}
