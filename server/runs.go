package server

import (
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

func (s *server) runAGUI(w http.ResponseWriter, r *request, agent *freshet.Agent) error {
	run, client, err := s.startAGUI(w, r, agent)
	if err == nil {
		s.stream(w, r, run, client)
	}
	return err
}

// startAGUI is apart so that its large frame is gone while the stream waits.
func (s *server) startAGUI(w http.ResponseWriter, r *request, agent *freshet.Agent) (*freshet.Run, client, error) {
	var in agui.Input
	if err := s.readJSON(w, r, &in); err != nil {
		return nil, client{}, err
	}
	if err := s.opts.Limits.checkMessages(len(in.Messages)); err != nil {
		return nil, client{}, err
	}
	if err := in.Validate(); err != nil {
		return nil, client{}, problemf(http.StatusBadRequest, "%v", err)
	}
	messages, err := transcript.FromAGUI(in.Messages)
	if err != nil {
		return nil, client{}, problemf(http.StatusBadRequest, "%v", err)
	}
	run, err := s.start(r, agent, freshet.Input{
		Thread: in.ThreadID, RunID: in.RunID, Messages: messages, Tools: in.Tools, Context: in.Context,
		Resume: in.Resume, State: in.State, Attended: true,
	})
	return run, client{runID: in.RunID, legacy: in.ProtocolVersion == ""}, err
}

type runRequest struct {
	ThreadID    string         `json:"threadId,omitzero"`
	Prompt      string         `json:"prompt,omitzero"`
	Input       jsontext.Value `json:"input,omitzero"`
	Attachments []llm.Media    `json:"attachments,omitzero"`
	ToolResults []struct {
		ID      string         `json:"id"`
		Content jsontext.Value `json:"content"`
		IsError bool           `json:"isError,omitzero"`
	} `json:"toolResults,omitzero"`
	Resume []agui.Resume  `json:"resume,omitzero"`
	State  jsontext.Value `json:"state,omitzero"`
	// Tools are the caller's to run, in OpenAI's function format or AG-UI's.
	Tools      []jsontext.Value `json:"tools,omitzero"`
	Background bool             `json:"background,omitzero"`

	// History starts a new thread, and is ignored by one that exists.
	History []agui.Message `json:"history,omitzero"`
	// Spent counts against the agent's maxSteps and timeout.
	Spent struct {
		Steps int   `json:"steps,omitzero"`
		Ms    int32 `json:"ms,omitzero"`
	} `json:"spent,omitzero"`
	// WebhookWaitMs is how long the result may wait for the webhook's delivery.
	WebhookWaitMs int32 `json:"webhookWaitMs,omitzero"`
}

type runName struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
}

func (s *server) runPlain(w http.ResponseWriter, r *request, agent *freshet.Agent) error {
	var body runRequest
	if err := s.readJSON(w, r, &body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	in, err := body.input(r, s.opts.Limits)
	if err != nil {
		return err
	}
	return s.answer(w, r, agent, in, &body)
}

func (body *runRequest) input(r *request, limits Limits) (freshet.Input, error) {
	if err := limits.checkMessages(len(body.History)); err != nil {
		return freshet.Input{}, err
	}
	if err := checkAttachments(body.Attachments); err != nil {
		return freshet.Input{}, err
	}
	in := freshet.Input{
		Thread: body.ThreadID, Prompt: body.Prompt, Attachments: body.Attachments, Resume: body.Resume, State: body.State,
		IdempotencyKey: r.Header.Get("Idempotency-Key"),
	}
	in.Terms.SpentSteps, in.Terms.SpentTime = body.Spent.Steps, time.Duration(body.Spent.Ms)*time.Millisecond
	if body.History != nil {
		err := (&agui.Input{Messages: body.History}).Validate()
		if err == nil {
			in.Terms.Earlier, err = transcript.FromAGUI(body.History)
		}
		if err != nil {
			return in, problemf(http.StatusBadRequest, "history: %v", err)
		}
	}
	if len(body.Input) > 0 && body.Input.Kind() != 'n' {
		in.Fields = body.Input
	}
	for i, definition := range body.Tools {
		t, err := tool.FromDefinition(definition)
		if err != nil {
			return in, problemf(http.StatusBadRequest, "tools[%d]: %v", i, err)
		}
		in.Tools = append(in.Tools, agui.Tool{Name: t.Name, Description: t.Description, Parameters: t.Parameters})
	}
	for _, result := range body.ToolResults {
		in.ToolResults = append(in.ToolResults, freshet.ToolResult{ID: result.ID, Content: asText(result.Content), IsError: result.IsError})
	}
	return in, nil
}

// answer starts a plain run, and answers with its events, its name or its result.
func (s *server) answer(w http.ResponseWriter, r *request, agent *freshet.Agent, in freshet.Input, body *runRequest) error {
	// Without a stream, a connection that drops is no reason to stop: the caller
	// can fetch the result, or repeat the request with its key.
	streams, background := r.wantsStream(), body.Background
	in.Attended, in.Background = streams, background || !streams
	in.Queued = background && !streams
	run, err := s.start(r, agent, in)
	if err != nil {
		return err
	}
	w.Header().Set("Location", s.opts.threadURL(run.Store(), run.ThreadID, "runs", run.ID))
	settle := func() { awaitDelivery(r, agent, run, time.Duration(body.WebhookWaitMs)*time.Millisecond) }
	switch {
	case streams:
		s.stream(w, r, run, client{wantsResult: true, settle: settle})
		return nil
	case background:
		return writeJSON(w, http.StatusAccepted, runName{run.ThreadID, run.ID})
	}
	settle()
	result, err := run.Wait(r.Context())
	if result == nil {
		p := r.problemFor(err)
		p.ThreadID, p.RunID = run.ThreadID, run.ID
		return p
	}
	return writeJSON(w, http.StatusOK, r.view(run.Hidden).result(result))
}

func (r *request) wantsStream() bool {
	return strings.Contains(r.Header.Get("Accept"), eventStreamType)
}

// asText returns a JSON string's text, and any other value as it was written.
func asText(value jsontext.Value) string {
	var text string
	if jsonx.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
