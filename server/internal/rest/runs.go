package rest

import (
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	aguicodec "github.com/freshet-run/freshet/server/internal/agui"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/tool"
)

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

func runPlain(r *front.Request, agent *freshet.Agent) error {
	var body runRequest
	if err := r.ReadJSON(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	in, err := body.input(r)
	if err != nil {
		return err
	}
	return body.answer(r, agent, in, nil)
}

func (body *runRequest) input(r *front.Request) (freshet.Input, error) {
	if err := r.CheckMessages(len(body.History)); err != nil {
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
		earlier, err := aguicodec.Messages(&agui.Input{Messages: body.History})
		if err != nil {
			return in, front.Problemf(http.StatusBadRequest, "history: %v", err)
		}
		in.Terms.Earlier = earlier
	}
	if len(body.Input) > 0 && body.Input.Kind() != 'n' {
		in.Fields = body.Input
	}
	for i, definition := range body.Tools {
		t, err := tool.FromDefinition(definition)
		if err != nil {
			return in, front.Problemf(http.StatusBadRequest, "tools[%d]: %v", i, err)
		}
		in.Tools = append(in.Tools, agui.Tool{Name: t.Name, Description: t.Description, Parameters: t.Parameters})
	}
	for _, result := range body.ToolResults {
		in.ToolResults = append(in.ToolResults, freshet.ToolResult{ID: result.ID, Content: asText(result.Content), IsError: result.IsError})
	}
	return in, nil
}

// answer starts a plain run, and answers with its events, its ids or its result.
// afterStart, if set, is called once a stream has RUN_STARTED.
func (body *runRequest) answer(r *front.Request, agent *freshet.Agent, in freshet.Input, afterStart func(*front.EventStream)) error {
	// Without a stream, a connection that drops is no reason to stop: the caller
	// can fetch the result, or repeat the request with its key.
	streams := wantsStream(r)
	in.Attended, in.Background, in.Queued = streams, body.Background || !streams, body.Background && !streams
	run, err := r.Start(agent, in)
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Location", ThreadURL(run.StoreName(), run.ThreadID, "runs", run.ID))
	webhookWait := time.Duration(body.WebhookWaitMs) * time.Millisecond
	switch {
	case streams:
		aguicodec.Stream(r, run, &aguicodec.Client{AfterStart: afterStart, BeforeEnd: func(out *front.EventStream) error {
			_ = out.Flush() // so that no token waits for the webhook
			run.WaitForDelivery(agent, webhookWait)
			return addResult(out, run)
		}})
		return nil
	case body.Background:
		return r.WriteJSON(http.StatusAccepted, runName{run.ThreadID, run.ID})
	}
	run.WaitForDelivery(agent, webhookWait)
	return r.Answer(run.Wait())
}

func wantsStream(r *front.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), front.EventStreamType)
}

// addResult adds the result of a run that has ended to its stream.
func addResult(out *front.EventStream, run *front.Run) error {
	result, _ := run.Wait()
	if result == nil {
		return nil // the client or the store has gone, and the final event still says how the run ended
	}
	value, err := jsonx.Marshal(result)
	if err != nil {
		return err
	}
	return out.Add(&agui.Event{Type: agui.Custom, Timestamp: result.Timestamp.UnixMilli(), Name: agui.Result, Value: value})
}

// asText returns a JSON string's text, and any other value as it was written.
func asText(value jsontext.Value) string {
	var text string
	if jsonx.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
