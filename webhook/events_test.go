package webhook_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/aguicheck"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

// deliver returns what a receiver gets of one run.
func deliver(t *testing.T, agent func(testing.TB) freshet.Agent, opts webhook.Options) (events []agui.Event, requests []request) {
	synctest.Test(t, func(t *testing.T) {
		in := newInbox(t)
		run := newProcess(t, thread.NewMemory(nil), agent(t), in, opts).run(freshet.Input{})
		events, requests = in.events(run), in.heard()
	})
	return events, requests
}

func TestLevels(t *testing.T) {
	agent := func(testing.TB) freshet.Agent { return talker("a b c d e ", 400*time.Millisecond) }
	for level, want := range map[webhook.Level]string{
		webhook.Minimal:  `["a b c d e "]`,
		webhook.Standard: `["a b " "c d e "]`,
		webhook.Verbose:  `["a " "b " "c " "d " "e "]`,
	} {
		events, _ := deliver(t, agent, webhook.Options{Level: level, BatchTimeout: 900 * time.Millisecond})
		var deltas []string
		for _, e := range events {
			if e.IsDelta() {
				deltas = append(deltas, e.Delta)
			}
		}
		equal(t, fmt.Sprintf("%q", deltas), want)
		equal(t, types(slices.DeleteFunc(events, func(e agui.Event) bool { return e.IsDelta() })), "RUN_STARTED TEXT_MESSAGE_START TEXT_MESSAGE_END RUN_FINISHED")
	}
}

func TestGroups(t *testing.T) {
	families := map[webhook.Group][]string{
		webhook.Run:   {"RUN_", "SUBAGENT_"},
		webhook.Tools: {"TOOL_CALL_", agui.Discard},
		webhook.Text:  {"TEXT_MESSAGE_", agui.Field, agui.Discard},
		webhook.Steps: {"STEP_", "REASONING_", agui.Discard},
		webhook.State: {"STATE_", "ACTIVITY_"},
	}
	var sessions []aguicheck.Session
	for _, level := range levels {
		for set := 1; set < 1<<len(allGroups); set++ {
			opts, want := webhook.Options{Level: level}, []string{}
			for i, group := range allGroups {
				if set>>i&1 == 1 {
					opts.Events, want = append(opts.Events, group), append(want, families[group]...)
				}
			}
			if level == webhook.Verbose {
				want = append(want, agui.Retry)
			}
			events, _ := deliver(t, busyAgent, opts)
			got := strings.Fields(types(events))
			for _, family := range want {
				if !strings.Contains(types(events), family) {
					t.Errorf("%s %v: no %s", level, opts.Events, family)
				}
				got = slices.DeleteFunc(got, func(name string) bool { return strings.HasPrefix(name, family) })
			}
			if len(got) > 0 {
				t.Errorf("%s %v: also got %v", level, opts.Events, got)
			}
			if slices.Contains(opts.Events, webhook.Run) {
				sessions = append(sessions, aguicheck.Session{Streams: [][]agui.Event{events}})
			}
		}
	}
	aguicheck.Replay(t, sessions)
}

func TestPendingCallsAreListedOnlyIfTheReceiverSawJustThose(t *testing.T) {
	call := freshettest.Call("confirm", "{}")
	failed := call
	failed.Err = &llm.Error{Message: "overloaded", Retryable: true}
	for name, c := range map[string]struct {
		groups  []webhook.Group
		replies []freshettest.Reply
		want    int
	}{
		"plain":         {nil, []freshettest.Reply{call}, 1},
		"without tools": {[]webhook.Group{webhook.Run}, []freshettest.Reply{call}, 0},
		"one discarded": {nil, []freshettest.Reply{failed, call}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var events []agui.Event
			synctest.Test(t, func(t *testing.T) {
				in := newInbox(t)
				p := newProcess(t, thread.NewMemory(nil), freshet.Agent{Model: freshettest.NewModel(c.replies...)}, in, webhook.Options{Events: c.groups})
				events = in.events(p.run(freshet.Input{Tools: []agui.Tool{{Name: "confirm", Description: "Ask the user"}}}))
			})
			equal(t, len(events[len(events)-1].Outcome.PendingToolCallIDs), c.want)
			aguicheck.Recorded(t, events, nil)
		})
	}
}

func TestABatchLeavesWhenFullOrOldOrLast(t *testing.T) {
	shape := func(pause time.Duration, opts webhook.Options) string {
		opts.Level = webhook.Verbose
		_, requests := deliver(t, func(testing.TB) freshet.Agent { return talker("a b c d e f g", pause) }, opts)
		var got []string
		for _, r := range requests {
			equal(t, r.Agent, "guide")
			got = append(got, fmt.Sprintf("%d+%d@%s", r.Seq, len(r.Events), r.at.Format("5.0")))
		}
		return strings.Join(got, " ")
	}
	equal(t, shape(100*time.Millisecond, webhook.Options{BatchSize: 4}), "0+4@0.2 4+4@0.6 8+3@0.7")
	equal(t, shape(300*time.Millisecond, webhook.Options{}), "0+5@1.0 5+6@2.1")
	equal(t, shape(time.Second, webhook.Options{BatchTimeout: time.Hour, BatchSize: 100}), "0+11@7.0")
}

func TestLongAnswersComeInSmallRequests(t *testing.T) {
	text := words(40_000)
	events, requests := deliver(t, func(testing.TB) freshet.Agent { return talker(text, 0) }, webhook.Options{})
	if textOf(events) != text {
		t.Error("the text is not whole")
	}
	for _, r := range requests {
		if len(r.body) > 40<<10 {
			t.Errorf("a request had %d bytes", len(r.body))
		}
	}
}

func TestRunsThatShareAnIDShareANumbering(t *testing.T) {
	for name, open := range map[string]func() thread.Store{"memory": func() thread.Store { return thread.NewMemory(nil) }, "none": thread.NewNone} {
		for _, status := range []int{200, 503} {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					in := newInbox(t)
					in.always(status)
					p := newProcess(t, open(), talker("Hello. ", time.Millisecond), in, webhook.Options{})
					p.run(freshet.Input{Thread: "t", RunID: "r"})
					_, err := p.start(freshet.Input{Thread: "t", RunID: "r"}).Wait(t.Context())
					must(t, err)
					in.always(200)
					run := p.run(freshet.Input{Thread: "t", RunID: "r"})
					once := "RUN_STARTED TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END RUN_FINISHED "
					equal(t, types(in.events(run))+" ", strings.Repeat(once, 3))
				})
			})
		}
	}
}
