package server

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/tool"
)

func (s *server) runAGUI(w http.ResponseWriter, r *http.Request, agent *freshet.Agent) error {
	var in agui.Input
	if err := s.readJSON(w, r, &in); err != nil {
		return err
	}
	if err := in.Validate(); err != nil {
		return problemf(http.StatusBadRequest, "%v", err)
	}
	messages, err := transcript.FromAGUI(in.Messages)
	if err != nil {
		return problemf(http.StatusBadRequest, "%v", err)
	}
	client := client{runID: in.RunID, legacy: in.ProtocolVersion == ""}
	run, err := s.rt.Start(r.Context(), agent, freshet.Input{
		Thread: in.ThreadID, RunID: in.RunID, Messages: messages, Tools: in.Tools, Context: in.Context,
		Resume: in.Resume, State: in.State, Header: r.Header, Attended: true,
	})
	if err != nil {
		return err
	}
	s.stream(w, r, run, client)
	return nil
}

type runRequest struct {
	ThreadID    string         `json:"threadId"`
	Prompt      string         `json:"prompt"`
	Input       jsontext.Value `json:"input"`
	ToolResults []struct {
		ID      string         `json:"id"`
		Content jsontext.Value `json:"content"`
		IsError bool           `json:"isError"`
	} `json:"toolResults"`
	Resume []agui.Resume  `json:"resume"`
	State  jsontext.Value `json:"state"`
	// Tools are the caller's to run, in OpenAI's function format or AG-UI's.
	Tools      []jsontext.Value `json:"tools"`
	Background bool             `json:"background"`
}

func (s *server) runPlain(w http.ResponseWriter, r *http.Request, agent *freshet.Agent) error {
	var body runRequest
	if err := s.readJSON(w, r, &body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	// A connection that drops is no reason to stop: the caller can fetch the
	// result, or repeat the request with its key.
	in := freshet.Input{
		Thread: body.ThreadID, Prompt: body.Prompt, Resume: body.Resume, State: body.State,
		Header: r.Header, IdempotencyKey: r.Header.Get("Idempotency-Key"), Background: true,
	}
	if len(body.Input) > 0 && body.Input.Kind() != 'n' {
		in.Fields = body.Input
	}
	for i, definition := range body.Tools {
		t, err := tool.FromDefinition(definition)
		if err != nil {
			return problemf(http.StatusBadRequest, "tools[%d]: %v", i, err)
		}
		in.Tools = append(in.Tools, agui.Tool{Name: t.Name, Description: t.Description, Parameters: t.Parameters})
	}
	for _, result := range body.ToolResults {
		in.ToolResults = append(in.ToolResults, freshet.ToolResult{ID: result.ID, Content: asText(result.Content), IsError: result.IsError})
	}
	run, err := s.rt.Start(r.Context(), agent, in)
	if err != nil {
		return err
	}
	if body.Background {
		w.Header().Set("Location", "/v1/threads/"+url.PathEscape(run.ThreadID)+"/runs/"+url.PathEscape(run.ID)+storeQuery(s.opts.Stores, run.Store()))
		return writeJSON(w, http.StatusAccepted, map[string]string{"threadId": run.ThreadID, "runId": run.ID})
	}
	result, err := run.Wait(r.Context())
	if result == nil {
		p := problemFor(err)
		p.ThreadID, p.RunID = run.ThreadID, run.ID
		return errors.Join(p, err)
	}
	return writeJSON(w, http.StatusOK, result)
}

// asText returns a JSON string's text, and any other value as it was written.
func asText(value jsontext.Value) string {
	var text string
	if jsonx.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
