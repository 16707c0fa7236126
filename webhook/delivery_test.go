package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/aguicheck"
	"github.com/freshet-run/freshet/store/sqlite"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

func openSQLite(t testing.TB) thread.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "freshet.db"), nil)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func tallyOf(s *freshet.Streaming) string {
	return fmt.Sprintf("%s, %d delivered, %d pending", s.Status, s.EventsDelivered, s.EventsPending)
}

// TestUnreliableReceivers uses real connections and a real file.
func TestUnreliableReceivers(t *testing.T) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	for name, answer := range map[string]func(int, http.ResponseWriter, *http.Request, func()) int{
		"fails half": func(int, http.ResponseWriter, *http.Request, func()) int {
			mu.Lock()
			defer mu.Unlock()
			return []int{200, 500}[random.IntN(2)]
		},
		"hangs": func(n int, _ http.ResponseWriter, r *http.Request, _ func()) int {
			if n == 1 || n == 5 {
				<-r.Context().Done()
				return 500
			}
			return 200
		},
		"limits its rate": func(n int, w http.ResponseWriter, _ *http.Request, _ func()) int {
			w.Header().Set("Retry-After", "0")
			return []int{429, 200}[n%2]
		},
		"drops the connection": func(n int, _ http.ResponseWriter, _ *http.Request, keep func()) int {
			keep()
			if n%2 == 0 {
				panic(http.ErrAbortHandler)
			}
			return 200
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, store := newInbox(t), openSQLite(t)
			in.set(answer)
			server := httptest.NewServer(in)
			defer server.Close()
			p := newProcessAt(t, store, talker(words(200), 0), server.URL, webhook.Options{
				Level: webhook.Verbose, RetryAttempts: 100, RetryDelay: time.Millisecond, HTTPClient: &http.Client{Timeout: 300 * time.Millisecond},
			})
			run := p.run(freshet.Input{})
			equal(t, tallyOf(p.streaming(run)), "delivered, 204 delivered, 0 pending")
			equal(t, textOf(in.events(run)), words(200))

			ids, bodies := map[string]int{}, map[int]string{}
			for _, r := range in.heard() {
				if body, again := bodies[r.Seq]; again && body != string(r.body) {
					t.Errorf("batch %d changed", r.Seq)
				}
				ids[r.header.Get("Webhook-Id")], bodies[r.Seq] = r.Seq, string(r.body)
			}
			equal(t, len(ids), len(bodies))
			must(t, p.hook.Close(t.Context()))
			wantTidy(t, store, 1)
			aguicheck.Recorded(t, in.events(run), nil)
		})
	}
}

// scene runs a test with one short run's worth of a process, in fake time.
func scene(t *testing.T, store thread.Store, opts webhook.Options, test func(*testing.T, *process, *inbox)) {
	synctest.Test(t, func(t *testing.T) {
		in := newInbox(t)
		test(t, newProcess(t, store, talker("A confidential answer.", 0), in, opts), in)
	})
}

func TestRetriesBackOffAndThenPark(t *testing.T) {
	store := thread.NewMemory(nil)
	scene(t, store, webhook.Options{}, func(t *testing.T, p *process, in *inbox) {
		in.always(503)
		run := p.start(freshet.Input{})
		result, err := run.Wait(t.Context())
		must(t, err)
		equal(t, fmt.Sprint(result.Streaming.EventsGenerated, result.Streaming.AGUIEventsGenerated, result.Streaming.EventsPending), "9 5 5")
		synctest.Wait()
		equal(t, tallyOf(p.streaming(run)), "retrying: HTTP 503, 0 delivered, 5 pending")
		equal(t, tallyOf(p.hook.Wait(t.Context(), run)), "parked: HTTP 503, 0 delivered, 5 pending")

		requests := in.heard()
		equal(t, len(requests), 4)
		for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			if wait := requests[i+1].at.Sub(requests[i].at); wait < want*3/4 || wait > want*5/4 {
				t.Errorf("retry %d came after %v", i+1, wait)
			}
		}

		// Another process knows as much, and can send it.
		other := newProcess(t, store, *p.agent, in, webhook.Options{})
		equal(t, tallyOf(other.streaming(run)), "parked: HTTP 503, 0 delivered, 5 pending")
		backlogs, err := webhook.Backlogs(t.Context(), other.rt)
		must(t, err)
		equal(t, backlogs["guide"], webhook.Backlog{Runs: 1, ParkedRuns: 1, ParkedEvents: 5})
		in.always(200)
		reports, err := webhook.Redeliver(t.Context(), other.rt)
		must(t, err)
		equal(t, len(reports), 1)
		equal(t, tallyOf(reports[0]), "delivered, 5 delivered, 0 pending")
		equal(t, tallyOf(p.streaming(run)), "delivered, 5 delivered, 0 pending")
		synctest.Wait() // for the sender to take its heartbeat away
		wantTidy(t, store, 1)
	})
}

