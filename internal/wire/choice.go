package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// Forces reports whether a tool choice demands a call.
func Forces(choice llm.ToolChoice) bool {
	return choice != "" && choice != llm.ToolChoiceAuto && choice != llm.ToolChoiceNone
}

// ChosenTools returns the tools that a request's choice lets the model call.
func ChosenTools(req *llm.Request) []llm.ToolSpec {
	switch req.ToolChoice {
	case llm.ToolChoiceNone:
		return nil
	case "", llm.ToolChoiceAuto, llm.ToolChoiceRequired:
		return req.Tools
	}
	return slices.DeleteFunc(slices.Clone(req.Tools), func(tool llm.ToolSpec) bool { return tool.Name != string(req.ToolChoice) })
}

// CheckChoice reports a tool choice that no reply can satisfy.
func CheckChoice(req *llm.Request) error {
	if Forces(req.ToolChoice) && len(ChosenTools(req)) == 0 {
		return fmt.Errorf("toolChoice is %q, but the request has no such tool", req.ToolChoice)
	}
	return nil
}

// ChooseByPrompt rewrites a request for a model that takes no tool choice. The
// model is offered only the tools that it may call, and is told if it must.
func ChooseByPrompt(req *llm.Request) {
	req.Tools = ChosenTools(req)
	if Forces(req.ToolChoice) {
		tool := "one of your tools"
		if len(req.Tools) == 1 {
			tool = "the tool " + req.Tools[0].Name
		}
		req.System = strings.TrimSpace(req.System + "\n\nYou must call " + tool + " now, before you answer.")
	}
	req.ToolChoice = ""
}

// fitChoice replaces the tool choice with one that the model accepts, or clears it.
func (req *FittedRequest) fitChoice() {
	switch {
	case req.ToolChoice == "" || req.ToolChoice == llm.ToolChoiceAuto || len(req.Tools) == 0:
		req.ToolChoice = ""
	case req.ToolChoice == llm.ToolChoiceNone:
		// Ollama ignores the choice, so its tools are removed. Other providers keep the
		// tools in the request, so that their prompt cache still matches.
		if req.model.mayBeLocal() || req.Profile.ForcedTools == "never" || !req.Allows(toolChoices) {
			ChooseByPrompt(req.Request)
		}
	default:
		req.fitForcedChoice()
	}
}

func (req *FittedRequest) fitForcedChoice() {
	limits := []string{req.Facts.ForcedTools, req.Profile.ForcedTools}
	// Some models refuse a forced call while they reason. Of those, Claude reasons only
	// when asked to, and the ones whose vendor's profile has the limit reason by default.
	mayReason := !req.Facts.NoReasoning && req.Reasoning != llm.EffortNone && (req.Reasoning != "" || req.Profile.ForcedTools != "")
	mustStopReasoning := mayReason && slices.Contains(limits, "without reasoning")
	canStopReasoning := req.Facts.Efforts == nil || slices.Contains(req.Facts.Efforts, llm.EffortNone)
	switch {
	case slices.Contains(limits, "never") || mustStopReasoning && !canStopReasoning:
		req.Notice("toolChoice was asked for in the prompt: %s cannot be made to call a tool", req.Model)
		ChooseByPrompt(req.Request)
	case req.ToolsInPrompt || !req.Allows(toolChoices):
		ChooseByPrompt(req.Request)
	case mustStopReasoning:
		req.Notice("reasoning was turned off: %s cannot be made to call a tool while it reasons", req.Model)
		req.Reasoning = llm.EffortNone
	case req.model.mayBeLocal():
		// llama.cpp ignores a choice that names a tool, and obeys "required".
		req.Tools = ChosenTools(req.Request)
		if req.model.vendor.Name == "llamacpp" {
			req.ToolChoice = llm.ToolChoiceRequired
		}
	}
}

// checkCalls checks that a finished reply obeys the caller's tool choice.
func (req *FittedRequest) checkCalls(choice llm.ToolChoice, reply *Reply) error {
	obeys := func(part *Part) bool {
		return part.Type == llm.CallPart && (choice == llm.ToolChoiceRequired || part.Name == string(choice))
	}
	switch {
	case choice == llm.ToolChoiceNone && reply.finish() == llm.FinishToolCalls:
		return Retryable("the model called a tool although toolChoice is none")
	case Forces(choice) && !slices.ContainsFunc(reply.parts, obeys):
		req.Notice("%s did not make the call that toolChoice %q demands", req.Model, choice)
	}
	return nil
}
