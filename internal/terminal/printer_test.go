package terminal_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

type reply = freshettest.Reply

var say, call = freshettest.Say, freshettest.Call

func agent(name string, replies ...reply) *freshet.Agent {
	order := tool.Func("order", "", func(_ context.Context, in struct{ ID int }) (string, error) {
		if in.ID == 0 {
			return "", errors.New("no such order")
		}
		return "shipped\ntoday", nil
	})
	return &freshet.Agent{Name: name, Model: freshettest.NewModel(replies...), Tools: []tool.Tool{order}}
}

func crew(lead *freshet.Agent, members ...*freshet.Agent) *freshet.Agent {
	lead.Agents = members
	return lead
}

func typed(a *freshet.Agent) *freshet.Agent {
	a.Signature, _ = signature.Parse(`task:string -> reply:string, urgency:class "low, high", tags:string[], score:number`)
	return a
}

func printRun(t *testing.T, a *freshet.Agent, answer, activity io.Writer) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		run, err := freshet.New(nil).Start(t.Context(), a, freshet.Input{Prompt: "Hello"})
		if err != nil {
			t.Fatal(err)
		}
		printer := terminal.NewPrinter(answer, activity)
		for event := range run.Events(t.Context()) {
			printer.Print(&event)
		}
		if err := printer.Flush(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestPrinter(t *testing.T) {
	const fields = "Reply: Sorry about that.\nUrgency: high\nTags:\n- late\n- rain\nScore: 0.5"
	both := reply{Calls: []llm.ToolCall{{Name: "north", Arguments: `{"task":"a"}`}, {Name: "south", Arguments: `{"task":"b"}`}}}
	for name, test := range map[string]struct {
		agent *freshet.Agent
		want  string
	}{
		"tools": {agent("a", reply{Reasoning: "Look it up.\n\n", Text: "One moment.", Calls: call("order", `{"ID":7}`).Calls}, call("order", `{"ID":0}`), say("Today.")), `
Look it up.
One moment.
→ order {"ID":7}
← order: shipped today
→ order {"ID":0}
✗ order: Error: no such order
Today.
`},
		"sub-agents at once": {crew(agent("lead", both, say("Both done.")),
			agent("north", reply{Text: "one two three four", Delay: 10 * time.Millisecond}),
			agent("south", reply{Text: "five six seven eight nine ten", Delay: 13 * time.Millisecond})), `
→ north {"task":"a"}
→ south {"task":"b"}
  north: one two three four
  south: five six seven eight nine ten
Both done.
`},
		"nested sub-agents": {crew(agent("lead", call("north", `{"task":"a"}`), say("Done.")),
			crew(agent("north", call("south", `{"task":"b"}`), say("Fine.")), agent("south", call("order", `{"ID":7}`), say("Two\nlines.")))), `
→ north {"task":"a"}
  north: → south {"task":"b"}
    south: → order {"ID":7}
    south: ← order: shipped today
    south: Two
    lines.
  north: Fine.
Done.
`},
		"failed sub-agent": {crew(agent("lead", call("north", `{"task":"a"}`), say("No luck.")), agent("north", reply{Err: errors.New("down")})), `
→ north {"task":"a"}
✗ north: Error: down
No luck.
`},
		"fields": {typed(agent("a", say(fields))), `
reply: Sorry about that.
urgency: high
tags: late, rain
score: 0.5
`},
		"sub-agents' fields at once": {crew(agent("lead", both, say("Done.")),
			typed(agent("north", reply{Text: fields, Delay: 10 * time.Millisecond})),
			typed(agent("south", reply{Text: fields, Delay: 11 * time.Millisecond}))), `
→ north {"task":"a"}
→ south {"task":"b"}
  north: reply: Sorry about that.
  north: urgency: high
  north: tags: late, rain
  north: score: 0.5
  south: reply: Sorry about that.
  south: urgency: high
  south: tags: late, rain
  south: score: 0.5
Done.
`},
		"retry": {agent("a", reply{Text: "Half an", Err: &llm.Error{Message: "overloaded", Retryable: true, RetryAfter: 20 * time.Second}}, say("A whole answer.")), `
Half an
[starting over: ignore the unfinished answer above]
[retrying in 20s: overloaded]
A whole answer.
`},
		"control characters": {agent("a", reply{Reasoning: "\x1b[2J", Text: "\x1b]0;title\a\r\u009b"}), "\n␛[2J\n␛]0;title␇\ufffd\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var screen strings.Builder
			printRun(t, test.agent, &screen, &screen)
			if got := "\n" + screen.String(); got != test.want {
				t.Errorf("got:%s\nwant:%s", got, test.want)
			}
		})
	}
}

func TestOnlyTheAnswerGoesToItsStream(t *testing.T) {
	var answer, activity strings.Builder
	printRun(t, crew(agent("lead", call("north", `{"task":"a"}`), reply{Reasoning: "Hm.", Text: "Done."}), agent("north", say("Fine."))), &answer, &activity)
	if answer.String() != "Done.\n" || activity.String() != "→ north {\"task\":\"a\"}\n  north: Fine.\nHm.\n" {
		t.Errorf("answer %q, activity %q", &answer, &activity)
	}
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{"a \n\tb": "a b", "你好世界你好": "你好世界…", "\x1b[1m": "␛[1m", "12345": "12345"} {
		if got := terminal.Line(text, 5); got != want {
			t.Errorf("Line(%q, 5) = %q, want %q", text, got, want)
		}
	}
}
