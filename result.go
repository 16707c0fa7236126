package freshet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A FinishReason says why a run ended.
type FinishReason string

// The ways in which a run ends. Only the first two are successes.
const (
	FinishStop          FinishReason = "stop"
	FinishToolCalls     FinishReason = "tool_calls" // with calls for the caller to answer
	FinishMaxSteps      FinishReason = "max_steps"
	FinishLength        FinishReason = "length"
	FinishContentFilter FinishReason = "content_filter"
	FinishTimeout       FinishReason = "timeout"
	FinishCancelled     FinishReason = "cancelled"
	FinishError         FinishReason = "error"
)

// A RunStatus says whether a [Result] is final.
type RunStatus string

// The statuses of a run.
const (
	StatusRunning  RunStatus = "running"
	StatusFinished RunStatus = "finished"
)

// A Result is what a run did. One that failed keeps the text and the usage
// that it had.
type Result struct {
	Success      bool         `json:"success"`
	Status       RunStatus    `json:"status"`
	FinishReason FinishReason `json:"finishReason,omitzero"`
	Error        string       `json:"error,omitzero"`

	Input            string        `json:"input"`
	Output           string        `json:"output"` // the last model turn's text
	Reasoning        string        `json:"reasoning,omitzero"`
	PendingToolCalls []PendingCall `json:"pendingToolCalls,omitempty"`

	ThreadID      string    `json:"threadId"`
	RunID         string    `json:"runId"`
	Agent         string    `json:"agent"`
	Model         string    `json:"model,omitzero"` // provider/model of the last turn, which may be a fallback
	Timestamp     time.Time `json:"timestamp"`      // when the run ended
	ExecutionTime int64     `json:"executionTime"`  // in milliseconds

	IntermediateSteps []Step     `json:"intermediateSteps"`
	Tools             []ToolInfo `json:"tools"` // those that were used
	ToolsExecuted     int        `json:"toolsExecuted"`
	RetryCount        int        `json:"retryCount"`
	Usage             Usage      `json:"usage"`
	Notices           []string   `json:"notices,omitempty"`

	Memory        bool          `json:"memory"`
	Configuration Configuration `json:"configuration"`
}

// A PendingCall is a call for the caller to answer with a [ToolResult].
type PendingCall struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"` // always an object
	// RawArguments is what the model wrote, if that was not a JSON object.
	RawArguments string `json:"rawArguments,omitzero"`
}

// A Step is something that came before a run's output.
type Step struct {
	Type  string `json:"type"` // "reasoning", "text" or "tool"
	Agent string `json:"agent"`
	Text  string `json:"text,omitzero"`
	*ToolStep
}

// A ToolStep is the part of a [Step] that tells of a tool call.
type ToolStep struct {
	ToolCallID string         `json:"toolCallId"`
	ToolName   string         `json:"toolName"`
	ToolArgs   jsontext.Value `json:"toolArgs"`
	ToolResult string         `json:"toolResult"`
	IsError    bool           `json:"isError,omitzero"`
	DurationMs int64          `json:"durationMs"`
}

// ToolInfo names a tool.
type ToolInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Configuration is how the agent was set up for a run.
type Configuration struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// SystemPrompt is the agent's present one; it is not stored with runs.
	SystemPrompt string     `json:"systemPrompt,omitzero"`
	MemoryType   MemoryType `json:"memoryType"`
	Temperature  *float64   `json:"temperature,omitzero"`
	MaxSteps     int        `json:"maxSteps"`
	Timeout      float64    `json:"timeout"` // in seconds
}

func configurationOf(agent *Agent) Configuration {
	model := agent.Model.Info()
	return Configuration{
		Provider: model.Provider, Model: model.Model, Temperature: agent.Temperature,
		MemoryType: cmp.Or(agent.Memory.Type, MemoryBuffer),
		MaxSteps:   cmp.Or(agent.MaxSteps, DefaultMaxSteps),
		Timeout:    cmp.Or(agent.Timeout, DefaultTimeout).Seconds(),
	}
}

