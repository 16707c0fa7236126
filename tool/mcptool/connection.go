package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxMessageBytes = 16 << 20
	// cancelGrace delays closing a session, so that the SDK can first send its
	// notices of cancelled calls, which it does in the background.
	cancelGrace = 100 * time.Millisecond
	// handshakeVersion is the last version of MCP that starts with "initialize".
	handshakeVersion = "2025-11-25"
)

var errTooLarge = fmt.Errorf("the server sent a message larger than %d MiB", maxMessageBytes>>20)

// A connection is one session with a server, and the process that serves it,
// if there is one.
type connection struct {
	session *mcp.ClientSession
	tools   map[string]*mcp.Tool // as listed on connecting
	// mustPoll says that the tools can change with no notification reaching us.
	mustPoll bool

	lifetime context.Context // its cause says why the connection ended
	end      context.CancelCauseFunc
	process  *process

	calls      sync.WaitGroup
	unanswered atomic.Int64 // calls in flight or given up
	needsProbe atomic.Bool  // a call got no answer, so the server may have hung
	stale      atomic.Bool  // the session is over, though calls may be in flight
	tokens     atomic.Int64 // the last progress token
	progress   sync.Map     // from a token to a func(tool.Progress)
}

// connect tries each transport and protocol version that the options allow.
func (s *Server) connect(ctx context.Context) (*connection, error) {
	limit := cmp.Or(s.opts.StartTimeout, DefaultStartTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the server did not answer within %v", limit))
	defer cancel()
	if s.opts.Command != "" {
		// Many older servers exit, or stay silent, on a first request that they
		// do not know. A newer one that has dropped the handshake says so.
		c, err := s.open(ctx, Stdio, handshakeVersion)
		if isAnswer(err) {
			return s.open(ctx, Stdio, "")
		}
		return c, err
	}
	if s.opts.Transport == SSE {
		return s.open(ctx, SSE, handshakeVersion)
	}
	c, err := s.open(ctx, HTTP, "")
	if s.opts.Transport == "" && hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed) {
		legacy, legacyErr := s.open(ctx, SSE, handshakeVersion)
		if legacyErr != nil {
			return nil, fmt.Errorf("as streamable HTTP: %w; as SSE: %w", err, legacyErr)
		}
		return legacy, nil
	}
	return c, err
}

// open makes one connection. An empty version stands for the newest.
func (s *Server) open(ctx context.Context, kind Transport, version string) (*connection, error) {
	c := &connection{}
	c.lifetime, c.end = context.WithCancelCause(s.lifetime)
	transport, err := c.transport(kind, s)
	if err != nil {
		c.end(err)
		return nil, err
	}
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}, ProgressNotificationHandler: c.onProgress}
	// Over streamable HTTP, notifications need a stream that stays open. The SDK
	// ends the session and its calls when a proxy keeps cutting that stream.
	if kind != HTTP {
		options.ToolListChangedHandler = func(context.Context, *mcp.ToolListChangedRequest) { s.mayHaveChanged.Store(true) }
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "freshet", Version: "1"}, options)
	client.AddSendingMiddleware(uncachedLists)
	opened := make(chan struct{})
	err = c.exchange(ctx, func(ctx context.Context) (err error) {
		defer close(opened)
		c.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			return err
		}
		go c.markStaleWhenClosed()
		c.mustPoll = kind == HTTP && c.announcesChanges()
		c.tools, err = c.listTools(ctx)
		return err
	})
	s.connections.Go(func() {
		<-c.lifetime.Done()
		if c.unanswered.Load() > 0 {
			time.Sleep(cancelGrace)
		}
		if c.process != nil {
			c.process.stop()
		}
		<-opened
		if c.session != nil {
			_ = c.session.Close() // it only repeats why the connection ended
		}
	})
	if err != nil {
		c.end(err)
		return nil, err
	}
	s.newest.Store(c)
	return c, nil
}

func (c *connection) transport(kind Transport, s *Server) (_ mcp.Transport, err error) {
	if kind != Stdio {
		return httpTransport(kind, &s.opts, c.end), nil
	}
	c.process, err = startProcess(&s.opts, s.redact, c.end)
	if err != nil {
		return nil, err
	}
	return &mcp.IOTransport{Reader: c.process.messages, Writer: c.process.stdin, MaxLineLength: -1}, nil
}

func (c *connection) markStaleWhenClosed() {
	_ = c.session.Wait() // the calls in flight get its error
	c.stale.Store(true)
}

func (c *connection) announcesChanges() bool {
	offers := c.session.InitializeResult().Capabilities
	return offers != nil && offers.Tools != nil && offers.Tools.ListChanged
}

// An exchange is a request and its answer. The HTTP layer finds it in the
// context, and notes there what the SDK's errors leave out.
type exchange struct {
	abort  context.CancelCauseFunc
	sent   atomic.Bool
	status atomic.Pointer[statusError] // of the last request, if that was refused
}

type exchangeKey struct{}

// exchange runs request, and returns as soon as ctx or the connection ends,
// even if the SDK is stuck writing to a server that does not read.
func (c *connection) exchange(ctx context.Context, request func(context.Context) error) error {
	x := &exchange{}
	ctx, x.abort = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	defer x.abort(nil)
	defer context.AfterFunc(c.lifetime, func() { x.abort(context.Cause(c.lifetime)) })()

	done := make(chan error, 1)
	go func() { done <- request(ctx) }()
	var err error
	select {
	case err = <-done:
		if err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	if c.process == nil {
		return cmp.Or(context.Cause(ctx), explain(err, x))
	}
	if answer := answerIn(err); answer != nil {
		return answer
	}
	// A broken pipe comes a moment before the exit that explains it.
	select {
	case <-ctx.Done():
	case <-time.After(exitGrace):
	}
	return c.process.withOutput(cmp.Or(context.Cause(ctx), err))
}

// answerIn returns the error that the server sent, if err holds one. The SDK
// gives its own failures the same type, with these codes.
func answerIn(err error) *jsonrpc.Error {
	const closing, rejected = -32004, -32005
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != closing && answer.Code != rejected {
		return answer
	}
	return nil
}

func isAnswer(err error) bool { return answerIn(err) != nil }
