package aside_test

import (
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/freshet-run/freshet/internal/aside"
)

func descend(depth int) byte {
	var frame [1 << 10]byte
	if depth > 0 {
		frame[depth] = descend(depth - 1)
	}
	return frame[depth/2]
}

func TestWaitingGoroutinesKeepSmallStacks(t *testing.T) {
	const goroutines = 200
	stacks := func() int {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.StackInuse)
	}
	var ended sync.WaitGroup
	before, waiting, end := stacks(), make(chan struct{}), make(chan struct{})
	for range goroutines {
		ended.Go(func() {
			aside.Do(func() { descend(100) })
			waiting <- struct{}{}
			<-end
		})
		<-waiting
	}
	if each := (stacks() - before) / goroutines; each > 32<<10 {
		t.Errorf("each goroutine keeps %d bytes of stack after a call that took 100 KB", each)
	}
	close(end)
	ended.Wait()
}

func faulty() { panic("out of order") }

func TestAPanicReachesTheCallerWithItsOrigin(t *testing.T) {
	defer func() {
		text, _ := recover().(string)
		if cause, stack, _ := strings.Cut(text, "\n"); cause != "out of order" || !strings.Contains(stack, "aside_test.faulty") {
			t.Errorf("the panic was %q", text)
		}
	}()
	aside.Do(faulty)
}

func TestAnAbortedHandlerStaysOne(t *testing.T) {
	defer func() {
		if p := recover(); p != any(http.ErrAbortHandler) {
			t.Errorf("the panic was %v", p)
		}
	}()
	aside.Do(func() { panic(http.ErrAbortHandler) })
}
