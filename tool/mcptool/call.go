package mcptool

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/tool"
)

// probeTimeout is how long a server that left a call unanswered has to show
// that it is alive.
const probeTimeout = 3 * time.Second

var errHung = errors.New("the server stopped answering")

func (s *Server) call(ctx context.Context, name string, call tool.Call) (*mcp.CallToolResult, error) {
	for first := true; ; first = false {
		c, err := s.acquire(ctx)
		if err != nil {
			return nil, fmt.Errorf("the call was not sent: %w", err)
		}
		result, err := c.call(ctx, name, call.Arguments, func(p tool.Progress) {
			p.Message = s.redact(p.Message)
			call.Progress(p)
		})
		c.calls.Done()
		if err == nil || isAnswer(err) {
			// The notification of a change that the call made may come after its result.
			s.mayHaveChanged.Store(true)
		}
		refusal, refused := errors.AsType[*statusError](err)
		switch {
		case first && lostSession(err):
			c.stale.Store(true)
		case err == nil, isAnswer(err), refused && refusal.code < http.StatusInternalServerError:
			return result, err
		default:
			c.needsProbe.Store(true)
			return nil, fmt.Errorf("the call got no result, and may or may not have taken effect: %w", err)
		}
	}
}

// lostSession reports whether a call was not run because its session is gone,
// as after a server's restart. The specification says 404, and many say 400.
func lostSession(err error) bool {
	refusal, refused := errors.AsType[*statusError](err)
	return errors.Is(err, errSessionOver) ||
		refused && refusal.inSession && hasStatus(err, http.StatusNotFound, http.StatusBadRequest)
}

// acquire returns a working connection, with a call added to its calls.
func (s *Server) acquire(ctx context.Context) (*connection, error) {
	select {
	case s.currentLock <- struct{}{}:
		defer func() { <-s.currentLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.lifetime.Err() != nil {
		return nil, errClosed
	}
	if old := s.current; old != nil && !old.works(ctx) {
		s.current = nil
		go func() {
			old.calls.Wait() // the server may only be busy with these calls
			old.end(errHung)
		}()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if s.current == nil {
		var err error
		s.current, err = s.connect(ctx)
		if err != nil {
			return nil, err
		}
		s.mayHaveChanged.Store(true)
	}
	s.current.calls.Add(1)
	return s.current, nil
}

func (c *connection) isOver() bool { return c.lifetime.Err() != nil || c.stale.Load() }

// works reports whether the connection can take a call. It sends a request to
// find out only if an earlier call got no answer.
func (c *connection) works(ctx context.Context) bool {
	if c.isOver() {
		return false
	}
	if !c.needsProbe.Swap(false) {
		return true
	}
	// The probe has its own timeout, so that a caller's short deadline neither
	// makes a healthy server look hung nor keeps a hung one from being found.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	err := c.exchange(ctx, func(ctx context.Context) error {
		// The newest protocol has no ping, and a first page may be long.
		// An error about the cursor also shows that the server answers.
		_, err := c.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: "0"})
		return err
	})
	return err == nil || isAnswer(err)
}

func (c *connection) call(ctx context.Context, name string, args []byte, progress func(tool.Progress)) (*mcp.CallToolResult, error) {
	params := &mcp.CallToolParams{Name: name}
	if len(args) > 0 {
		params.Arguments = stdjson.RawMessage(args)
	}
	token := strconv.FormatInt(c.tokens.Add(1), 10)
	params.SetProgressToken(token)
	c.progress.Store(token, progress)
	defer c.progress.Delete(token)

	var result *mcp.CallToolResult
	c.unanswered.Add(1)
	err := c.exchange(ctx, func(ctx context.Context) (err error) {
		result, err = c.session.CallTool(ctx, params)
		return err
	})
	if err == nil || isAnswer(err) {
		c.unanswered.Add(-1)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (c *connection) onProgress(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
	if p := note.Params; p != nil {
		if report, ok := c.progress.Load(fmt.Sprint(p.ProgressToken)); ok {
			report.(func(tool.Progress))(tool.Progress{Message: p.Message, Done: p.Progress, Total: p.Total})
		}
	}
}