// newResult reads a result off a run's records. agent is nil if it is unknown.
func newResult(threadID string, run *thread.Run, agent *Agent) *Result {
	if agent == nil {
		agent = &Agent{}
	}
	ended := time.Now()
	result := &Result{
		Status: StatusRunning, ThreadID: threadID, RunID: run.RunID, Agent: run.Agent,
		IntermediateSteps: []Step{}, Tools: []ToolInfo{}, Usage: totalUsage(run), PendingToolCalls: pendingCalls(run),
	}
	if end := run.End; end != nil {
		result.Status, result.FinishReason, result.Error, result.Success = StatusFinished, FinishReason(end.Reason), end.Error, errorOf(end) == nil
		ended = run.Ended
	}
	result.Timestamp, result.ExecutionTime = ended.UTC().Truncate(time.Millisecond), ended.Sub(run.Started).Milliseconds()
	_ = jsonx.Unmarshal(run.Settings, &result.Configuration) // an imported run has none
	result.Configuration.SystemPrompt, result.Memory = agent.System, result.Configuration.MemoryType != MemoryNone

	answers, last := answersOf(run), run.LastTurn()
	var reasoning []string
	for _, record := range run.Records {
		switch turn := record.Turn; {
		case record.Input != nil:
			if m := record.Input[len(record.Input)-1]; m.Role == llm.User {
				result.Input = m.Text()
			}
		case record.Spend != nil && record.Spend.Retried:
			result.RetryCount++
		case turn != nil:
			result.Output, result.Model = turn.Message.Text(), turn.Message.Origin.String()
			result.Notices = append(result.Notices, turn.Notices...)
			if text := turn.Message.Reasoning(); text != "" {
				reasoning = append(reasoning, text)
				result.IntermediateSteps = append(result.IntermediateSteps, Step{Type: "reasoning", Agent: run.Agent, Text: text})
			}
			if result.Output != "" && (turn != last || turn.Finish == llm.FinishToolCalls) {
				result.IntermediateSteps = append(result.IntermediateSteps, Step{Type: "text", Agent: run.Agent, Text: result.Output})
			}
			for _, call := range turn.Message.Calls() {
				result.addCall(call, answers[call.ID], agent)
			}
		}
	}
	result.Reasoning = strings.Join(reasoning, "\n\n")
	return result
}

func (r *Result) addCall(call llm.ToolCall, answer *thread.Result, agent *Agent) {
	if answer == nil {
		return
	}
	args, _ := call.Object()
	r.IntermediateSteps = append(r.IntermediateSteps, Step{Type: "tool", Agent: r.Agent, ToolStep: &ToolStep{
		ToolCallID: call.ID, ToolName: call.Name, ToolArgs: args,
		ToolResult: answer.Message.Text(), IsError: answer.Message.IsError, DurationMs: answer.Duration,
	}})
	if !answer.Ran {
		return
	}
	r.ToolsExecuted++
	info := ToolInfo{Name: call.Name}
	if t := findTool(agent.Tools, call.Name); t != nil {
		info.Description = t.Description
	}
	if !slices.Contains(r.Tools, info) {
		r.Tools = append(r.Tools, info)
	}
}

// answersOf returns a run's results by call id.
func answersOf(run *thread.Run) map[string]*thread.Result {
	answers := map[string]*thread.Result{}
	for _, record := range run.Records {
		if record.Result != nil {
			answers[record.Result.Message.CallID] = record.Result
		}
	}
	return answers
}

// pendingCalls returns the calls that a run left for its caller.
func pendingCalls(run *thread.Run) []PendingCall {
	last := run.LastTurn()
	if run.End == nil || FinishReason(run.End.Reason) != FinishToolCalls || last == nil {
		return nil
	}
	var pending []PendingCall
	answers := answersOf(run)
	for _, call := range last.Message.Calls() {
		if answers[call.ID] == nil {
			args, ok := call.Object()
			pending = append(pending, PendingCall{ID: call.ID, Name: call.Name, Arguments: args})
			if !ok {
				pending[len(pending)-1].RawArguments = call.Arguments
			}
		}
	}
	return pending
}

// errorOf returns a [*RunError] unless end is a success.
func errorOf(end *thread.End) error {
	if reason := FinishReason(end.Reason); reason != FinishStop && reason != FinishToolCalls {
		return &RunError{reason, end.Error}
	}
	return nil
}
