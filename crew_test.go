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
)

func TestThreeLevelCrew(t *testing.T) {
	f, _ := runtest.ThreeLevels(t, &runtest.Ledger{})
	run := f.Start(freshet.Input{Prompt: "Go"})
	events := runtest.Collect(t, run)
	f.Judge(events)
	result := runtest.Wait(t, run, freshet.FinishStop)
	runtest.Equal(t, result.Output, runtest.CrewAnswer)
	runtest.Equal(t, len(runtest.Only(events, agui.SubagentStarted)), 3)
	runtest.Equal(t, len(result.ModelCalls), 8)
	sum := 0
	for _, usage := range result.UsageByAgent {
		sum += usage.TotalTokens
	}
	runtest.Equal(t, []int{len(result.UsageByAgent), sum}, []int{4, result.Usage.TotalTokens})

	// The client sends the sub-agents' messages back, and they are not taken.
	runtest.Equal(t, len(runtest.Only(f.Send(f.CopyOfThread(runtest.User("u2", "Again"))...), agui.MessagesSnapshot)), 0)
}

func TestSubagentFailureIsAToolError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Call("math_tutor", `{"task":"2+2"}`).AndCall("slow", `{"task":"Wait"}`), mock.Say("Sorry."))
		f.Agent.Agents = []*freshet.Agent{
			{Name: "Math Tutor", Model: mock.New(t, mock.Chat, mock.Fail(401)).Model()},
			{Name: "slow", Timeout: time.Second, Model: mock.New(t, mock.Chat, mock.Reply{Text: "Hm", Stall: true}).Model()},
		}
		run := f.Start(freshet.Input{Prompt: "Go"})
		events := runtest.Collect(t, run)
		runtest.Wait(t, run, freshet.FinishStop)
		runtest.Equal(t, f.Mock.LastRequest().Tools, []string{"mathTutor", "slow"})
		runtest.Contains(t, f.Mock.LastRequest().Transcript(), "401", "agent slow timed out after 1s")
		runtest.Equal(t, len(runtest.Only(events, agui.SubagentError)), 2)
		f.Judge(events)
	})
}

func TestCancelDeadlineAndBudgetReachAGrandchild(t *testing.T) {
	for _, reason := range []freshet.FinishReason{freshet.FinishCancelled, freshet.FinishTimeout, freshet.FinishBudget} {
		runtest.InBubble(t, string(reason), func(t *testing.T) {
			f, deep := runtest.ThreeLevels(t, &runtest.Ledger{})
			forever := mock.New(t, mock.Chat)
			forever.Respond = func(mock.Request) mock.Reply {
				return mock.Reply{Delay: time.Second, Usage: &llm.Usage{InputTokens: 10000}}.AndCall("dig", `{}`)
			}
			deep.Model, deep.MaxSteps, f.Agent.Timeout = forever.Model(), 1000, time.Minute
			if reason == freshet.FinishBudget {
				f.Agent.Budget.Tokens = 25000
			}
			run := f.Start(freshet.Input{Prompt: "Go"})
			synctest.Wait()
			if reason == freshet.FinishCancelled {
				runtest.Equal(t, run.Cancel(t.Context()), nil)
			}
			f.Judge(runtest.Collect(t, run))
			runtest.Wait(t, run, reason)
			if reason == freshet.FinishBudget {
				runtest.Equal(t, len(forever.Requests()), 3)
			}
		})
	}
}

func TestCyclesAreRefused(t *testing.T) {
	f, deep := runtest.ThreeLevels(t, &runtest.Ledger{})
	deep.Agents = []*freshet.Agent{f.Agent}
	runtest.Contains(t, f.Agent.Validate().Error(), "lead calls left calls deep calls lead")
}
