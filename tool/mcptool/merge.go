package mcptool

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/freshet-run/freshet/tool"
)

// Merge returns an agent's own tools followed by those of servers, with no
// server's tool named like another tool. Own tools keep their names. Each
// server's tool in a clash gets its server's name as a prefix, as in
// "files_search", so the order of servers decides nothing.
//
// An agent with these tools follows the servers' changes, and no tool loses its
// name to a later one. If you drop or rename one of a server's tools in the
// result, or change its Run, Approval or Hidden, the agent gets no new tools
// from that server; use [Options.Tools] and [Options.Adjust] instead.
func Merge(own []tool.Tool, servers ...*Server) []tool.Tool {
	registry := &nameRegistry{}
	for _, t := range own {
		if earlier, ok := t.Source.(*source); ok {
			registry = earlier.registry
		}
	}
	merged, ids := slices.Clone(own), make([]toolID, len(own))
	var sources []*source
	for _, s := range servers {
		if slices.ContainsFunc(sources, func(other *source) bool { return other.server == s }) {
			continue
		}
		src := &source{server: s, registry: registry, first: s.catalog.Load(), remoteNames: map[string]string{}}
		if len(src.first.names) == 0 && s.newest.Load().announcesChanges() {
			src.first = placeholder(s.name)
		}
		sources = append(sources, src)
		for _, remote := range src.first.names {
			t := src.first.tools[remote]
			t.Source = src
			merged, ids = append(merged, t), append(ids, toolID{s, remote})
		}
	}
	for i, name := range mergedNames(merged, ids) {
		merged[i].Name = name
		if i >= len(own) {
			merged[i].Source.(*source).remoteNames[name] = ids[i].remote
			registry.claim(name, ids[i])
		}
	}
	rest := merged[len(own):]
	for _, src := range sources {
		count := len(src.first.names)
		src.instructions, rest = src.server.addInstructions(rest[:count], src.first.instructions), rest[count:]
	}
	return merged
}

// placeholder returns a catalog with one tool, which links an agent to a server
// that has none yet. The server does not list it, so no model is offered it.
func placeholder(server string) *catalog {
	t := tool.Tool{
		Name: rename(server+"_no_tools", server).name, Description: "The server had no tools at the start.",
		Run: func(context.Context, tool.Call) (string, error) {
			return "", errors.New("this is not a tool of the server")
		},
	}
	return &catalog{names: []string{t.Name}, tools: map[string]tool.Tool{t.Name: t}}
}

// A source is the [tool.Source] of the tools that one Merge took from a server.
type source struct {
	server       *Server
	registry     *nameRegistry
	first        *catalog          // what Merge took
	remoteNames  map[string]string // the server's names, by those that Merge gave
	instructions string            // as Merge worded them
}

func (s *source) Refresh(ctx context.Context) { s.server.refresh(ctx) }

func (s *source) Update(tools []tool.Tool) []tool.Tool {
	now := s.server.catalog.Load()
	var before, mine, after []tool.Tool
	taken, found, untouched := make(map[string]bool, len(tools)), false, 0
	for _, t := range tools {
		taken[t.Name] = true
		remote, merged := s.remoteNames[t.Name]
		switch {
		case merged && t.Source == s:
			found = true
			first := s.first.tools[remote]
			if samePolicy(t, first) {
				untouched++
			}
			if t.Instructions == s.instructions {
				t.Instructions = ""
			}
			if latest, listed := now.tools[remote]; listed {
				mine = append(mine, redefined(t, first, latest))
			}
		case found:
			after = append(after, t)
		default:
			before = append(before, t)
		}
	}
	// New tools are added only if the program kept all of the first ones unrestricted.
	if untouched == len(s.first.names) {
		for _, remote := range now.names {
			if _, old := s.first.tools[remote]; old {
				continue
			}
			t := now.tools[remote]
			t.Name, t.Source = s.registry.lateName(t, toolID{s.server, remote}, taken), s
			mine, taken[t.Name] = append(mine, t), true
		}
	}
	s.server.addInstructions(mine, now.instructions)
	return slices.Concat(before, mine, after)
}

func samePolicy(a, b tool.Tool) bool {
	sameRun := reflect.ValueOf(a.Run).Pointer() == reflect.ValueOf(b.Run).Pointer()
	return sameRun && a.Approval == b.Approval && a.Hidden == b.Hidden
}

// redefined returns the program's copy of a tool with what the server has
// changed from first to latest.
func redefined(t, first, latest tool.Tool) tool.Tool {
	if latest.Description != first.Description {
		t.Description = latest.Description
	}
	if !bytes.Equal(latest.Parameters, first.Parameters) {
		t.Parameters = latest.Parameters
	}
	if latest.Idempotent != first.Idempotent {
		t.Idempotent = latest.Idempotent
	}
	if latest.Approval && !first.Approval {
		t.Approval = true
	}
	return t
}
