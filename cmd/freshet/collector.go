package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets garbage grow as large as the live heap. That suits neither a
// small server, which collects after every few requests, nor one with thousands
// of open streams and time to spare, whose memory it doubles.
const (
	leastGarbage = 32 << 20
	leastPercent = 12
	// collectorShare is how much of the processors' time may go to saving memory.
	collectorShare = 0.15
)

// A pacer sets GOGC after each collection.
type pacer struct {
	// ballast counts as live and is never touched. Without it a small heap would
	// need a percentage far above 100, which is unsafe when it suddenly grows.
	ballast             []byte
	percent             float64
	collecting, elapsed float64 // processor seconds, up to the last collection
}

func isCollectorSet() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

// postponeCollector spares most runs of the command any collection: the next one
// waits for leastGarbage, and Go's default holds from then on.
func postponeCollector() {
	const leastHeap = 4 << 20 // at which Go collects with GOGC at 100
	if !isCollectorSet() {
		usual := debug.SetGCPercent(100 * leastGarbage / leastHeap)
		runtime.AddCleanup(new(string), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

func paceCollector() {
	if !isCollectorSet() {
		(&pacer{ballast: make([]byte, leastGarbage), percent: 100}).await()
	}
}

func (p *pacer) await() {
	runtime.AddCleanup(new(string), (*pacer).pace, p) // the next collection finds the string unused
}

func (p *pacer) pace() {
	samples := []metrics.Sample{
		{Name: "/cpu/classes/gc/total:cpu-seconds"}, {Name: "/cpu/classes/total:cpu-seconds"},
		// These are what GOGC is a percentage of.
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	collecting, elapsed := samples[0].Value.Float64(), samples[1].Value.Float64()
	if elapsed > p.elapsed {
		live := samples[2].Value.Uint64() + samples[3].Value.Uint64() + samples[4].Value.Uint64()
		p.percent = nextPercent(p.percent, (collecting-p.collecting)/(elapsed-p.elapsed), float64(live))
		debug.SetGCPercent(int(p.percent))
	}
	p.collecting, p.elapsed = collecting, elapsed
	p.await()
}

// nextPercent returns the least GOGC at which the collector keeps to its share,
// given the share that it took at the last. It never exceeds Go's default.
func nextPercent(last, share, live float64) float64 {
	return min(max(last*share/collectorShare, 100*leastGarbage/live, leastPercent), 100)
}
