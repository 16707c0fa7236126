// Package aside keeps deep calls off the stacks of goroutines that go on to
// wait. A stack doubles to fit its deepest call and seldom shrinks again, and
// each open stream has two such goroutines, which otherwise fit in 8 KB.
package aside

import (
	"fmt"
	"iter"
	"net/http"
	"runtime"
	"runtime/debug"
)

// Do calls f on a stack of its own, and returns when f has. If f panics, so does
// Do, with a string whose first line is the cause and the rest f's stack.
func Do(f func()) {
	// A coroutine changes stacks without the scheduler, and passes panics on.
	next, stop := iter.Pull(func(func(struct{}) bool) {
		defer func() {
			switch p := recover(); p {
			case nil:
			case http.ErrAbortHandler: // net/http knows it by identity
				panic(p)
			default:
				panic(fmt.Sprintf("%v\n%s", p, debug.Stack()))
			}
		}()
		grow()
		f()
	})
	defer stop()
	next()
}

// grow makes the stack large while it is empty. Growing it later would cost a
// walk over all its frames at each doubling.
//
//go:noinline
func grow() {
	var frame [10 << 10]byte
	runtime.KeepAlive(&frame)
}
