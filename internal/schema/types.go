package schema

import (
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A typeSet is a set of JSON types.
type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	integerType
	fractionType
	stringType
	arrayType
	objectType

	numberType = integerType | fractionType
	anyType    = objectType<<1 - 1
)

var namedTypes = map[string]typeSet{
	"null": nullType, "boolean": booleanType, "integer": integerType, "number": numberType,
	"string": stringType, "array": arrayType, "object": objectType,
}

var kindTypes = map[jsontext.Kind]typeSet{
	'n': nullType, 't': booleanType, 'f': booleanType, '0': numberType, '"': stringType, '[': arrayType, '{': objectType,
}

// typeOf returns the type of a decoded value.
func typeOf(value any) typeSet {
	switch value := value.(type) {
	case bool:
		return booleanType
	case float64:
		if value == math.Trunc(value) {
			return integerType
		}
		return numberType
	case string:
		return stringType
	case []any:
		return arrayType
	case map[string]any:
		return objectType
	}
	return nullType
}

// allowedTypes returns the types that a value may have to match all the schemas.
func (b *budget) allowedTypes(schemas ...*jsonschema.Schema) typeSet {
	allowed := anyType
	for _, s := range schemas {
		b.stepsLeft--
		if b.stepsLeft < 0 {
			break
		}
		allowed &= b.allowedTypes(present(s.Ref)...) & b.allowedTypes(s.AllOf...)
		if s.Types != nil {
			allowed &= union(s.Types.ToStrings(), func(name string) typeSet { return namedTypes[name] })
		}
		values := listedValues(s)
		b.stepsLeft -= len(values) / 16 // a value costs far less than a schema
		allowed &= union(values, typeOf)
		for _, choices := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
			allowed &= union(choices, func(choice *jsonschema.Schema) typeSet { return b.allowedTypes(choice) })
		}
	}
	return allowed
}

// union returns the types that any of the choices has. An empty list stands
// for a keyword that is absent, which allows every type.
func union[T any](choices []T, typesOf func(T) typeSet) (types typeSet) {
	if len(choices) == 0 {
		return anyType
	}
	for _, choice := range choices {
		types |= typesOf(choice)
	}
	return types
}

// listedValues returns the values in a schema's const or enum.
func listedValues(s *jsonschema.Schema) []any {
	switch {
	case s.Const != nil:
		return []any{*s.Const}
	case s.Enum != nil:
		return s.Enum.Values
	}
	return nil
}

// applying returns the schemas and all others that a value must match through
// them. A choice of an anyOf or a oneOf counts if no other could match.
func (b *budget) applying(schemas []*jsonschema.Schema, value any) []*jsonschema.Schema {
	all := slices.Clone(schemas)
	for i := 0; i < len(all) && b.stepsLeft >= 0; i++ {
		b.stepsLeft--
		s := all[i]
		all = append(append(all, present(s.Ref)...), s.AllOf...)
		for _, choices := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
			possible := slices.DeleteFunc(slices.Clone(choices), func(choice *jsonschema.Schema) bool { return b.rulesOut(choice, value) })
			if len(possible) == 1 {
				all = append(all, possible[0])
			}
		}
	}
	return all
}

// rulesOut reports whether a value cannot match a schema, even with its parts
// converted: it has another type, lacks a required member, or has a member
// that marks it as another variant.
func (b *budget) rulesOut(s *jsonschema.Schema, value any) bool {
	if b.allowedTypes(s)&typeOf(value) == 0 {
		return true
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return false
	}
	b.stepsLeft -= len(s.Required)
	for _, name := range s.Required {
		member, isPresent := object[name]
		if !isPresent {
			return true
		}
		if property := s.Properties[name]; property != nil && typeOf(member) == stringType {
			values := listedValues(property)
			if union(values, typeOf) == stringType && !slices.Contains(values, member) {
				return true
			}
		}
	}
	return s.Ref != nil && b.rulesOut(s.Ref, value)
}