func TestWhatCannotSucceedIsNotRetried(t *testing.T) {
	for status, want := range map[int]int{307: 1, 400: 1, 401: 1, 404: 1, 413: 1, 408: 4, 429: 4, 500: 4} {
		scene(t, thread.NewMemory(nil), webhook.Options{}, func(t *testing.T, p *process, in *inbox) {
			in.set(func(_ int, w http.ResponseWriter, _ *http.Request, _ func()) int {
				w.Header().Set("Location", "/elsewhere")
				return status
			})
			run := p.run(freshet.Input{})
			equal(t, fmt.Sprint(p.streaming(run).Status, ", tried ", len(in.heard())), fmt.Sprint("parked: HTTP ", status, ", tried ", want))
		})
	}
	scene(t, thread.NewMemory(nil), webhook.Options{RetryAttempts: -1}, func(t *testing.T, p *process, in *inbox) {
		in.always(500)
		p.run(freshet.Input{})
		equal(t, len(in.heard()), 1)
	})
}

func TestRetryAfterHoldsForAllRuns(t *testing.T) {
	for _, seconds := range []int{30, 600} {
		scene(t, thread.NewMemory(nil), webhook.Options{}, func(t *testing.T, p *process, in *inbox) {
			in.set(func(n int, w http.ResponseWriter, _ *http.Request, _ func()) int {
				w.Header().Set("Retry-After", fmt.Sprint(seconds))
				return []int{429, 200}[min(n, 1)]
			})
			p.sweep()
			first := p.start(freshet.Input{})
			synctest.Wait()
			second := p.start(freshet.Input{})
			time.Sleep(time.Duration(seconds)*time.Second - time.Millisecond)
			equal(t, len(in.heard()), 1)
			time.Sleep(2 * time.Second)
			wantWhole(t, in, first)
			wantWhole(t, in, second)
		})
	}
}

func TestSweepsTryForADay(t *testing.T) {
	scene(t, thread.NewMemory(nil), webhook.Options{RetryAttempts: -1}, func(t *testing.T, p *process, in *inbox) {
		in.always(503)
		run := p.run(freshet.Input{})
		sweepFor := func(d time.Duration) {
			for range d / time.Minute {
				time.Sleep(time.Minute)
				must(t, webhook.Sweep(t.Context(), p.rt))
			}
			synctest.Wait()
		}
		sweepFor(26 * time.Hour)
		requests := in.heard()
		if span := requests[len(requests)-1].at.Sub(requests[0].at); len(requests) > 40 || span < 22*time.Hour || span > 24*time.Hour {
			t.Errorf("%d requests in %v", len(requests), span)
		}
		in.always(200)
		sweepFor(30 * time.Hour)
		equal(t, tallyOf(p.streaming(run)), "parked: HTTP 503, 0 delivered, 5 pending")
		_, err := webhook.Redeliver(t.Context(), p.rt)
		must(t, err)
		wantWhole(t, in, run)
	})
}

func TestALongRunOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store := newInbox(t), thread.NewMemory(nil)
		p := newProcess(t, store, talker(words(5000), 20*time.Millisecond), in, webhook.Options{Level: webhook.Verbose})
		other := newProcess(t, store, *p.agent, in, webhook.Options{})
		other.sweep()
		in.always(503)
		run := p.start(freshet.Input{})
		time.Sleep(time.Minute)
		if left := notes(t, store); len(left) < 20 {
			t.Errorf("the backlog is in only %d notes", len(left))
		}
		in.always(200)
		_, err := webhook.Redeliver(t.Context(), p.rt)
		must(t, err)
		time.Sleep(3 * time.Second)
		equal(t, len(notes(t, store)), 3) // the head, the marker and the heartbeat
		equal(t, tallyOf(p.hook.Wait(t.Context(), run)), "delivered, 5004 delivered, 0 pending")
		wantWhole(t, in, run)
	})
}

func TestADeadReceiverIsNotHammeredAndDelaysNoOther(t *testing.T) {
	const runs = 1000
	for name, answer := range map[string]func(int, http.ResponseWriter, *http.Request, func()) int{
		"fails": func(int, http.ResponseWriter, *http.Request, func()) int { return 503 },
		"hangs": func(_ int, _ http.ResponseWriter, r *http.Request, _ func()) int {
			<-r.Context().Done()
			return 503
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := thread.NewMemory(nil)
			scene(t, store, webhook.Options{}, func(t *testing.T, p *process, dead *inbox) {
				dead.set(answer)
				p.sweep()
				var all []*freshet.Run
				for range runs {
					all = append(all, p.start(freshet.Input{}))
				}
				synctest.Wait()

				healthy, agent, began := newInbox(t), talker("Hello.", 0), time.Now()
				agent.Name = "other"
				wantWhole(t, healthy, newProcess(t, store, agent, healthy, webhook.Options{}).run(freshet.Input{}))
				equal(t, time.Since(began), 0)

				time.Sleep(time.Minute)
				if n := len(dead.heard()); n > runs/2 {
					t.Errorf("%d requests in a minute", n)
				}
				dead.always(200)
				time.Sleep(time.Minute)
				for _, run := range all {
					wantWhole(t, dead, run)
				}
				wantTidy(t, store, runs+1)
			})
		})
	}
}

