package wire

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-run/freshet/internal/wireschema"
	"github.com/freshet-run/freshet/llm"
)

// HasTool reports whether one of the tools has this name.
func HasTool(tools []llm.ToolSpec, name string) bool {
	return slices.ContainsFunc(tools, func(tool llm.ToolSpec) bool { return tool.Name == name })
}

// Renamings maps a tool's name to its adapted schema, for each tool whose members
// had to be renamed for the provider.
type Renamings map[string]*wireschema.Tool

// AdaptTools rewrites a request's tool schemas into forms that providers accept, and
// renames the members of earlier calls to match. It copies the slices that it changes.
func AdaptTools(req *llm.Request, dialect wireschema.Dialect) (renamings Renamings) {
	req.Tools = slices.Clone(req.Tools)
	for i, tool := range req.Tools {
		adapted := wireschema.ForTool(tool.Parameters, dialect)
		req.Tools[i].Parameters = adapted.Schema
		if adapted.Renames() {
			if renamings == nil {
				renamings = Renamings{}
			}
			renamings[tool.Name] = adapted
		}
	}
	if renamings == nil {
		return nil
	}
	req.Messages = slices.Clone(req.Messages)
	for i := range req.Messages {
		parts := slices.Clone(req.Messages[i].Parts)
		for j, part := range parts {
			if part.Call != nil && renamings[part.Call.Name] != nil {
				call := *part.Call
				call.Arguments = renamings[call.Name].SentArguments(call.Arguments)
				parts[j].Call = &call
			}
		}
		req.Messages[i].Parts = parts
	}
	return renamings
}

// Restore returns the arguments of a model's call with the names that the tool knows.
func (r Renamings) Restore(tool, arguments string) string {
	if schema := r[tool]; schema != nil {
		return schema.OriginalArguments(arguments)
	}
	return arguments
}

// Restored returns a model's call with the member names that its tool knows.
func (req *FittedRequest) Restored(call llm.ToolCall) llm.ToolCall {
	call.Arguments = req.renamings.Restore(call.Name, call.Arguments)
	return call
}

// toolPlace matches where providers say that a tool is at fault, as in
// tools.3.custom, tools[3].parameters, tools[0].function_declarations[3] and [body tools 3].
var toolPlace = regexp.MustCompile(`(?i)(?:\b(?:tools\[\d+\]\.)?(?:function_?declarations|tools)[.\[]|\[body tools )(\d+)`)

// refusedTool returns the name of the tool that a refusal points to, if any.
func (req *FittedRequest) refusedTool(f *failure) string {
	match := toolPlace.FindStringSubmatch(f.message + " " + strings.Join(f.codes, " "))
	if match == nil {
		return ""
	}
	if i, err := strconv.Atoi(match[1]); err == nil && i < len(req.Tools) {
		return req.Tools[i].Name
	}
	return ""
}

// explain returns the error for a failure that leaving out a feature cannot fix.
func (req *FittedRequest) explain(f *failure) error {
	tool := req.refusedTool(f)
	if tool == "" || !f.blamesRequest() {
		return req.model.classify(f)
	}
	// The error is neither Refused nor Overflow, as no change to the history would help.
	return req.model.fail(llm.Error{Status: f.status},
		fmt.Sprintf("the provider refused the tool %q: %s (correct its name or its schema, or leave it out)", tool, req.model.quote(f.message)))
}
