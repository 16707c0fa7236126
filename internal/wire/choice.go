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

// chosenTools returns the tools that a request's choice lets the model call.
func chosenTools(req *llm.Request) []llm.ToolSpec {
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
	if Forces(req.ToolChoice) && len(chosenTools(req)) == 0 {
		return fmt.Errorf("toolChoice is %q, but the request has no such tool", req.ToolChoice)
	}
	return nil
}

// ChooseByPrompt rewrites a request for a model that takes no tool choice. The
// model is offered only the tools that it may call, and is told if it must.
func ChooseByPrompt(req *llm.Request) {
	req.Tools = chosenTools(req)
	if Forces(req.ToolChoice) {
		tool := "one of your tools"
		if len(req.Tools) == 1 {
			tool = "the tool " + req.Tools[0].Name
		}
		req.System = strings.TrimSpace(req.System + "\n\nYou must call " + tool + " now, before you answer.")
	}
	req.ToolChoice = ""
}

// fitChoice leaves the draft a tool choice that the model takes, or an empty one.
func (d *Draft) fitChoice() {
	switch {
	case d.ToolChoice == "" || d.ToolChoice == llm.ToolChoiceAuto || len(d.Tools) == 0:
		d.ToolChoice = ""
	case d.ToolChoice == llm.ToolChoiceNone:
		// Ollama ignores the choice. Elsewhere the tools stay, and with them the prompt cache.
		if d.model.mayBeLocal() || d.Profile.ForcedTools == "never" || !d.Allows(ToolChoices) {
			ChooseByPrompt(d.Request)
		}
	default:
		d.fitForcedChoice()
	}
}

func (d *Draft) fitForcedChoice() {
	limits := []string{d.Facts.ForcedTools, d.Profile.ForcedTools}
	// Of the models that refuse while they reason, only Claude waits to be asked to reason.
	mayReason := !d.Facts.NoReasoning && d.Reasoning != llm.EffortNone && (d.Reasoning != "" || d.Profile.ForcedTools != "")
	mustStopReasoning := mayReason && slices.Contains(limits, "without reasoning")
	canStopReasoning := d.Facts.Efforts == nil || slices.Contains(d.Facts.Efforts, llm.EffortNone)
	switch {
	case slices.Contains(limits, "never") || mustStopReasoning && !canStopReasoning:
		d.Notice("toolChoice was asked for in the prompt: %s cannot be made to call a tool", d.Model)
		ChooseByPrompt(d.Request)
	case d.ToolsInPrompt || !d.Allows(ToolChoices):
		ChooseByPrompt(d.Request)
	case mustStopReasoning:
		d.Notice("reasoning was turned off: %s cannot be made to call a tool while it reasons", d.Model)
		d.Reasoning = llm.EffortNone
	case d.model.mayBeLocal():
		// llama.cpp ignores a choice that names a tool, and obeys "required".
		d.Tools = chosenTools(d.Request)
		if d.model.vendor.Name == "llamacpp" {
			d.ToolChoice = llm.ToolChoiceRequired
		}
	}
}

// checkCalls holds a finished reply against the choice that the caller made.
func (d *Draft) checkCalls(choice llm.ToolChoice, reply *Reply) error {
	obeys := func(part *Part) bool {
		return part.Type == llm.CallPart && (choice == llm.ToolChoiceRequired || part.Name == string(choice))
	}
	switch {
	case choice == llm.ToolChoiceNone && reply.finish() == llm.FinishToolCalls:
		return Mishap("the model called a tool although toolChoice is none")
	case Forces(choice) && !slices.ContainsFunc(reply.parts, obeys):
		d.Notice("%s did not make the call that toolChoice %q demands", d.Model, choice)
	}
	return nil
}
