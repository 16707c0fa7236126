package tool

import (
	"cmp"
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// infer returns the schema of the arguments that decode into t.
func infer(t reflect.Type) (jsontext.Value, error) {
	t = pointee(t)
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return nil, fmt.Errorf("the input must be a struct or a map, not %v", t)
	}
	special := map[reflect.Type]*jsonschema.Schema{}
	if err := collectSpecial(t, special); err != nil {
		return nil, err
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, err
	}
	adjust(t, schema)
	return schema.MarshalJSON()
}

// collectSpecial visits the types within t, and notes a schema for each one
// whose JSON form is not what its kind suggests. The others get nil.
func collectSpecial(t reflect.Type, special map[reflect.Type]*jsonschema.Schema) error {
	t = pointee(t)
	if _, seen := special[t]; seen {
		return nil
	}
	special[t] = specialSchema(t)
	if special[t] != nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		return collectSpecial(t.Elem(), special)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("JSON cannot be decoded into the interface %v", t)
		}
	case reflect.Struct:
		decodable := t.NumField() == 0
		for field := range t.Fields() {
			name, _ := jsonTag(field)
			if name == "-" || !field.IsExported() && !field.Anonymous {
				decodable = decodable || name == "-"
				continue
			}
			if field.Anonymous && (name != "" || pointee(field.Type).Kind() != reflect.Struct) {
				return fmt.Errorf("give the embedded field %s of %v a Go name", field.Name, t)
			}
			if err := collectSpecial(field.Type, special); err != nil {
				return err
			}
			decodable = true
		}
		if !decodable {
			return fmt.Errorf("%v has no exported field", t)
		}
	}
	return nil
}

func specialSchema(t reflect.Type) *jsonschema.Schema {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[time.Duration]():
		return &jsonschema.Schema{Type: "string", Description: "A duration such as 90s or 1h30m"}
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), pointer.Implements(reflect.TypeFor[json.UnmarshalerFrom]()):
		return &jsonschema.Schema{} // only the type knows what it takes
	case (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem() == reflect.TypeFor[byte]():
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	return nil
}

// adjust makes the schema of t suit arguments: a pointer field may be left out,
// and a slice is a plain array.
func adjust(t reflect.Type, schema *jsonschema.Schema) {
	if t.Kind() == reflect.Slice && schema.Items != nil {
		schema.Type, schema.Types = "array", nil
	}
	t = pointee(t)
	if specialSchema(t) != nil {
		return
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		adjust(t.Elem(), schema.Items)
		describeAny(schema.Items)
	case reflect.Map:
		adjust(t.Elem(), schema.AdditionalProperties)
	case reflect.Struct:
		if schema.Properties == nil {
			schema.Properties = map[string]*jsonschema.Schema{} // OpenAI wants it even when empty
		}
		for _, field := range reflect.VisibleFields(t) {
			adjustField(field, schema)
		}
	}
}

func adjustField(field reflect.StructField, parent *jsonschema.Schema) {
	name, options := jsonTag(field)
	name = cmp.Or(name, field.Name)
	schema := parent.Properties[name]
	if schema == nil || field.Anonymous || !field.IsExported() {
		return
	}
	if field.Type.Kind() == reflect.Pointer {
		parent.Required = slices.DeleteFunc(parent.Required, func(required string) bool { return required == name })
	}
	adjust(field.Type, schema)
	if slices.Contains(options, "string") {
		*schema = jsonschema.Schema{Type: "string", Description: schema.Description}
	}
	describeAny(schema)
}

// describeAny keeps an empty schema from being written as true, which some
// providers refuse.
func describeAny(schema *jsonschema.Schema) {
	if schema.Type == "" && schema.Types == nil && schema.Description == "" {
		schema.Description = "Any JSON value"
	}
}

func jsonTag(field reflect.StructField) (name string, options []string) {
	parts := strings.Split(field.Tag.Get("json"), ",")
	return parts[0], parts[1:]
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
