package freshet_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
)

func TestRetryObeysRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Anthropic, mock.Fail(429, "Retry-After", "42"), mock.Say("Hello."))
		run := f.Start(freshet.Input{Prompt: "Hi"})
		events := runtest.Collect(t, run)
		result := runtest.Wait(t, run, freshet.FinishStop)
		runtest.Equal(t, result.ExecutionTime, 42000)
		runtest.Equal(t, result.RetryCount, 1)
		runtest.Equal(t, result.Usage.Incomplete, false)
		runtest.Equal(t, len(runtest.Only(events, agui.MessagesSnapshot)), 0) // nothing had been sent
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
		runtest.InBubble(t, name, func(t *testing.T) {
			f := runtest.New(t, mock.Responses)
			f.Mock.Respond = func(mock.Request) mock.Reply { return test.reply }
			runtest.Contains(t, f.Ask("Hi", freshet.FinishError).Error, test.want)
			runtest.Equal(t, len(f.Mock.Requests()), test.requests)
		})
	}
}

func TestRetryDoublesNothing(t *testing.T) {
	half := mock.Reply{Reasoning: "First thoughts.", Text: "Half an ans"}.AndCall("weather", `{"City":"Oslo"}`)
	cut, failed, stalled := half, half, half
	cut.Cut, failed.Error, stalled.Stall = true, "overloaded", true
	for name, broken := range map[string]mock.Reply{"cut": cut, "error": failed, "stall": stalled} {
		for _, target := range mock.Wires {
			runtest.InBubble(t, name+"/"+target.Wire, func(t *testing.T) {
				f := runtest.New(t, target, broken, mock.Reply{Reasoning: "Second thoughts.", Text: "A whole answer."})
				var calls runtest.Ledger
				f.Agent.Model, f.Agent.Tools = f.Mock.ModelWith(provider.Options{StallTimeout: time.Minute}), []tool.Tool{calls.Tool("weather")}
				run := f.Start(freshet.Input{Prompt: "Hi"})
				events := runtest.Collect(t, run)
				runtest.Equal(t, runtest.Wait(t, run, freshet.FinishStop).Output, "A whole answer.")
				runtest.Equal(t, len(calls.Of("weather")), 0)

				starts := runtest.Only(events, agui.TextMessageStart)
				runtest.Contains(t, string(runtest.Customs(events, agui.Discard)[0].Value), starts[0].MessageID)
				runtest.Lacks(t, string(runtest.Customs(events, agui.Discard)[0].Value), starts[1].MessageID)
				if name == "cut" {
					f.Judge(events)
				}
				runtest.Lacks(t, f.GoesOn().Transcript(), "Half")
			})
		}
	}
}

func TestFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Anthropic, mock.Reply{Reasoning: "Hmm."}.AndCall("weather", `{"City":"Oslo"}`), mock.Fail(529), mock.Fail(529))
		second := mock.New(t, mock.Responses, mock.Fail(404))
		third := mock.New(t, mock.Gemini, mock.Call("weather", `{"City":"Rome"}`), mock.Say("Wet."))
		f.Agent.Tools, f.Agent.MaxRetries, f.Agent.Fallback = []tool.Tool{runtest.Weather}, 1, []llm.Model{second.Model(), third.Model()}

		run := f.Start(freshet.Input{Prompt: "Hi"})
		events := runtest.Collect(t, run)
		result := runtest.Wait(t, run, freshet.FinishStop)
		runtest.Equal(t, result.Model, "google/gemini-3.8-flash")
		runtest.Equal(t, result.RetryCount, 3)
		runtest.Equal(t, len(events[len(events)-1].Usage), 2)
		f.Judge(events)
	})
}

func TestCostIsExactOrUnknown(t *testing.T) {
	usage := &llm.Usage{InputTokens: 100, OutputTokens: 10}
	f := runtest.New(t, mock.Chat)
	f.Mock.Respond = func(r mock.Request) mock.Reply {
		if r.Last().Role == llm.User {
			return mock.Reply{Usage: usage}.AndCall("weather", `{"City":"Oslo"}`)
		}
		return mock.Reply{Text: "Wet.", Usage: usage}
	}
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	runtest.Equal(t, f.Ask("Hi", freshet.FinishStop).Usage, freshet.Usage{InputTokens: 200, OutputTokens: 20, TotalTokens: 220})
	f.Agent.Budget.USD = 1
	runtest.Contains(t, f.Agent.Validate().Error(), "budget.usd", "local/mock")

	f.Agent.Model = f.Mock.ModelWith(provider.Options{Price: &llm.Price{Input: 3, Output: 15}})
	result := f.Ask("Hi", freshet.FinishStop)
	runtest.Equal(t, result.Usage.CostUSD, new(0.0009))
	runtest.Equal(t, result.ModelCalls[1].Usage.CostUSD, new(0.00045))
	f.Agent.Budget.USD = 0.0004
	runtest.Equal(t, len(f.Ask("Hi", freshet.FinishBudget).ModelCalls), 1)
}
