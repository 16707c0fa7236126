package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// An error lists only a few short problems, because every word costs tokens.
const (
	maxProblems     = 5
	maxProblemRunes = 300
)

// explain turns the tree of errors that validation gives into one line.
func explain(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	return errors.New(summary(problems(invalid), "; "))
}

// explainSchema says why a schema did not compile.
func explainSchema(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return explain(invalid.Err)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("$ref %q points outside the schema; put its target under $defs", strings.TrimPrefix(outside.URL, "tool:///"))
	}
	return errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
}

// ExplainDecoding says which argument did not fit its Go type.
func ExplainDecoding(err error) error {
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	cause := cmp.Or(mismatch.Err, errors.New("has the wrong type"))
	return errors.New(at(slices.Collect(mismatch.JSONPointer.Tokens()), cause.Error()))
}

func problems(e *jsonschema.ValidationError) []string {
	var found []string
	for _, cause := range relevantCauses(e) {
		found = append(found, problems(cause)...)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return eachAt(e.InstanceLocation, k.Missing, "is required")
	case *kind.AdditionalProperties:
		return eachAt(e.InstanceLocation, k.Properties, "is not a known property")
	case *kind.AnyOf, *kind.OneOf:
		if len(found) > 0 {
			return []string{summary(found, ", or ")}
		}
	}
	if len(found) > 0 {
		return found
	}
	return []string{at(e.InstanceLocation, phrase(e.ErrorKind))}
}

// relevantCauses returns the causes of e. Of the choices in an anyOf or a oneOf, it
// keeps those that at least have the value's type, if there are any.
func relevantCauses(e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		closest := slices.DeleteFunc(slices.Clone(e.Causes), func(choice *jsonschema.ValidationError) bool {
			_, wrongType := choice.ErrorKind.(*kind.Type)
			return wrongType && len(choice.InstanceLocation) == len(e.InstanceLocation)
		})
		if len(closest) > 0 {
			return closest
		}
	}
	return e.Causes
}

func phrase(problem jsonschema.ErrorKind) string {
	switch k := problem.(type) {
	case *kind.Type:
		return "must be " + strings.Join(k.Want, " or ") + ", not " + k.Got
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.Pattern:
		return "must match " + k.Want
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed"
	}
	return strings.TrimPrefix(problem.LocalizedString(message.NewPrinter(language.English)), "value ")
}

func decimal(r *big.Rat) string {
	f, _ := r.Float64()
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func eachAt(parent, names []string, problem string) []string {
	found := make([]string, len(names))
	for i, name := range names {
		found[i] = at(append(slices.Clip(parent), name), problem)
	}
	return found
}

func at(path []string, problem string) string {
	text := cmp.Or(strings.Join(path, "."), "arguments") + ": " + problem
	if short := fmt.Sprintf("%.*s", maxProblemRunes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// summary sorts the problems, since validation finds them in no fixed order.
func summary(problems []string, separator string) string {
	slices.Sort(problems)
	problems = slices.Compact(problems)
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("%d more", more))
	}
	return strings.Join(problems, separator)
}
