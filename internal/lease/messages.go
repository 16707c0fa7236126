package lease

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// Messages only save time. Whatever one says, a note, a sweep or the log says a little
// later, so on a store without messages these functions do nothing. Each process and
// each subscription has its id for a topic.
const releaseTopic = "released"

// maxUnread bounds what waits for a slow subscriber, which misses whatever comes after.
const maxUnread = 64

// A request is a message to the owner of a run.
type request struct {
	Run    string // its name
	Cancel bool   `json:",omitzero"`
	// Topic asks for the run's events there, or for more of them, or with Close for no more.
	Topic string `json:",omitzero"`
	Close bool   `json:",omitzero"`
}

func publish(store thread.Store, topic string, r request) {
	if broadcaster, ok := store.(thread.Broadcaster); ok {
		message, _ := jsonx.Marshal(r) // strings and booleans always encode
		broadcaster.Publish(topic, message)
	}
}

func subscribe(store thread.Store, topic string, hear func([]byte)) (cancel func()) {
	if broadcaster, ok := store.(thread.Broadcaster); ok {
		return broadcaster.Subscribe(topic, hear)
	}
	return func() {}
}

// AnnounceRelease tells other processes that a run is waiting for a new owner.
func AnnounceRelease(store thread.Store) { publish(store, releaseTopic, request{}) }

// OnRelease calls hear for each [AnnounceRelease], until cancel is called.
func OnRelease(store thread.Store, hear func()) (cancel func()) {
	return subscribe(store, releaseTopic, func([]byte) { hear() })
}

// receive acts on a request about one of the process's runs.
func (p *Process) receive(h *holdings, message []byte) {
	var r request
	if jsonx.Unmarshal(message, &r) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch run := h.runs[r.Run]; {
	case run == nil:
	case r.Cancel:
		run.Cancel()
	case run.forwards[r.Topic] != nil && r.Close:
		run.forwards[r.Topic].Reset(0)
	case run.forwards[r.Topic] != nil:
		run.forwards[r.Topic].Reset(p.Timeout)
	case !r.Close:
		ctx, cancel := context.WithCancel(context.Background())
		if run.forwards == nil {
			run.forwards = map[string]*time.Timer{}
		}
		run.forwards[r.Topic] = time.AfterFunc(p.Timeout, cancel)
		go p.forward(ctx, h.store.(thread.Broadcaster), run, r.Topic)
	}
}

func (p *Process) forward(ctx context.Context, broadcaster thread.Broadcaster, run *ownedRun, topic string) {
	run.Forward(ctx, func(message []byte) { broadcaster.Publish(topic, message) })
	p.mu.Lock()
	defer p.mu.Unlock()
	run.forwards[topic].Stop()
	delete(run.forwards, topic)
}

// A Subscription receives what [Handler.Forward] sends in a run's owner.
type Subscription struct {
	Owner    string
	Messages <-chan []byte

	process     *Process
	store       thread.Store
	request     request
	renewed     time.Time
	unsubscribe func()
}

// Subscribe returns a subscription to a run's events, which begins with its first Renew.
// It returns nil if no other process owns the run, or the store passes no messages.
func (p *Process) Subscribe(store thread.Store, threadID string, run *journal.Run) *Subscription {
	if _, ok := store.(thread.Broadcaster); !ok || run.Lease.Owner == "" || run.Lease.Owner == p.ID {
		return nil
	}
	messages, topic := make(chan []byte, maxUnread), rand.Text()
	s := &Subscription{Owner: run.Lease.Owner, Messages: messages, process: p, store: store, request: request{Run: runName(threadID, run), Topic: topic}}
	s.unsubscribe = subscribe(store, topic, func(message []byte) {
		select {
		case messages <- message:
		default:
		}
	})
	return s
}

// Renew asks the owner to go on. The owner stops unless it is asked now and then.
func (s *Subscription) Renew() {
	if time.Since(s.renewed) >= s.process.SweepInterval() {
		s.renewed = time.Now()
		publish(s.store, s.Owner, s.request)
	}
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.unsubscribe()
	s.request.Close = true
	publish(s.store, s.Owner, s.request)
}
