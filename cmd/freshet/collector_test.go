package main

import (
	"math"
	"testing"
)

func TestGarbageFollowsTheHeapAndTheLoad(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name              string
		last, share, live float64
		want              float64
	}{
		{"a small server keeps its least garbage", 100, 0.01, 40 * mib, 80},
		{"a large, quiet one has an eighth", 50, 0.01, 1000 * mib, 12},
		{"a busy one gets more", 12, 0.45, 1000 * mib, 36},
		{"and holds it", 36, 0.15, 1000 * mib, 36},
		{"but no more than by default", 50, 0.4, 1000 * mib, 100},
	} {
		if got := nextPercent(c.last, c.share, c.live); math.Round(got) != c.want {
			t.Errorf("%s: GOGC is %v, want %v", c.name, got, c.want)
		}
	}
}
