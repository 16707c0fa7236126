package wire

import (
	"fmt"
	"net/http"

	"github.com/freshet-run/freshet/internal/redact"
)

// A Feature is something in a request that the catalog cannot promise every
// model to take, and that a reply can do without. When a provider refuses a
// request and names one, the request is sent again without it. Otherwise one
// stale signature would fail every later turn of its thread.
type Feature uint16

// The features.
const (
	Echoes             Feature = 1 << iota // reasoning and signatures sent back
	LooseTurns                             // a user message after a user or tool message
	Summaries                              // asking for readable reasoning
	EncryptedReasoning                     // asking for reasoning to send back
	Efforts                                // a reasoning effort
	Temperatures                           // a temperature
	UsageOption                            // asking for usage
	OutputSchemas                          // a schema for the answer
	ToolChoices                            // a tool choice other than auto
)

var concessions = []struct {
	feature Feature
	change  string
	signs   []string
}{
	// These come first, as their refusals may quote a schema or mention reasoning.
	{ToolChoices, "with toolChoice asked for in the prompt", []string{"tool_choice", "tool choice", "toolchoice", "function_calling_config", "function calling mode"}},
	{OutputSchemas, "without the output schema", []string{
		"schema", "grammar", "response_format", "response format", "text.format", "output_config.format", "structured output", "structured_output",
		"json mode", "response mime type", "response_mime_type",
	}},
	{Summaries, "without asking for readable reasoning", []string{"reasoning.summary", "reasoning summaries", "include_thoughts", "thinking is not"}},
	{EncryptedReasoning, "without asking for encrypted reasoning", []string{"encrypted content is not supported"}},
	{Temperatures, "without the temperature", []string{"temperature"}},
	{UsageOption, "without asking for usage", []string{"stream_options"}},
	{LooseTurns, "with strictly alternating turns", []string{"must alternate", "after role 'tool'", "successive user"}},
	{Echoes, "without earlier reasoning", []string{
		"signature", "bound to a different conversation", "encrypted_content", "encrypted content", "reasoning_content",
		"reasoning_details", "'reasoning' ", "`thinking` block", "`redacted_thinking`",
	}},
	{Efforts, "without the reasoning effort", []string{"effort", "support thinking", "enable_thinking", "thinking level", "reasoning is mandatory"}},
}

// Allows reports whether the request may use a feature, and notes that it does.
func (d *Draft) Allows(feature Feature) bool {
	d.used |= feature
	return d.refused&feature == 0
}

// blamesRequest reports whether a provider refused the form of a request, rather
// than its size or what the model made of it.
func (f *failure) blamesRequest() bool {
	invalid := f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity ||
		f.status == http.StatusInternalServerError && (f.mentions(lastingSigns...) || f.mentions("schema", "grammar")) ||
		f.status == http.StatusNotFound && f.mentions("tool_choice") // as OpenRouter says it
	return invalid && !f.mentions(overflowSigns...) && !f.mentions(slipSigns...)
}

// concede gives up the feature that a refusal names, if there is one.
func (d *Draft) concede(f *failure) (notice string, ok bool) {
	if !f.blamesRequest() || d.refusedTool(f) != "" {
		return "", false
	}
	for _, c := range concessions {
		if d.used&^d.refused&c.feature != 0 && f.mentions(c.signs...) {
			d.refused |= c.feature
			return fmt.Sprintf("the request was sent again %s, because %s refused it", c.change, d.Model) + redact.CauseMark + d.model.quote(f.message), true
		}
	}
	return "", false
}
