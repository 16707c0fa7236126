package webhook_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

func TestAMarkerOfRelease01IsTakenUpWhenItsHeartbeatExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store, agent := newInbox(t), thread.NewMemory(nil), talker("Hello.", 0)
		agent.Name = "guide"
		run, err := freshet.New(&freshet.Options{Store: store}).Start(t.Context(), &agent, freshet.Input{Thread: "t", RunID: "r", Prompt: "Go."})
		must(t, err)
		_, err = run.Wait(t.Context())
		must(t, err)

		digest := sha256.Sum256([]byte(`["guide"]`))
		must(t, store.PutNote(t.Context(), thread.Note{
			Key:   fmt.Sprintf("webhook/run/%x/000000000000000-0946684800000000000ABCDEFGH", digest[:16]),
			Value: []byte(`{"threadId":"t","runId":"r","agent":"guide","observed":"2000-01-01T00:00:00Z","owner":"OLD","until":"2000-01-01T00:00:10Z"}`),
		}))
		must(t, store.PutNote(t.Context(), thread.Note{Key: "webhook/sender/OLD", Value: fmt.Append(nil, time.Now().Add(30*time.Second).UnixMilli())}))

		newProcess(t, store, agent, in, webhook.Options{}).sweep()
		time.Sleep(29 * time.Second)
		equal(t, len(in.heard()), 0)
		time.Sleep(5 * time.Second)
		wantWhole(t, in, run)
		wantTidy(t, store, 1)
	})
}

// A taggedStore is a value that Go cannot compare or use as a map key.
type taggedStore struct {
	thread.Store
	tags []string
}

func TestAStoreThatCannotBeComparedHasAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, others, store := newInbox(t), newInbox(t), taggedStore{thread.NewMemory(nil), []string{"eu"}}
		in.always(503)
		p := newProcess(t, store, talker("Hello.", 0), in, webhook.Options{RetryAttempts: 10})
		run := p.start(freshet.Input{})
		newProcess(t, store, *p.agent, others, webhook.Options{}).sweep()
		time.Sleep(time.Minute)
		in.always(200)
		equal(t, p.hook.Wait(t.Context(), run).Status, "delivered")
		equal(t, len(others.heard()), 0)
		must(t, p.hook.Close(t.Context()))
		wantTidy(t, store, 1)
	})
}
