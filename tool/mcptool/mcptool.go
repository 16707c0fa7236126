// Package mcptool offers the tools of a Model Context Protocol server to
// agents, over stdio, streamable HTTP or the legacy SSE transport.
//
// A [Server] outlives its connection. When the server dies or stops answering,
// the next call connects again. A call that may have reached the server is
// never sent twice.
package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
)

// maxSchemaInWords bounds a schema that has to be shown in a description.
const maxSchemaInWords = 8 << 10

var errClosed = errors.New("the connection has been closed")

// A Server is an MCP server in use. It is safe for concurrent use, so agents
// and runs can share one.
type Server struct {
	name    string
	opts    Options
	secrets []string

	lifetime    context.Context // ends with Close, and all connections with it
	end         context.CancelCauseFunc
	connections sync.WaitGroup

	currentLock chan struct{} // a channel, so that a cancelled call can stop waiting for it
	current     *connection
	newest      atomic.Pointer[connection] // the last connection that was opened; needs no lock

	catalog        atomic.Pointer[catalog]
	mayHaveChanged atomic.Bool // since the last listing began
	mu             sync.Mutex  // guards the next two
	listing        *listing
	listFailed     time.Time // zero if the last listing succeeded
}

// Connect starts or reaches a server and lists its tools. The name stands for
// the server in errors and in [Merge]. ctx bounds only the connecting; the
// caller must Close the server.
func Connect(ctx context.Context, name string, opts *Options) (*Server, error) {
	opts = cmp.Or(opts, &Options{})
	s := &Server{name: name, opts: opts.clone(), secrets: opts.credentials(), currentLock: make(chan struct{}, 1)}
	if err := opts.Validate(); err != nil {
		return nil, s.wrapError(err)
	}
	s.lifetime, s.end = context.WithCancelCause(context.Background())
	var err error
	s.current, err = s.connect(ctx)
	if err == nil {
		err = s.checkAllowList(s.current.tools)
	}
	if err != nil {
		_ = s.Close()
		return nil, s.wrapError(err)
	}
	s.setCatalog(s.current, s.current.tools)
	return s, nil
}

// Tools returns the allowed tools that the server last listed, sorted by name.
// A name that providers would refuse has been made portable. Unlike those from
// [Merge], these tools do not follow the server's changes.
func (s *Server) Tools() []tool.Tool {
	now := s.catalog.Load()
	tools := make([]tool.Tool, len(now.names))
	for i, name := range now.names {
		tools[i] = now.tools[name]
	}
	s.addInstructions(tools, now.instructions)
	return tools
}

// Close fails the calls in flight and ends the session. It returns once a
// Command has ended. The error is always nil.
func (s *Server) Close() error {
	s.end(errClosed)
	s.currentLock <- struct{}{} // no connection is made after this
	defer func() { <-s.currentLock }()
	s.connections.Wait()
	return nil
}

func (s *Server) checkAllowList(offered map[string]*mcp.Tool) error {
	for _, wanted := range s.opts.Tools {
		if offered[wanted] == nil && !s.opts.SkipMissing {
			has := cmp.Or(strings.Join(slices.Sorted(maps.Keys(offered)), ", "), "none")
			return &OptionError{"tools", fmt.Sprintf("names %q, which the server lacks; it has %s", wanted, has)}
		}
	}
	return nil
}

func (s *Server) newTool(name string, remote *mcp.Tool) tool.Tool {
	hints := cmp.Or(remote.Annotations, &mcp.ToolAnnotations{})
	t := tool.Tool{
		Name:        name,
		Description: cmp.Or(remote.Description, remote.Title),
		Idempotent:  hints.ReadOnlyHint || hints.IdempotentHint,
		Revision:    remote.Name + " at " + s.redact(s.opts.place()),
		Run: func(ctx context.Context, call tool.Call) (string, error) {
			result, err := s.call(ctx, remote.Name, call)
			if err != nil {
				return "", s.wrapError(err)
			}
			text := s.redact(s.render(result, call))
			if result.IsError {
				return "", errors.New(text)
			}
			return text, nil
		},
	}
	if remote.InputSchema != nil {
		schema, _ := json.Marshal(remote.InputSchema, exactJSON) // it was decoded from JSON
		t.Parameters = []byte(s.redact(string(schema)))
	}
	if t.Validate() != nil {
		// One bad schema would make a provider refuse every request. The model
		// can still read it, and the server checks the arguments itself.
		t.Description += fmt.Sprintf("\nThe schema of the arguments: %.*s", maxSchemaInWords, t.Parameters)
		t.Parameters = nil
	}
	t.Description = s.redact(t.Description)
	return t
}

func (s *Server) redact(text string) string { return redact.Text(text, s.secrets...) }

// wrapError names the server in err, and removes credentials from it.
func (s *Server) wrapError(err error) error {
	if text := s.redact(err.Error()); text != err.Error() {
		err = errors.New(text)
	}
	return fmt.Errorf("MCP server %s: %w", s.name, err)
}
