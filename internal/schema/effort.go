package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The validator caches no results, so a schema that reaches a definition in two
// ways at each of n levels costs it 2^n steps. Schemas come from callers too,
// and validation cannot be cancelled, so the steps are counted beforehand.
const (
	// maxApplied bounds the schemas that apply to any one value.
	maxApplied = 10_000
	// Arguments may take baseSteps, and stepsPerByte more for each of their bytes.
	baseSteps    = 200_000
	stepsPerByte = 16
	// maxMatching bounds all matches of patterns together. One may take 250 ms.
	maxMatching = 2 * time.Second
)

var errTooIntricate = errors.New("the arguments are too much work to check against this tool's schema; send shorter or flatter ones")

// checkEffort refuses a schema that is too much work whatever the arguments.
func checkEffort(root *jsonschema.Schema) error {
	applied := map[*jsonschema.Schema]int{}
	seen := map[*jsonschema.Schema]bool{}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		switch s := queue[0]; {
		case seen[s]:
		case s.DynamicRef != nil || s.RecursiveRef != nil:
			return errors.New("$dynamicRef and $recursiveRef are not supported; use $ref")
		case countApplied(s, applied) > maxApplied:
			return fmt.Errorf("through $ref, allOf and the like, it applies more than %d schemas to one value, or one to itself; flatten it", maxApplied)
		default:
			seen[s] = true
			queue = append(append(queue, ofSameValue(s)...), ofParts(s)...)
		}
	}
	return nil
}

// countApplied counts s and all that it applies to its own value.
func countApplied(s *jsonschema.Schema, counted map[*jsonschema.Schema]int) int {
	if total, done := counted[s]; done {
		return total
	}
	counted[s] = maxApplied + 1 // for a schema that leads back to s
	total := 1
	for _, next := range ofSameValue(s) {
		total = min(total+countApplied(next, counted), maxApplied+1)
	}
	counted[s] = total
	return total
}

// A budget is the work that may still be spent on one value.
type budget struct {
	stepsLeft int
	matching  time.Duration // spent on patterns so far
}

// newBudget returns the budget for a JSON text of the given size.
func newBudget(size int) *budget { return &budget{stepsLeft: baseSteps + stepsPerByte*size} }

func (b *budget) match(pattern jsonschema.Regexp, text string) bool {
	if b.matching > maxMatching {
		b.stepsLeft = -1
		return false
	}
	defer func(began time.Time) { b.matching += time.Since(began) }(time.Now())
	return pattern.MatchString(text)
}

// covers reports whether the budget is enough to validate the value. It walks
// the value as the validator would, and takes every branch. Only this shows the
// cost of a recursive schema, which depends on the value's depth.
func (b *budget) covers(s *jsonschema.Schema, value any) bool {
	if s == nil {
		return true
	}
	b.stepsLeft--
	if b.stepsLeft < 0 || !b.coversAll(value, ofSameValue(s)...) {
		return false
	}
	switch value := value.(type) {
	case string:
		if s.Pattern != nil {
			b.match(s.Pattern, value)
		}
	case map[string]any:
		for name, member := range value {
			b.stepsLeft--
			if !b.covers(s.PropertyNames, name) || !b.coversAll(member, b.ofMember(s, name)...) {
				return false
			}
		}
	case []any:
		for i, item := range value {
			b.stepsLeft--
			if !b.coversAll(item, ofItem(s, i)...) {
				return false
			}
		}
	}
	return b.stepsLeft >= 0
}

func (b *budget) coversAll(value any, schemas ...*jsonschema.Schema) bool {
	return !slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return !b.covers(s, value) })
}

// ofSameValue returns the schemas that s applies to its own value.
func ofSameValue(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(present(s.Ref, s.Not, s.If, s.Then, s.Else), s.AllOf, s.AnyOf, s.OneOf)
	for _, dependency := range s.Dependencies {
		all = append(all, present(dependency)...)
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

// ofParts returns the schemas that s may apply to a member or an item.
func ofParts(s *jsonschema.Schema) []*jsonschema.Schema {
	tuple, _ := s.Items.([]*jsonschema.Schema)
	all := slices.Concat(tuple, s.PrefixItems, present(s.PropertyNames, s.AdditionalProperties, s.UnevaluatedProperties,
		s.Items, s.Items2020, s.AdditionalItems, s.Contains, s.UnevaluatedItems))
	return slices.AppendSeq(slices.AppendSeq(all, maps.Values(s.Properties)), maps.Values(s.PatternProperties))
}

func (b *budget) ofMember(s *jsonschema.Schema, name string) []*jsonschema.Schema {
	all := present(s.Properties[name])
	for pattern, schema := range s.PatternProperties {
		if b.match(pattern, name) {
			all = append(all, schema)
		}
	}
	if len(all) == 0 {
		return present(s.AdditionalProperties, s.UnevaluatedProperties)
	}
	return all
}

func ofItem(s *jsonschema.Schema, i int) []*jsonschema.Schema {
	tuple, isTuple := s.Items.([]*jsonschema.Schema)
	if !isTuple {
		tuple = s.PrefixItems
	}
	if i < len(tuple) {
		return present(tuple[i], s.Contains)
	}
	return present(s.Items, s.Items2020, s.AdditionalItems, s.UnevaluatedItems, s.Contains)
}

// present returns those of a schema's keywords that hold a schema.
func present(keywords ...any) (schemas []*jsonschema.Schema) {
	for _, keyword := range keywords {
		if s, _ := keyword.(*jsonschema.Schema); s != nil {
			schemas = append(schemas, s)
		}
	}
	return schemas
}
