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

// Renamings holds the schemas of the tools whose members the model knows by
// other names, by the tools' names.
type Renamings map[string]*wireschema.Tool

// AdaptTools gives a request the tool schemas that providers accept, and earlier
// calls that match them. It replaces the request's slices and changes none.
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
func (d *Draft) Restored(call llm.ToolCall) llm.ToolCall {
	call.Arguments = d.renamings.Restore(call.Name, call.Arguments)
	return call
}

// toolPlace matches where providers say that a tool is at fault, as in
// tools.3.custom, tools[3].parameters, tools[0].function_declarations[3] and [body tools 3].
var toolPlace = regexp.MustCompile(`(?i)(?:\b(?:tools\[\d+\]\.)?(?:function_?declarations|tools)[.\[]|\[body tools )(\d+)`)

// refusedTool returns the name of the tool that a refusal points to, if any.
func (d *Draft) refusedTool(f *failure) string {
	match := toolPlace.FindStringSubmatch(f.message + " " + strings.Join(f.codes, " "))
	if match == nil {
		return ""
	}
	if i, err := strconv.Atoi(match[1]); err == nil && i < len(d.Tools) {
		return d.Tools[i].Name
	}
	return ""
}

// explain returns the error for a failure that no concession answers.
func (d *Draft) explain(f *failure) error {
	tool := d.refusedTool(f)
	if tool == "" || !f.blamesRequest() {
		return d.model.classify(f)
	}
	// The verdict is neither Refused nor Overflow, as no change to the history would help.
	return d.model.fail(llm.Error{Status: f.status},
		fmt.Sprintf("the provider refused the tool %q: %s (correct its name or its schema, or leave it out)", tool, d.model.quote(f.message)))
}
