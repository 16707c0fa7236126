package live_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/tool"
)

func TestSlowListenerIsDroppedAndTheRunGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat)
		word := strings.Repeat("x", 1<<20) + " "
		f.Agent.Model = freshettest.NewModel(freshettest.Reply{Text: strings.Repeat(word, 20), Delay: time.Millisecond})
		run := f.Start(freshet.Input{Prompt: "Go"})
		var last error
		for _, last = range run.Events(t.Context()) {
			runtest.Equal(t, len(runtest.Wait(t, run, freshet.FinishStop).Output), 20*len(word))
		}
		if !errors.Is(last, freshet.ErrTooSlow) {
			t.Errorf("the stream ended with %v", last)
		}
		runtest.Equal(t, len(runtest.Only(runtest.Collect(t, run), agui.MessagesSnapshot)[0].Messages), 2)
	})
}

// attended starts a run whose client leaves while the model is still writing a call.
func attended(t *testing.T, onDisconnect freshet.OnDisconnect) (*runtest.Fixture, *runtest.Ledger, *freshet.Run) {
	calls := &runtest.Ledger{}
	f := runtest.New(t, mock.Chat, mock.Reply{Text: "Paying.", Delay: time.Second}.AndCall("pay", `{}`))
	f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Done.") }
	f.Agent.Tools, f.Agent.OnDisconnect = []tool.Tool{calls.Tool("pay")}, onDisconnect
	run := f.Start(freshet.Input{Prompt: "Pay", Attended: true})
	for range run.Events(t.Context()) {
		break
	}
	synctest.Wait()
	return f, calls, run
}

func TestStopOrReload(t *testing.T) {
	runtest.InBubble(t, "nobody comes back", func(t *testing.T) {
		f, calls, run := attended(t, "")
		runtest.Equal(t, runtest.Wait(t, run, freshet.FinishCancelled).ExecutionTime, 15000)
		runtest.Equal(t, len(calls.Of("pay")), 0)
		runtest.Contains(t, f.GoesOn().Transcript(), "not run")
	})
	runtest.InBubble(t, "continue", func(t *testing.T) {
		_, calls, run := attended(t, freshet.DisconnectContinue)
		runtest.Wait(t, run, freshet.FinishStop)
		runtest.Equal(t, len(calls.Of("pay")), 1)
	})
	for _, elsewhere := range []bool{false, true} {
		runtest.InBubble(t, fmt.Sprint("reload, elsewhere ", elsewhere), func(t *testing.T) {
			f, calls, run := attended(t, "")
			time.Sleep(14 * time.Second)
			runtest.Equal(t, len(calls.Of("pay")), 0)
			if elsewhere {
				f.Runtime = f.NewRuntime(f.Store)
			}
			f.Judge(runtest.Collect(t, f.Latest(f.Runtime)))
			runtest.Wait(t, run, freshet.FinishStop)
			runtest.Equal(t, len(calls.Of("pay")), 1)
		})
		runtest.InBubble(t, fmt.Sprint("a new message, elsewhere ", elsewhere), func(t *testing.T) {
			f, calls, run := attended(t, "")
			f.Agent.WhenBusy = freshet.BusyReject
			if elsewhere {
				f.Runtime = f.NewRuntime(f.Store)
			}
			f.Ask("Never mind", freshet.FinishStop)
			if took := runtest.Wait(t, run, freshet.FinishCancelled).ExecutionTime; took > 500 {
				t.Errorf("the old run went on for %d ms", took)
			}
			runtest.Equal(t, len(calls.Of("pay")), 0)
		})
	}
}
