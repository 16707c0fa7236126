// Package thread is the contract of a store. A thread is one conversation, kept as an
// append-only log. A [Store] holds the bytes of logs, guards them with compare-and-append,
// and knows nothing of what they mean.
//
// Programs that only run agents need nothing from here but a store: [NewMemory],
// [NewNone], or one from the store packages.
package thread
