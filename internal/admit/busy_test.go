package admit_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/runtest"
)

func TestOneWriter(t *testing.T) {
	runtest.InBubble(t, "wait", func(t *testing.T) {
		f := runtest.Echoing(t)
		runtimes := []*freshet.Runtime{f.Runtime, f.NewRuntime(f.Store)}
		done := make(chan struct{})
		for i := range 8 {
			go func() {
				defer func() { done <- struct{}{} }()
				run, err := runtimes[i%2].Start(t.Context(), f.Agent, freshet.Input{Thread: "t", Prompt: strconv.Itoa(i)})
				runtest.Equal(t, err, nil)
				runtest.Wait(t, run, freshet.FinishStop)
			}()
			synctest.Wait()
		}
		for range 8 {
			<-done
		}
		messages := f.CopyOfThread()
		runtest.Equal(t, len(messages), 16)
		for pair := range slices.Chunk(messages, 2) {
			runtest.Equal(t, pair[1].Text(), pair[0].Text())
		}
	})
	runtest.InBubble(t, "reject", func(t *testing.T) {
		f := runtest.Echoing(t)
		f.Agent.WhenBusy = freshet.BusyReject
		run := f.Start(freshet.Input{Prompt: "first"})
		time.Sleep(11 * time.Second) // past the lease, so the heartbeat has to vouch for it
		for _, rt := range []*freshet.Runtime{f.Runtime, f.NewRuntime(f.Store)} {
			if _, err := rt.Start(t.Context(), f.Agent, freshet.Input{Thread: "t", Prompt: "second"}); !errors.Is(err, freshet.ErrBusy) {
				t.Errorf("got %v", err)
			}
		}
		runtest.Collect(t, run)
		f.Ask("third", freshet.FinishStop)
	})
	runtest.InBubble(t, "the queue is bounded", func(t *testing.T) {
		f := runtest.Echoing(t)
		run := f.Start(freshet.Input{Prompt: "first"})
		ctx, cancel := context.WithCancel(t.Context())
		for range 32 {
			go func() { _, _ = f.Runtime.Start(ctx, f.Agent, freshet.Input{Thread: "t", Prompt: "more"}) }()
		}
		synctest.Wait()
		if _, err := f.Try(freshet.Input{Prompt: "too many"}); !errors.Is(err, freshet.ErrBusy) {
			t.Errorf("got %v", err)
		}
		cancel()
		runtest.Wait(t, run, freshet.FinishStop)
	})
}

func TestWaitingForAThreadEndsWithTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.Echoing(t)
		first, began := f.Start(freshet.Input{Prompt: "one"}), time.Now()
		_, err := f.Runtime.Start(t.Context(), &freshet.Agent{Name: "quick", Model: f.Agent.Model, Timeout: 5 * time.Second}, freshet.Input{Thread: "t", Prompt: "two"})
		runtest.Equal(t, errors.Is(err, freshet.ErrBusy), true)
		runtest.Equal(t, time.Since(began), 5*time.Second)
		runtest.Wait(t, first, freshet.FinishStop)
	})
}
