package server_test

import (
	"testing"

	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/thread"
)

// A taggedStore is a value that Go cannot compare.
type taggedStore struct {
	thread.Store
	tags []string
}

func TestAStoreThatCannotBeComparedHasItsName(t *testing.T) {
	agent := using()
	agent.Store = taggedStore{thread.NewMemory(nil), []string{"x"}}
	s := newSite(t, server.Options{Stores: map[string]thread.Store{"tagged": agent.Store}}, agent)
	location := s.send("ann", runRoute, prompt("t")).Header().Get("Location")
	holds(t, location, "?store=tagged")
	holds(t, s.get("ann", location), "All done.")
}
