// Package thread keeps conversations. A thread is one append-only log, and
// everything else is a view of it: what the model sees, what a client sees,
// the result of each run.
//
// A [Store] holds the bytes of logs and guards them with compare-and-append.
// A [Log] gives them meaning. Programs that only run agents need nothing from
// here but a store: [NewMemory], [NewNone], or one from the store packages.
package thread
