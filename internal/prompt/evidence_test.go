package prompt_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
)

// An estimate of Russian text is about twice its true count, so honest counts are far below it.
func TestHonestCountsAreNoCut(t *testing.T) {
	f := runtest.New(t, mock.Chat)
	f.Mock.Respond = func(r mock.Request) mock.Reply {
		return mock.Reply{Text: "Да.", Usage: &llm.Usage{InputTokens: 512 * (1 + len(r.Messages)/2)}}
	}
	for range 9 {
		runtest.Equal(t, notices(f.Ask(strings.Repeat("слово ", 300), freshet.FinishStop)), "")
	}
	runtest.Equal(t, len(f.Mock.LastRequest().Messages), 17)
}

func TestSlowlyGrowingThreadLearnsItsWindow(t *testing.T) {
	f := runtest.New(t, mock.Chat)
	f.Mock.Respond = silentCutter
	cuts := 0
	for i := range 90 {
		cuts += strings.Count(notices(f.Ask(runtest.TurnText(i), freshet.FinishStop)), "cut the request")
	}
	if last := f.Mock.LastRequest().Tokens; cuts == 0 || cuts > 2 || last > 4096 {
		t.Errorf("%d cuts were noticed, and the last request has %d tokens", cuts, last)
	}
}

// Format 1 remembers no omissions, so the refused message is back in the middle of the history.
func TestOlderTextThatIsRefusedIsFound(t *testing.T) {
	for _, words := range []string{"Content Exists Risk", "against our policy"} {
		f := runtest.New(t, mock.Chat)
		f.Mock.Respond = func(r mock.Request) mock.Reply {
			if strings.Contains(r.Transcript(), "forbidden") {
				return mock.Reply{Status: 400, Error: words}
			}
			return noted(r)
		}
		hello := llm.Text(llm.Assistant, "Hello.")
		history := []llm.Message{runtest.User("1", "I am Zed."), hello, runtest.User("2", "forbidden"), runtest.User("3", "Sorry."), hello}
		runtest.Wait(t, f.Start(freshet.Input{Messages: history, Prompt: "Who am I?"}), freshet.FinishStop)
		sent := len(f.Mock.Requests())
		runtest.Contains(t, f.GoesOn().Transcript(), "I am Zed.", "Sorry.")
		runtest.Equal(t, len(f.Mock.Requests()), sent+1)
	}
}

func TestRefusalByChanceMarksNothing(t *testing.T) {
	flaky := mock.Reply{Status: 400, Error: "Provider returned error"}
	f := runtest.New(t, mock.Anthropic, flaky, mock.Say("A probe."), flaky)
	f.Mock.Respond = noted
	runtest.Equal(t, notices(show(f, "Look.", picture("fine.png"))), "")
	runtest.Equal(t, holds(f.GoesOn(), picture("fine.png")), true)
}

func TestPassingTokenLimitCostsNoHistory(t *testing.T) {
	limited := mock.Reply{Status: 429, Error: "This request would exceed the rate limit of 1,000 input tokens per minute."}
	for name, test := range map[string]struct{ turns, refusals int }{"once": {9, 1}, "below what was taken before": {20, 3}} {
		runtest.InBubble(t, name, func(t *testing.T) {
			f := runtest.New(t, mock.Chat)
			f.Mock.Respond = noted
			for i := range test.turns {
				f.Ask(runtest.TurnText(i), freshet.FinishStop)
			}
			f.Mock.Add(slices.Repeat([]mock.Reply{limited}, test.refusals)...)
			runtest.Equal(t, notices(f.Ask(runtest.TurnText(99), freshet.FinishStop)), "")
			runtest.Contains(t, f.GoesOn().Transcript(), runtest.TurnText(0))
		})
	}
}

func TestUnknownOverflowIsNotStuckBehindOtherFailures(t *testing.T) {
	for _, status := range []int{400, 429, 503} {
		runtest.InBubble(t, strconv.Itoa(status), func(t *testing.T) {
			f, broken := runtest.New(t, mock.Chat), mock.New(t, mock.Anthropic)
			broken.Respond = func(mock.Request) mock.Reply { return mock.Fail(401) }
			f.Agent.Fallback = []llm.Model{broken.Model()}
			f.Mock.Respond = func(r mock.Request) mock.Reply {
				if r.Tokens > 1000 {
					return mock.Reply{Status: status, Error: "sequence over capacity"}
				}
				return noted(r)
			}
			failed := 0
			for i := range 20 {
				if result, _ := f.Start(freshet.Input{Prompt: runtest.TurnText(i)}).Wait(t.Context()); !result.Success {
					failed++
				}
			}
			// What looks like an outage is believed once.
			runtest.Equal(t, failed, map[bool]int{false: 1}[status == 400])
		})
	}
}
