package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

// awaitHeadroom collects until the garbage that is allowed lies between two sizes.
func awaitHeadroom(t *testing.T, leastMiB, mostMiB uint64) {
	t.Helper()
	samples := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var headroom uint64
	for range 1000 {
		runtime.GC()
		metrics.Read(samples)
		if headroom = (samples[0].Value.Uint64() - samples[1].Value.Uint64()) >> 20; leastMiB <= headroom && headroom <= mostMiB {
			return
		}
	}
	t.Fatalf("%d MiB of garbage are allowed, want %d to %d", headroom, leastMiB, mostMiB)
}

func TestGarbageFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	paceCollector()
	awaitHeadroom(t, 30, 32)

	live := make([]byte, 480<<20)
	awaitHeadroom(t, 60, 64)
	runtime.KeepAlive(live)
	awaitHeadroom(t, 30, 32)
}
