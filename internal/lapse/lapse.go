// Package lapse keeps notes that lapse by themselves, such as heartbeats. Each
// holds the time at which it stops counting, so that nothing depends on the
// process that wrote it living to remove it.
package lapse

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// Put writes a note that lapses after lifetime.
func Put(ctx context.Context, store thread.Store, key string, lifetime time.Duration) error {
	return store.PutNote(ctx, thread.Note{Key: key, Value: strconv.AppendInt(nil, time.Now().Add(lifetime).UnixMilli(), 10)})
}

// Current returns the keys under prefix that have not lapsed.
func Current(ctx context.Context, store thread.Store, prefix string) (map[string]bool, error) {
	current, _, err := read(ctx, store, prefix)
	return current, err
}

// Sweep is [Current], and removes the notes that have lapsed.
func Sweep(ctx context.Context, store thread.Store, prefix string) (map[string]bool, error) {
	current, lapsed, err := read(ctx, store, prefix)
	for _, key := range lapsed {
		if err := store.DeleteNote(ctx, key); err != nil {
			return nil, err
		}
	}
	return current, err
}

func read(ctx context.Context, store thread.Store, prefix string) (current map[string]bool, lapsed []string, err error) {
	current, now := map[string]bool{}, time.Now().UnixMilli()
	for note, err := range thread.AllNotes(ctx, store, prefix, 1000) {
		if err != nil {
			return nil, nil, err
		}
		if until, _ := strconv.ParseInt(string(note.Value), 10, 64); until > now {
			current[note.Key] = true
		} else {
			lapsed = append(lapsed, note.Key)
		}
	}
	return current, lapsed, nil
}

// A Repeater calls Task at intervals for as long as anyone holds it. It uses a
// timer rather than a goroutine, so when nobody does there is nothing to stop.
type Repeater struct {
	Interval time.Duration
	Task     func()

	mu      sync.Mutex
	holders int
	timer   *time.Timer // nil unless Task is due or running
}

// Hold starts the calls, the first after one interval, until Release.
func (r *Repeater) Hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holders++; r.timer == nil {
		r.timer = time.AfterFunc(r.Interval, r.fire)
	}
}

// Release undoes one Hold.
func (r *Repeater) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders--
}

func (r *Repeater) fire() {
	r.mu.Lock()
	timer := r.timer
	if r.holders == 0 {
		r.timer, timer = nil, nil
	}
	r.mu.Unlock()
	if timer != nil {
		r.Task()
		timer.Reset(r.Interval)
	}
}
