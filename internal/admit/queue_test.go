package admit_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/tool"
)

// offers is a queue that only remembers.
type offers []string

func (o *offers) Offer(threadID string) { *o = append(*o, threadID) }

func TestQueue(t *testing.T) {
	queued := func(id string) freshet.Input {
		return freshet.Input{Thread: id, Prompt: id, Background: true, Queued: true, IdempotencyKey: id, User: map[string]string{"id": id[:1]}}
	}
	setUp := func(t *testing.T) (*runtest.Fixture, *offers) {
		f, queue := runtest.Echoing(t), &offers{}
		f.Runtime = replica(f, freshet.Options{Queue: queue, MaxRuns: 3, MaxRunsPerUser: 2})
		return f, queue
	}
	refuses := func(f *runtest.Fixture, in freshet.Input, want error) {
		f.T.Helper()
		if _, err := f.Try(in); !errors.Is(err, want) {
			f.T.Errorf("got %v, want %v", err, want)
		}
	}
	runtest.InBubble(t, "another claims", func(t *testing.T) {
		f, queue := setUp(t)
		run := f.Start(queued("t"))
		runtest.Equal(t, f.Start(queued("t")).ID, run.ID)
		runtest.Equal(t, *queue, offers{"t"})
		streams := make(chan []agui.Event)
		go func() { streams <- runtest.Collect(t, run) }()
		time.Sleep(time.Minute)

		for _, want := range []bool{true, false} {
			claimed, err := f.NewRuntime(f.Store).Claim(t.Context(), "t")
			runtest.Equal(t, fmt.Sprint(claimed != nil, err), fmt.Sprint(want, nil))
		}
		runtest.Equal(t, runtest.Wait(t, run, freshet.FinishStop).ExecutionTime, 72000)
		f.Judge(<-streams)
	})
	runtest.InBubble(t, "lost offers are found, in order and as there is room", func(t *testing.T) {
		f, _ := setUp(t)
		var runs []*freshet.Run
		for _, id := range []string{"a1", "a2", "b1"} {
			runs = append(runs, f.Start(queued(id)))
			time.Sleep(time.Millisecond)
		}
		refuses(f, queued("a3"), freshet.ErrTooManyRuns)
		refuses(f, queued("c1"), freshet.ErrFull)

		small := replica(f, freshet.Options{MaxRuns: 1})
		f.Maintain(small)
		if _, err := small.Claim(t.Context(), "b1"); !errors.Is(err, freshet.ErrFull) {
			t.Errorf("got %v", err)
		}
		var took []int64
		for _, run := range runs {
			took = append(took, runtest.Wait(t, run, freshet.FinishStop).ExecutionTime/100)
		}
		runtest.Equal(t, took, []int64{120, 240, 360})
		runtest.Equal(t, f.Start(queued("a3")).Cancel(t.Context()), nil)
	})
	runtest.InBubble(t, "what needs this process stays here", func(t *testing.T) {
		f, queue := setUp(t)
		f.Agent.Tools = []tool.Tool{runtest.Constant("look", "")}
		f.Agent.Tools[0].ForwardHeaders = []string{"X-Token"}
		withToken, transient := queued("a"), queued("b")
		withToken.Header, transient.Terms.Transient = http.Header{"X-Token": {"secret"}}, true
		runs := []*freshet.Run{f.Start(withToken), f.Start(transient)}
		f.Agent = new(*f.Agent)
		runs = append(runs, f.Start(queued("c")))
		refuses(f, queued("d"), freshet.ErrFull)
		for _, run := range runs {
			runtest.Wait(t, run, freshet.FinishStop)
		}
		runtest.Equal(t, len(*queue), 0)
	})
}

// replica returns another runtime on the fixture's store.
func replica(f *runtest.Fixture, opts freshet.Options) *freshet.Runtime {
	opts.Store, opts.Agents, opts.Logger = f.Store, []*freshet.Agent{f.Agent}, runtest.Quiet
	return freshet.New(&opts)
}
