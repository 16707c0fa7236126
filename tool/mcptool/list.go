package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/tool"
)

const (
	maxTools = 5000
	// listWait is how long a model step waits for the list of tools.
	listWait = 3 * time.Second
	// listRetryDelay is the time from a listing that failed to the next attempt.
	listRetryDelay = 10 * time.Second
)

// A catalog is what a server offered at one time. It never changes.
type catalog struct {
	names        []string             // the server's own names of the allowed tools, sorted
	tools        map[string]tool.Tool // by those names
	instructions string
}

// A listing is a request for the tools that is under way.
type listing struct {
	began time.Time
	done  chan struct{}
}

// refresh lists the tools again if they may have changed. If the server is slow
// or down, the last catalog stays.
func (s *Server) refresh(ctx context.Context) {
	// A listing that was already under way may have missed the change, but the
	// one after it cannot have.
	asked := time.Now()
	for l := s.startListing(); l != nil; l = s.startListing() {
		select {
		case <-l.done:
		case <-time.After(time.Until(l.began.Add(listWait))):
			return
		case <-ctx.Done():
			return
		}
		if !l.began.Before(asked) {
			return
		}
	}
}

// startListing returns the listing that is under way, or starts one. It returns
// nil if none is due.
func (s *Server) startListing() *listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing != nil {
		return s.listing
	}
	c := s.newest.Load()
	retry := !s.listFailed.IsZero() && time.Since(s.listFailed) >= listRetryDelay
	poll := s.listFailed.IsZero() && (c.mustPoll || c.isOver())
	if changed := s.mayHaveChanged.Swap(false); !changed && !retry && !poll {
		return nil
	}
	l := &listing{began: time.Now(), done: make(chan struct{})}
	s.listing = l
	go func() {
		defer close(l.done)
		err := s.list(c)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listing, s.listFailed = nil, time.Time{}
		if err != nil {
			s.listFailed = time.Now()
		}
	}()
	return l
}

// list replaces the catalog. It connects again if c's session is over.
func (s *Server) list(c *connection) error {
	ctx, cancel := context.WithTimeout(s.lifetime, cmp.Or(s.opts.StartTimeout, DefaultStartTimeout))
	defer cancel()
	if !c.isOver() {
		err := s.listOn(ctx, c)
		if !lostSession(err) && !c.isOver() {
			return err
		}
		c.stale.Store(true)
	}
	c, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.calls.Done()
	return s.listOn(ctx, c)
}

func (s *Server) listOn(ctx context.Context, c *connection) error {
	var offered map[string]*mcp.Tool
	err := c.exchange(ctx, func(ctx context.Context) (err error) {
		offered, err = c.listTools(ctx)
		return err
	})
	if err == nil {
		s.setCatalog(c, offered)
	}
	return err
}

func (c *connection) listTools(ctx context.Context) (map[string]*mcp.Tool, error) {
	if offers := c.session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, errors.New("the server offers no tools")
	}
	tools, listed := map[string]*mcp.Tool{}, 0
	for t, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		listed++
		if listed > maxTools {
			return nil, fmt.Errorf("the server lists more than %d tools", maxTools)
		}
		if t != nil {
			tools[t.Name] = t
		}
	}
	return tools, nil
}

// uncachedLists keeps the SDK from answering a request for the tools with an
// earlier list.
func uncachedLists(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

// setCatalog makes a catalog of the offered tools that the options allow.
func (s *Server) setCatalog(c *connection, offered map[string]*mcp.Tool) {
	names := slices.Sorted(maps.Keys(offered))
	if len(s.opts.Tools) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(s.opts.Tools, name) })
	}
	tools := make(map[string]tool.Tool, len(names))
	for i, name := range portableNames(names) {
		t := s.newTool(name, offered[names[i]])
		if s.opts.Adjust != nil {
			s.opts.Adjust(&t)
		}
		tools[names[i]] = t
	}
	s.catalog.Store(&catalog{names, tools, s.redact(c.session.InitializeResult().Instructions)})
}
