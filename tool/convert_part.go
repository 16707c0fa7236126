package tool

import (
	"github.com/go-json-experiment/json/jsontext"
)

// ConvertMember is [Tool.ConvertArguments] for one member of an object that is
// still arriving, so it does not validate. If item is not negative, the value is
// that item of the member's array. The result is nil for a null that is removed.
func (t Tool) ConvertMember(name string, item int, value jsontext.Value) jsontext.Value {
	schema, err := t.schema()
	if err != nil {
		return value
	}
	c := converter{rehearsal: rehearsal{stepsLeft: baseSteps + stepsPerByte*len(value)}}
	// The other members are not known yet, so no variant of the object is chosen.
	schemas, declared := c.memberSchemas(c.applying(present(schema), nil), name)
	if item >= 0 {
		schemas = c.itemSchemas(c.applying(schemas, []any{}), item)
	} else if declared && value.Kind() == 'n' && c.allowedTypes(schemas...)&nullType == 0 {
		return nil
	}
	if c.document(value, schemas) != nil {
		return value
	}
	return c.out
}

// AllowsString reports whether the schema lets a member of the arguments be a
// string. If so, [Tool.ConvertMember] never changes one.
func (t Tool) AllowsString(name string) bool {
	schema, err := t.schema()
	if err != nil {
		return true
	}
	c := converter{rehearsal: rehearsal{stepsLeft: baseSteps}}
	schemas, _ := c.memberSchemas(c.applying(present(schema), nil), name)
	return c.allowedTypes(schemas...)&stringType != 0
}
