// Package agui is the codec of AG-UI. It turns a RunAgentInput into a run, and a run into
// a stream of AG-UI events.
package agui

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server/internal/front"
)

// Routes returns the routes of AG-UI.
func Routes() []front.Route {
	return []front.Route{
		{Pattern: "POST /v1/agents/{agent}/agui", Handle: front.WithAgent(Run),
			ID: "runAGUI", Summary: "Run an agent for an AG-UI client", Body: agui.Input{}, Media: front.EventStreamType},
		{Pattern: "GET /v1/threads/{id}/events", Handle: front.WithThreads(rejoin),
			ID: "rejoin", Summary: "Restore a thread and follow its latest run", Params: "store", Media: front.EventStreamType},
		{Pattern: "POST /v1/threads/{id}/events", Handle: front.WithThreads(rejoin),
			ID: "rejoinAGUI", Summary: "Restore a thread and follow its latest run, for an AG-UI client", Params: "store", Body: agui.Input{}, Media: front.EventStreamType},
	}
}

// Run starts a run from a RunAgentInput, and answers with its events.
func Run(r *front.Request, agent *freshet.Agent) error {
	run, client, err := start(r, agent)
	if err == nil {
		Stream(r, run, client)
	}
	return err
}

// start is a function of its own so that its large stack frame is freed before the stream.
func start(r *front.Request, agent *freshet.Agent) (*front.Run, *Client, error) {
	var in agui.Input
	if err := r.ReadJSON(&in); err != nil {
		return nil, nil, err
	}
	if err := r.CheckMessages(len(in.Messages)); err != nil {
		return nil, nil, err
	}
	messages, err := Messages(&in)
	if err != nil {
		return nil, nil, front.Problemf(http.StatusBadRequest, "%v", err)
	}
	run, err := r.Start(agent, freshet.Input{
		Thread: in.ThreadID, RunID: in.RunID, Messages: messages, Tools: in.Tools, Context: in.Context,
		Resume: in.Resume, State: in.State, Attended: true,
	})
	return run, &Client{RunID: in.RunID, Legacy: in.ProtocolVersion == ""}, err
}

// Messages validates an input, and returns its messages as a model takes them.
func Messages(in *agui.Input) ([]llm.Message, error) {
	if err := in.Validate(); err != nil {
		return nil, err
	}
	return transcript.FromAGUI(in.Messages)
}

// rejoin follows a thread's latest run. It takes a RunAgentInput by POST so that a stock
// client can call it, but reads only what that says about the client.
func rejoin(r *front.Request, threads *front.Threads) error {
	var in agui.Input
	if r.Method == http.MethodPost {
		if err := r.ReadJSON(&in); err != nil && !errors.Is(err, front.ErrNoBody) {
			return err
		}
	}
	run, err := threads.Run(r.PathValue("id"), "")
	if err == nil {
		Stream(r, run, &Client{RunID: in.RunID, Legacy: in.Messages != nil && in.ProtocolVersion == ""})
	}
	return err
}

// A Client is what a stream must know about its reader.
type Client struct {
	RunID  string // the client's own name for the run, if it has one
	Legacy bool   // the client predates AG-UI 1.0

	// AfterStart and BeforeEnd, if set, may add events after RUN_STARTED and before the
	// event that ends the run.
	AfterStart func(*front.EventStream)
	BeforeEnd  func(*front.EventStream) error
}

// Stream answers with a run's events. The stack frames from the mux down to here should
// stay small: a few hundred bytes more cost each waiting stream 8 KiB of stack.
func Stream(r *front.Request, run *front.Run, client *Client) {
	out := r.OpenStream()
	defer out.Close()
	for event, ended := range run.Events(out.Flush) {
		if event.Type == agui.RunStarted || event.Type == agui.RunFinished {
			event.RunID = cmp.Or(client.RunID, event.RunID)
		}
		var err error
		if ended && client.BeforeEnd != nil {
			err = client.BeforeEnd(out)
		}
		if err == nil && (!client.Legacy || event.Downgrade()) {
			err = out.Add(event)
		}
		if err != nil {
			r.Logger().Error("an event could not be encoded", "thread", run.ThreadID, "run", run.ID, "error", err)
			return
		}
		if event.Type == agui.RunStarted && client.AfterStart != nil {
			client.AfterStart(out)
		}
	}
}
