package jstool

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/freshet-run/freshet/tool"
)

const (
	maxHeapGrowth     = 128 << 20
	heapCheckInterval = 5 * time.Millisecond
	// stopGrace is how long to wait for a stopped call to report its line.
	stopGrace = 100 * time.Millisecond
)

var errMemory = fmt.Errorf("the function used more than %d MiB of memory", maxHeapGrowth>>20)

// evaluate runs the function once, in a goroutine of its own, because goja
// cannot interrupt a built-in and the caller must not wait for one.
func (f *function) evaluate(ctx context.Context, call tool.Call) (outcome, error) {
	if ctx.Err() != nil {
		return outcome{}, whyStopped(ctx)
	}
	s := newSandbox(f)
	var out outcome
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("the JavaScript interpreter failed: %v", fault)
			}
			done <- err
		}()
		out, err = s.run(call)
	}()

	ticker := time.NewTicker(heapCheckInterval)
	defer ticker.Stop()
	var heapLimit uint64
	var reason error
	for reason == nil {
		select {
		case err := <-done:
			return out, err
		case <-ctx.Done():
			reason = whyStopped(ctx)
		case <-ticker.C:
			if heap := liveHeap(); heapLimit == 0 {
				heapLimit = heap + maxHeapGrowth
			} else if heap > heapLimit {
				reason = errMemory
			}
		}
	}
	s.stop(reason)
	select {
	case err := <-done:
		if errors.Is(err, reason) {
			reason = err // it has the line
		}
	case <-time.After(stopGrace):
	}
	return outcome{}, reason
}

func whyStopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the function ran out of time: %w", ctx.Err())
	}
	return fmt.Errorf("the function was stopped: %w", ctx.Err())
}

// liveHeap is what the last garbage collection found in use in the whole
// process. Go keeps no such count for a goroutine.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
