package freshet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// A FinishReason says why a run ended.
type FinishReason string

// The ways in which a run ends. Only the first three are successes.
const (
	FinishStop          FinishReason = "stop"
	FinishToolCalls     FinishReason = "tool_calls" // with calls for the caller to answer
	FinishInterrupt     FinishReason = "interrupt"  // with calls for the caller to approve
	FinishMaxSteps      FinishReason = "max_steps"
	FinishLength        FinishReason = "length"
	FinishContentFilter FinishReason = "content_filter"
	FinishTimeout       FinishReason = "timeout"
	FinishBudget        FinishReason = "budget"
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

	// Output is the last model turn's text. With typed output it is the JSON of
	// OutputFields, which the result's own JSON has as an object. Likewise Input.
	Input, Output             string         `json:"-"`
	InputFields, OutputFields jsontext.Value `json:"-"`

	Reasoning        string           `json:"reasoning,omitzero"`
	PendingToolCalls []PendingCall    `json:"pendingToolCalls,omitempty"`
	Interrupts       []agui.Interrupt `json:"interrupts,omitempty"`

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
	// UsageByAgent divides Usage among the agent and its sub-agents, and
	// ModelCalls among single calls.
	UsageByAgent map[string]Usage `json:"usageByAgent,omitempty"`
	ModelCalls   []ModelCall      `json:"modelCalls,omitempty"`
	Notices      []string         `json:"notices,omitempty"`

	Memory        bool          `json:"memory"`
	Configuration Configuration `json:"configuration"`
	Streaming     *Streaming    `json:"streaming,omitzero"` // with a webhook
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
	// SubagentRunID names the invocation, if the agent is a sub-agent.
	SubagentRunID string `json:"subagentRunId,omitzero"`
	Text          string `json:"text,omitzero"`
	ToolStep             // zero unless Type is "tool"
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

// newResult reads a result off a run's records.
func newResult(threadID string, run *journal.Run, agent *Agent) *Result {
	ended := time.Now()
	result := &Result{Status: StatusRunning, ThreadID: threadID, RunID: run.RunID, Agent: run.Agent, IntermediateSteps: []Step{}, Tools: []ToolInfo{}}
	if end := run.End; end != nil {
		result.Status, result.FinishReason, result.Error, result.Success = StatusFinished, FinishReason(end.Reason), end.Error, errorOf(end) == nil
		result.PendingToolCalls, result.Interrupts, ended = pendingCalls(end), slices.Clone(end.Interrupts), run.Ended
	}
	result.Timestamp, result.ExecutionTime = ended.UTC().Truncate(time.Millisecond), ended.Sub(run.Started).Milliseconds()
	_ = jsonx.Unmarshal(run.Settings, &result.Configuration) // an imported run has none
	result.Configuration.SystemPrompt, result.Memory = agent.System, result.Configuration.MemoryType != MemoryNone
	result.addUsage(run)

	last := run.LastTurn()
	if last != nil {
		result.Output, result.Model = last.Message.Text(), last.Message.Origin.String()
		if last.Typed {
			result.Output, result.OutputFields = string(last.Output), last.Output.Clone()
		}
	}
	agents, answers := run.AgentNames(), answersOf(run)
	var reasoning []string
	for _, record := range run.Records {
		step := Step{Agent: agents[record.Invocation], SubagentRunID: record.Invocation}
		switch turn := record.Turn; {
		case record.Input != nil && record.Invocation == "":
			if m := record.Input[len(record.Input)-1]; m.Role == llm.User {
				result.Input = m.Text()
				if fields := jsontext.Value(result.Input); run.Typed && fields.Kind() == '{' && fields.IsValid() {
					result.InputFields = fields
				}
			}
		case record.Spend != nil && record.Spend.Retried:
			result.RetryCount++
		case record.Result != nil && record.Result.Call != nil:
			result.addCall(step, *record.Result.Call, record.Result, agent)
		case turn != nil:
			result.Notices = append(result.Notices, turn.Notices...)
			text := turn.Message.Reasoning()
			result.addText(step, "reasoning", text)
			if text != "" && record.Invocation == "" {
				reasoning = append(reasoning, text)
			}
			if !turn.Typed && (turn != last || turn.Finish == llm.FinishToolCalls) {
				result.addText(step, "text", turn.Message.Text())
			}
			for _, call := range turn.Message.Calls() {
				if answer := answers[call.ID]; answer != nil {
					result.addCall(step, call, answer, agent)
				}
			}
		}
	}
	result.Reasoning = strings.Join(reasoning, "\n\n")
	return result
}

func (r *Result) addText(step Step, kind, text string) {
	if text != "" {
		step.Type, step.Text = kind, text
		r.IntermediateSteps = append(r.IntermediateSteps, step)
	}
}

func (r *Result) addCall(step Step, call llm.ToolCall, answer *journal.Result, agent *Agent) {
	args, _ := call.Object()
	step.Type, step.ToolStep = "tool", ToolStep{
		ToolCallID: call.ID, ToolName: call.Name, ToolArgs: args,
		ToolResult: answer.Message.Text(), IsError: answer.Message.IsError, DurationMs: answer.Duration,
	}
	r.IntermediateSteps = append(r.IntermediateSteps, step)
	if !answer.Ran {
		return
	}
	r.ToolsExecuted++
	if !slices.ContainsFunc(r.Tools, func(info ToolInfo) bool { return info.Name == call.Name }) {
		r.Tools = append(r.Tools, ToolInfo{call.Name, cmp.Or(agent.toolOf(step.Agent, call.Name), &tool.Tool{}).Description})
	}
}

// answersOf returns, by call id, the results that answer a run's calls as the
// model made them.
func answersOf(run *journal.Run) map[string]*journal.Result {
	answers := map[string]*journal.Result{}
	for _, record := range run.Records {
		if record.Result != nil && record.Result.Call == nil {
			answers[record.Result.Message.CallID] = record.Result
		}
	}
	return answers
}

func pendingCalls(end *journal.End) []PendingCall {
	var pending []PendingCall
	for _, call := range end.Pending {
		args, ok := call.Object()
		pending = append(pending, PendingCall{ID: call.ID, Name: call.Name, Arguments: args})
		if !ok {
			pending[len(pending)-1].RawArguments = call.Arguments
		}
	}
	return pending
}

// resultJSON lets "input" and "output" be text or, with a signature, objects.
type resultJSON struct {
	resultFields
	Input  jsontext.Value `json:"input"`
	Output jsontext.Value `json:"output"`
}

type resultFields Result

// MarshalJSON writes the typed input and output, if any, in place of the text.
func (r Result) MarshalJSON() ([]byte, error) {
	either := func(fields jsontext.Value, text string) jsontext.Value {
		if fields != nil {
			return fields
		}
		return jsonx.AppendString(nil, text)
	}
	return jsonx.Marshal(&resultJSON{resultFields(r), either(r.InputFields, r.Input), either(r.OutputFields, r.Output)})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Result) UnmarshalJSON(data []byte) error {
	var wire resultJSON
	if err := jsonx.Unmarshal(data, &wire); err != nil {
		return err
	}
	*r = Result(wire.resultFields)
	split := func(value jsontext.Value) (text string, fields jsontext.Value) {
		if value.Kind() == '{' {
			return string(value), value
		}
		_ = jsonx.Unmarshal(value, &text) // absent is empty
		return text, nil
	}
	r.Input, r.InputFields = split(wire.Input)
	r.Output, r.OutputFields = split(wire.Output)
	return nil
}

// MarshalJSON writes the members of ToolStep only for a tool's step.
func (s Step) MarshalJSON() ([]byte, error) {
	type stepFields Step
	if s.Type == "tool" {
		return jsonx.Marshal(stepFields(s))
	}
	return jsonx.Marshal(struct {
		Type          string `json:"type"`
		Agent         string `json:"agent"`
		SubagentRunID string `json:"subagentRunId,omitzero"`
		Text          string `json:"text"`
	}{s.Type, s.Agent, s.SubagentRunID, s.Text})
}
