package freshet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// A SettingError reports a setting of an [Agent] that cannot be used.
type SettingError struct {
	Setting string // as freshet.yaml spells it, such as "memory.window"
	Problem string
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Problem }

// Validate reports the first setting that cannot be used, as a
// [*SettingError]. [Runtime.Start] calls it too.
func (a *Agent) Validate() error { return a.validate(nil, map[*Agent]bool{}) }

// A cycleError names its agents itself, so no caller adds to it.
type cycleError struct{ error }

func (e cycleError) Unwrap() error { return e.error }

// validate checks a and its sub-agents, except those that were checked before.
// callers are the agents through which a was reached.
func (a *Agent) validate(callers []*Agent, checked map[*Agent]bool) error {
	if i := slices.Index(callers, a); i >= 0 {
		var names []string
		for _, caller := range callers[i:] {
			names = append(names, caller.Name)
		}
		return cycleError{&SettingError{"agents", "form a cycle: " + strings.Join(append(names, a.Name), " calls ")}}
	}
	if checked[a] {
		return nil
	}
	checked[a] = true
	if err := a.validateSettings(); err != nil {
		return err
	}
	if len(a.OutputSchema) > 0 {
		if err := outputschema.Check(a.OutputSchema); err != nil {
			return &SettingError{"outputSchema", "cannot be used: " + err.Error()}
		}
	}
	if _, err := a.exampleTurns(a.answerForm(false)); err != nil {
		return &SettingError{"examples", "cannot be used: " + err.Error()}
	}
	for _, sub := range a.Agents {
		if err := sub.validate(append(callers, a), checked); err != nil {
			if _, ok := errors.AsType[cycleError](err); ok {
				return err
			}
			return &SettingError{"agents", fmt.Sprintf("hold %q, whose %v", sub.Name, err)}
		}
		// Nobody could answer: callers see only the calls of the agent that they called.
		if sub.ManualTools || slices.ContainsFunc(sub.Tools, func(t tool.Tool) bool { return t.Run == nil }) {
			return &SettingError{"agents", fmt.Sprintf("hold %q, which leaves tools for its caller to run; a sub-agent cannot", sub.Name)}
		}
	}
	if err := validateTools(a.allTools()); err != nil {
		return &SettingError{"tools", "cannot be used: " + err.Error()}
	}
	if err := checkToolChoice(a.ToolChoice, a.allTools()); err != nil {
		return err
	}
	if a.Budget.USD > 0 {
		for _, member := range a.Crew() {
			for _, model := range member.models() {
				if info := model.Info(); info.Price == nil {
					return &SettingError{"budget.usd", fmt.Sprintf("needs the price of %s, which is not known; give the model a price, or use budget.tokens", info)}
				}
			}
		}
	}
	return nil
}

func (a *Agent) validateSettings() error {
	for _, err := range []error{
		require(a.Name != "", "name", "is required"),
		require(a.Model != nil, "model", "is required"),
		require(!slices.Contains(a.Fallback, nil), "fallback", "holds a nil model"),
		require(!slices.Contains(a.Agents, nil), "agents", "hold a nil agent"),
		require(len(a.Examples) == 0 || a.Signature != nil, "examples", "need a signature"),
		require(a.Signature == nil || len(a.Signature.Outputs)+len(a.OutputSchema) > 0, "signature", "needs outputs, or an outputSchema beside it"),
		require(len(a.ExtraBody) == 0 || a.ExtraBody.Kind() == '{' && a.ExtraBody.IsValid(), "extraBody", "must be a JSON object"),
		require(a.Temperature == nil || *a.Temperature >= 0 && *a.Temperature <= 2, "temperature", "must be from 0 to 2"),
		notNegative("maxSteps", a.MaxSteps),
		notNegative("timeout", a.Timeout),
		notNegative("budget.usd", a.Budget.USD),
		notNegative("budget.tokens", a.Budget.Tokens),
		notNegative("maxOutputTokens", a.MaxOutputTokens),
		notNegative("maxParallelTools", a.MaxParallelTools),
		notNegative("memory.maxContextTokens", a.Memory.MaxContextTokens),
		notNegative("memory.window", a.Memory.Window),
		oneOf("reasoning", a.Reasoning, llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortMax),
		oneOf("memory.type", a.Memory.Type, MemoryBuffer, MemorySummary, MemoryNone),
		oneOf("history", a.History, HistoryServer, HistoryClient),
		oneOf("whenBusy", a.WhenBusy, BusyWait, BusyReject),
		oneOf("onDisconnect", a.OnDisconnect, DisconnectCancel, DisconnectContinue),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func validateTools(tools []tool.Tool) error {
	names := make(map[string]bool, len(tools))
	for _, t := range tools {
		if err := t.Validate(); err != nil {
			return err
		}
		if names[t.Name] {
			return errors.New("two tools are named " + t.Name)
		}
		names[t.Name] = true
	}
	return nil
}

// checkToolChoice refuses a choice that names none of the tools.
func checkToolChoice(choice llm.ToolChoice, tools []tool.Tool) error {
	if choice == "" {
		return nil
	}
	allowed := []llm.ToolChoice{llm.ToolChoiceAuto, llm.ToolChoiceNone, llm.ToolChoiceRequired}
	for _, t := range tools {
		allowed = append(allowed, llm.ToolChoice(t.Name))
	}
	return oneOf("toolChoice", choice, allowed...)
}

func require(ok bool, setting, problem string) error {
	if ok {
		return nil
	}
	return &SettingError{setting, problem}
}

func notNegative[N int | float64 | time.Duration](setting string, n N) error {
	return require(n >= 0, setting, "must not be negative")
}

func oneOf[S ~string](setting string, value S, allowed ...S) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return &SettingError{setting, fmt.Sprintf("is %q, but must be one of %v", value, allowed)}
}
