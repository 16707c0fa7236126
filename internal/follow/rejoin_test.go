package follow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

// At every event of a run a client rejoins: here and from another process,
// after a reload and with all that it had.
func TestRejoinAtAnyEvent(t *testing.T) {
	var sessions []aguicheck.Session
	synctest.Test(t, func(t *testing.T) {
		replies := []mock.Reply{
			mock.Reply{Reasoning: "I need both.", Text: "Let me check."}.AndCall("count", `{"step":1}`).AndCall("nap", `{"Seconds":2}`).AndCall("child", `{"question":"Why?"}`),
			{Reasoning: "So then.", Text: "Half an", Cut: true},
			mock.Reply{Reasoning: "So then again.", Text: "All done now."}.AndCall("confirm", `{"sure":true}`),
		}
		for i := range replies {
			replies[i].Delay = time.Second
		}
		f := runtest.New(t, mock.Responses, mock.Say("Hello."))
		f.Ask("Hi", freshet.FinishStop)
		f.Mock.Add(replies...)
		typed, _ := signature.Parse(`question:string -> reply:string, score:number`)
		child := mock.New(t, mock.Chat, mock.Reply{Delay: time.Second}.AndCall("count", `{"step":2}`), mock.Reply{Delay: time.Second, Text: "Score: 3\nReply: Just because it is."})
		nap := tool.Func("nap", "", func(_ context.Context, in struct{ Seconds int }) (string, error) {
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			return "", errors.New("overslept")
		})
		f.Agent.Tools = []tool.Tool{runtest.Counter(), nap}
		f.Agent.Agents = []*freshet.Agent{{Name: "child", Model: child.Model(), Signature: typed, Tools: []tool.Tool{runtest.Counter()}}}

		run := f.Start(freshet.Input{Messages: []llm.Message{runtest.User("u2", "Go")}, Tools: []agui.Tool{{Name: "confirm"}}})
		held := f.Thread().Messages
		var seen []agui.Event
		rejoined := make(chan aguicheck.Session)
		clients := 0
		for event := range run.Events(t.Context()) {
			seen = append(seen, event)
			for _, rt := range []*freshet.Runtime{f.Runtime, f.NewRuntime(f.Store)} {
				sofar, again := slices.Clone(seen), f.Latest(rt)
				clients += 2
				go func() {
					events := runtest.Collect(t, again)
					rejoined <- aguicheck.Session{Streams: [][]agui.Event{events}}
					rejoined <- aguicheck.Session{Messages: held, Streams: [][]agui.Event{sofar, events}}
				}()
			}
			synctest.Wait()
		}
		sessions = append(sessions, aguicheck.Session{Messages: held, Streams: [][]agui.Event{seen}})
		for range clients {
			sessions = append(sessions, <-rejoined)
		}
		for _, session := range sessions {
			last := session.Streams[len(session.Streams)-1]
			runtest.Equal(t, last[len(last)-1], seen[len(seen)-1])
		}
		f.Judge(seen)
		midway := sessions[len(sessions)/2].Streams
		f.Judge(midway[len(midway)-1])
	})

	clients := aguicheck.Replay(t, sessions)
	for i, client := range clients {
		runtest.Equal(t, runtest.Summarise(client.Messages), runtest.Summarise(clients[0].Messages))
		runtest.Equal(t, client.State, clients[0].State)
		if t.Failed() {
			t.Fatalf("client %d of %d differs", i, len(clients))
		}
	}
}

func TestCancelAndWatchFromAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.Echoing(t)
		run := f.Start(freshet.Input{Prompt: "one two three"})
		time.Sleep(13 * time.Second)
		progress, err := run.Progress(t.Context())
		runtest.Equal(t, fmt.Sprint(progress.Status, " ", progress.Output, err), "running one <nil>")

		elsewhere := f.Latest(f.NewRuntime(f.Store))
		runtest.Equal(t, elsewhere.Cancel(t.Context()), nil)
		runtest.Equal(t, runtest.Wait(t, elsewhere, freshet.FinishCancelled).Output, "one ")
	})
}
