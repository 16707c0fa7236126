package wire

import (
	"fmt"
	"net/http"

	"github.com/freshet-run/freshet/internal/redact"
)

// A Feature is an optional part of a request that some models refuse. When a
// provider refuses a request and names a feature, the request is sent again without
// it. Otherwise one stale signature, for example, would fail every later turn of its thread.
type Feature uint16

// The features.
const (
	earlierReasoning   Feature = 1 << iota // reasoning and signatures sent back
	NonAlternating                         // a user message after a user or tool message
	Summaries                              // asking for readable reasoning
	EncryptedReasoning                     // asking for reasoning to send back
	reasoningEfforts                       // a reasoning effort
	temperatures                           // a temperature
	UsageOption                            // asking for usage
	outputSchemas                          // a schema for the answer
	toolChoices                            // a tool choice other than auto
)

// optionalFeatures has, for each feature, the words that a notice uses for leaving
// it out and the phrases by which a refusal names it.
var optionalFeatures = []struct {
	feature Feature
	change  string
	signs   []string
}{
	// These come first, as their refusals may quote a schema or mention reasoning.
	{toolChoices, "with toolChoice asked for in the prompt", []string{"tool_choice", "tool choice", "toolchoice", "function_calling_config", "function calling mode"}},
	{outputSchemas, "without the output schema", []string{
		"schema", "grammar", "response_format", "response format", "text.format", "output_config.format", "structured output", "structured_output",
		"json mode", "response mime type", "response_mime_type",
	}},
	{Summaries, "without asking for readable reasoning", []string{"reasoning.summary", "reasoning summaries", "include_thoughts", "thinking is not"}},
	{EncryptedReasoning, "without asking for encrypted reasoning", []string{"encrypted content is not supported"}},
	{temperatures, "without the temperature", []string{"temperature"}},
	{UsageOption, "without asking for usage", []string{"stream_options"}},
	{NonAlternating, "with strictly alternating turns", []string{"must alternate", "after role 'tool'", "successive user"}},
	{earlierReasoning, "without earlier reasoning", []string{
		"signature", "bound to a different conversation", "encrypted_content", "encrypted content", "reasoning_content",
		"reasoning_details", "'reasoning' ", "`thinking` block", "`redacted_thinking`",
	}},
	{reasoningEfforts, "without the reasoning effort", []string{"effort", "support thinking", "enable_thinking", "thinking level", "reasoning is mandatory"}},
}

// Allows reports whether the request may use a feature, and notes that it does.
func (req *FittedRequest) Allows(feature Feature) bool {
	req.used |= feature
	return req.refused&feature == 0
}

// blamesRequest reports whether a provider refused the form of a request, rather
// than its size or what the model made of it.
func (f *failure) blamesRequest() bool {
	invalid := f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity ||
		f.status == http.StatusInternalServerError && (f.mentions(lastingSigns...) || f.mentions("schema", "grammar")) ||
		f.status == http.StatusNotFound && f.mentions("tool_choice") // as OpenRouter says it
	return invalid && !f.mentions(overflowSigns...) && !f.mentions(badOutputSigns...)
}

// dropRefusedFeature stops using the feature that a refusal names. It returns false
// if the refusal names none that the request uses.
func (req *FittedRequest) dropRefusedFeature(f *failure) (notice string, ok bool) {
	if !f.blamesRequest() || req.refusedTool(f) != "" {
		return "", false
	}
	for _, c := range optionalFeatures {
		if req.used&^req.refused&c.feature != 0 && f.mentions(c.signs...) {
			req.refused |= c.feature
			return fmt.Sprintf("the request was sent again %s, because %s refused it", c.change, req.Model) + redact.CauseMark + req.model.quote(f.message), true
		}
	}
	return "", false
}
