package freshet

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
)

// An answerForm is the form in which a model is asked for its answer.
type answerForm int

const (
	plainText      answerForm = iota
	labelledFields            // a "Title: value" line for each output of the signature
	jsonFields                // a JSON object of the signature's outputs
	schemaObject              // a JSON object that fits the output schema
	anyObject                 // any JSON object, as middleware has rewritten it
)

// answerForm returns the form for a step, given whether its model can be held
// to a schema.
func (a *Agent) answerForm(enforced bool) answerForm {
	switch {
	case len(a.OutputSchema) > 0:
		return schemaObject
	case a.Signature == nil:
		return plainText
	case enforced:
		return jsonFields
	}
	return labelledFields
}

// answerSchema returns the JSON Schema of the agent's answer, or nil if that is plain text.
func (a *Agent) answerSchema() jsontext.Value {
	if len(a.OutputSchema) == 0 && a.Signature != nil {
		return a.Signature.OutputSchema()
	}
	return a.OutputSchema
}

// instructions returns the agent's system prompt, and the turns that show its examples.
func (a *Agent) instructions(form answerForm, hasTools bool) (system string, examples []llm.Message, err error) {
	var format string
	switch form {
	case plainText:
		return a.System, nil, nil
	case labelledFields:
		format = a.Signature.Instructions()
	case jsonFields:
		format = a.Signature.JSONInstructions()
	case schemaObject:
		format = outputschema.Instructions(a.OutputSchema)
		if a.Signature != nil {
			format = a.Signature.InputInstructions() + "\n" + format
		}
	}
	if hasTools && form != labelledFields { // whose instructions say so themselves
		format += "\n\nIf you need tools, call them first. Write the JSON object when you have their results."
	}
	system = strings.TrimSpace(a.System + "\n\n" + format)
	if len(a.Examples) > 0 {
		system += fmt.Sprintf("\n\nThe first %d exchanges are examples, and no part of the conversation.", len(a.Examples))
	}
	examples, err = a.exampleTurns(form)
	return system, examples, err
}

// exampleTurns returns a user's and an assistant's message for each example.
func (a *Agent) exampleTurns(form answerForm) (turns []llm.Message, err error) {
	if len(a.Examples) == 0 {
		return nil, nil
	}
	render := a.Signature.RenderExample
	if form != labelledFields {
		render = outputschema.Apply(a.Signature, a.OutputSchema).RenderJSONExample
	}
	for i, example := range a.Examples {
		user, assistant, err := render(example)
		if err != nil {
			return nil, fmt.Errorf("example %d: %w", i+1, err)
		}
		turns = append(turns, userMessage(user), llm.Text(llm.Assistant, assistant))
	}
	return turns, nil
}

// An answerParser turns a reply into typed values while it streams.
type answerParser interface {
	Write(text string)
	Close() (jsontext.Value, error)
}

// newParser returns the parser for a reply in the given form, or nil for plain text.
func (a *Agent) newParser(form answerForm, emit func(signature.Delta)) answerParser {
	switch form {
	case labelledFields:
		return a.Signature.NewParser(emit)
	case jsonFields:
		return a.Signature.NewJSONParser(emit)
	case schemaObject:
		return outputschema.NewParser(a.OutputSchema, emit)
	case anyObject:
		return outputschema.NewParser(jsontext.Value(`{"type":"object"}`), emit)
	}
	return nil
}

func isOneText(outputs []signature.Field) bool {
	return len(outputs) == 1 && !outputs[0].Array && (outputs[0].Type == signature.String || outputs[0].Type == signature.Code)
}

// An invalidReply is an answer that does not fit the signature or the output schema.
type invalidReply struct {
	reply string
	form  answerForm
	fault error // worded for the model
}

func (e *invalidReply) Error() string {
	if e.form == schemaObject {
		return "the model's answer does not fit the output schema: " + e.fault.Error()
	}
	return "the model's answer does not fit the signature: " + e.fault.Error()
}

// correction is what asks the model to try again.
func (e *invalidReply) correction() []llm.Message {
	reply := e.reply
	if strings.TrimSpace(reply) == "" {
		reply = "(no answer)"
	}
	again := "Write the whole reply again, as one JSON object."
	if e.form == labelledFields {
		again = "Write the whole reply again, each field on a new line after its title and a colon."
	}
	return []llm.Message{llm.Text(llm.Assistant, reply), llm.Text(llm.User, e.fault.Error()+"\n"+again)}
}
