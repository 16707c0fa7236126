package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// paceCollector has garbage collected when there is 32 MiB of it, or an eighth
// as much as is live if that is more. Go's default, as much as is live, suits
// neither a small server, which would collect after every few requests, nor one
// with thousands of open streams, whose memory it would double.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(make([]byte, 32<<20))
	}
})

// pace allows as much garbage as the ballast is large, after each collection.
// The ballast counts as live and is never touched. Without it a small heap would
// need a percentage far above 100, which is unsafe when the heap suddenly grows.
func pace(ballast []byte) {
	const leastPercent = 12
	// These are what GOGC is a percentage of.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var live uint64
	for _, sample := range samples {
		live += sample.Value.Uint64()
	}
	garbage := uint64(len(ballast))
	debug.SetGCPercent(max(int(100*garbage/max(live, garbage)), leastPercent))
	runtime.AddCleanup(new(string), pace, ballast) // the next collection finds the string unused
}