func TestStoreNoneKeepsNothing(t *testing.T) {
	store := thread.NewNone()
	scene(t, store, webhook.Options{}, func(t *testing.T, p *process, in *inbox) {
		in.always(503)
		parked := p.run(freshet.Input{})
		in.always(200)
		p.sweep()
		time.Sleep(10 * time.Second)
		for _, run := range []*freshet.Run{parked, p.run(freshet.Input{})} {
			equal(t, tallyOf(p.streaming(run)), "delivered, 5 delivered, 0 pending")
			equal(t, textOf(in.events(run)), "A confidential answer.")
		}
		wantTidy(t, store, 0)
	})

	store = thread.NewNone()
	synctest.Test(t, func(t *testing.T) {
		in := newInbox(t)
		in.set(func(int, http.ResponseWriter, *http.Request, func()) int {
			time.Sleep(100 * time.Millisecond)
			return 200
		})
		p := newProcess(t, store, talker("Slowly now.", time.Second), in, webhook.Options{})
		p.start(freshet.Input{Thread: "t"})
		p.run(freshet.Input{Thread: "t"}) // which keeps the thread in the store while the first is delivered
		synctest.Wait()
		wantTidy(t, store, 0)
	})
}

func TestDeletingAThreadErasesItsOutbox(t *testing.T) {
	for _, c := range []struct {
		after   time.Duration // while it is retried, or once it is parked
		repeats int           // enough for pages, or not
	}{{time.Second / 2, 1}, {time.Second / 2, 5000}, {time.Minute, 5000}} {
		store, after := thread.NewMemory(nil), c.after
		scene(t, store, webhook.Options{}, func(t *testing.T, p *process, in *inbox) {
			p.agent.Model = talker(strings.Repeat("confidential ", c.repeats), 0).Model
			in.always(503)
			run := p.start(freshet.Input{})
			time.Sleep(after)
			must(t, p.rt.Threads(nil).Delete(t.Context(), run.ThreadID))
			p.hook.Wait(t.Context(), run)
			if left := strings.Join(notes(t, store), "\n"); strings.Contains(left, "confidential") {
				t.Errorf("the store has %s", left)
			}
			p.sweep()
			time.Sleep(2 * time.Minute)
			wantTidy(t, store, 0)
		})
	}
}

func TestCloseHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store, agent := newInbox(t), thread.NewMemory(nil), talker(words(20), 100*time.Millisecond)
		in.always(503)
		p := newProcess(t, store, agent, in, webhook.Options{})
		ended := p.start(freshet.Input{})
		time.Sleep(1500 * time.Millisecond)
		open := p.start(freshet.Input{})
		time.Sleep(time.Second)
		p.stop()
		if _, err := newProcess(t, store, *p.agent, in, webhook.Options{}).rt.Start(t.Context(), p.agent, freshet.Input{Prompt: "Go."}); err == nil {
			t.Error("a closed webhook took a run")
		}

		in.always(200)
		next := newProcess(t, store, agent, in, webhook.Options{})
		_, err := next.rt.Recover(t.Context())
		must(t, err)
		next.sweep()
		time.Sleep(4 * time.Second)
		wantWhole(t, in, ended)
		wantWhole(t, in, open)
		wantTidy(t, store, 2)
	})
}

// A troubledStore lets a test hold up or fail the writing of heads and pages.
type troubledStore struct {
	thread.Store
	write func(land func() error) error
}

func (s *troubledStore) PutNote(ctx context.Context, note thread.Note) error {
	land := func() error { return s.Store.PutNote(context.WithoutCancel(ctx), note) }
	if strings.HasPrefix(note.Key, "thread/") {
		return s.write(land)
	}
	return land()
}

func TestWhatAStalledStoreCannotTakeComesFromTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, back := newInbox(t), make(chan struct{})
		store := &troubledStore{thread.NewMemory(nil), func(land func() error) error {
			<-back
			return land()
		}}
		text := strings.Repeat(strings.Repeat("x", 1<<20)+" ", 18)
		p := newProcess(t, store, talker(text, 0), in, webhook.Options{})
		run := p.start(freshet.Input{})
		result, err := run.Wait(t.Context())
		must(t, err)
		equal(t, result.Streaming.Status, "unknown")
		close(back)
		equal(t, p.hook.Wait(t.Context(), run).Status, "delivered")
		if events := in.events(run); textOf(events) != text || !events[len(events)-1].IsFinal() {
			t.Errorf("got %d bytes in %s", len(textOf(events)), types(events))
		}
	})
}

func TestWritesThatFailAndLandLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newInbox(t)
		var writes atomic.Int32
		store := &troubledStore{thread.NewMemory(nil), func(land func() error) error {
			if writes.Add(1)%3 == 0 {
				time.AfterFunc(1500*time.Millisecond, func() { _ = land() })
				return errors.New("timed out")
			}
			return land()
		}}
		p := newProcess(t, store, talker(words(100), 100*time.Millisecond), in, webhook.Options{Level: webhook.Verbose})
		run := p.run(freshet.Input{})
		time.Sleep(time.Minute)
		wantWhole(t, in, run)
		equal(t, tallyOf(p.streaming(run)), "delivered, 104 delivered, 0 pending")
	})
}
