package freshet_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
)

func TestRetryObeysRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Anthropic, mock.Fail(429, "Retry-After", "42"), mock.Say("Hello."))
		run := f.start(freshet.Input{Prompt: "Hi"})
		events := collect(t, run)
		result := wait(t, run, freshet.FinishStop)
		equal(t, result.ExecutionTime, 42000)
		equal(t, result.RetryCount, 1)
		equal(t, result.Usage.Incomplete, false)
		equal(t, len(only(events, agui.MessagesSnapshot)), 0) // nothing had been sent
	})
}

func TestRetryGivesUp(t *testing.T) {
	for name, test := range map[string]struct {
		reply    mock.Reply
		requests int
		want     string
	}{
		"outage":    {mock.Fail(503), 4, "tried 4 times"},
		"quota":     {mock.Reply{Status: 429, Code: "insufficient_quota", Error: "no credit"}, 1, "no credit"},
		"long wait": {mock.Fail(429, "Retry-After", "3600"), 1, "wait 1h"},
	} {
		inBubble(t, name, func(t *testing.T) {
			f := newFixture(t, mock.Responses)
			f.mock.Respond = func(mock.Request) mock.Reply { return test.reply }
			contains(t, f.ask("Hi", freshet.FinishError).Error, test.want)
			equal(t, len(f.mock.Requests()), test.requests)
		})
	}
}

func TestRetryDoublesNothing(t *testing.T) {
	half := mock.Reply{Reasoning: "First thoughts.", Text: "Half an ans"}.AndCall("weather", `{"City":"Oslo"}`)
	cut, failed, stalled := half, half, half
	cut.Cut, failed.Error, stalled.Stall = true, "overloaded", true
	for name, broken := range map[string]mock.Reply{"cut": cut, "error": failed, "stall": stalled} {
		for _, target := range mock.Wires {
			inBubble(t, name+"/"+target.Wire, func(t *testing.T) {
				f := newFixture(t, target, broken, mock.Reply{Reasoning: "Second thoughts.", Text: "A whole answer."})
				var calls ledger
				f.agent.Model, f.agent.Tools = f.mock.ModelWith(provider.Options{StallTimeout: time.Minute}), []tool.Tool{calls.tool("weather")}
				run := f.start(freshet.Input{Prompt: "Hi"})
				events := collect(t, run)
				equal(t, wait(t, run, freshet.FinishStop).Output, "A whole answer.")
				equal(t, len(calls.of("weather")), 0)

				starts := only(events, agui.TextMessageStart)
				contains(t, string(customs(events, agui.Discard)[0].Value), starts[0].MessageID)
				lacks(t, string(customs(events, agui.Discard)[0].Value), starts[1].MessageID)
				if name == "cut" {
					f.judge(events)
				}
				lacks(t, f.goesOn().Transcript(), "Half")
			})
		}
	}
}

func TestFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Anthropic, mock.Reply{Reasoning: "Hmm."}.AndCall("weather", `{"City":"Oslo"}`), mock.Fail(529), mock.Fail(529))
		second := mock.New(t, mock.Responses, mock.Fail(404))
		third := mock.New(t, mock.Gemini, mock.Call("weather", `{"City":"Rome"}`), mock.Say("Wet."))
		f.agent.Tools, f.agent.MaxRetries, f.agent.Fallback = []tool.Tool{weather}, 1, []llm.Model{second.Model(), third.Model()}

		run := f.start(freshet.Input{Prompt: "Hi"})
		events := collect(t, run)
		result := wait(t, run, freshet.FinishStop)
		equal(t, result.Model, "google/gemini-3.8-flash")
		equal(t, result.RetryCount, 3)
		equal(t, len(events[len(events)-1].Usage), 2)
		f.judge(events)
	})
}

func TestCostIsExactOrUnknown(t *testing.T) {
	usage := &llm.Usage{InputTokens: 100, OutputTokens: 10}
	f := newFixture(t, mock.Chat)
	f.mock.Respond = func(r mock.Request) mock.Reply {
		if r.Last().Role == llm.User {
			return mock.Reply{Usage: usage}.AndCall("weather", `{"City":"Oslo"}`)
		}
		return mock.Reply{Text: "Wet.", Usage: usage}
	}
	f.agent.Tools = []tool.Tool{weather}
	equal(t, f.ask("Hi", freshet.FinishStop).Usage, freshet.Usage{InputTokens: 200, OutputTokens: 20, TotalTokens: 220})
	f.agent.Budget.USD = 1
	contains(t, f.agent.Validate().Error(), "budget.usd", "local/mock")

	f.agent.Model = f.mock.ModelWith(provider.Options{Price: &llm.Price{Input: 3, Output: 15}})
	result := f.ask("Hi", freshet.FinishStop)
	equal(t, result.Usage.CostUSD, new(0.0009))
	equal(t, result.ModelCalls[1].Usage.CostUSD, new(0.00045))
	f.agent.Budget.USD = 0.0004
	equal(t, len(f.ask("Hi", freshet.FinishBudget).ModelCalls), 1)
}
