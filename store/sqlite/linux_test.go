//go:build linux

package sqlite_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/freshet-run/freshet/thread"
)

// reportCPU starts to measure processor time, which unlike the time on the
// clock leaves out waiting for the disk.
func reportCPU(b *testing.B) (stop func()) {
	used := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/1e3/float64(b.N), "cpu-µs/op") }
}

// A limit on the size of this process's files stands in for a full disk.
func TestWritesResumeOnceThereIsRoom(t *testing.T) {
	store := open(t, newPath(t))
	must(t, start(t, store, "before", []byte("x")))

	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: roomy.Max}))
	err := start(t, store, "big", make([]byte, 2<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	if err == nil || errors.Is(err, thread.ErrConflict) || !strings.Contains(err.Error(), "space") {
		t.Fatalf("got %v, want word of the disk's space", err)
	}

	must(t, start(t, store, "big", make([]byte, 2<<20)))
	heads, _, err := store.List(t.Context(), thread.Query{Limit: 10})
	must(t, err)
	if len(heads) != 2 {
		t.Errorf("listed %v, want both threads", heads)
	}
}
