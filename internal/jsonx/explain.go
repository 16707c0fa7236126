package jsonx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/charset"
)

// Explain rewords an error from decoding data for the person who wrote the
// JSON. It gives the line and column of a syntax error and the path of a wrong
// value, and names no Go type. subject is what it calls data as a whole.
func Explain(subject string, data []byte, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, fault := syntaxFault(data, syntax)
		return fmt.Errorf("%s is not valid JSON at %s: %s", subject, Place(data, offset), fault)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("%s cannot be read: %w", subject, err)
	}
	path := cmp.Or(string(semantic.JSONPointer), subject)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%s is not a field of %s", path, subject)
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%s is out of range", path)
	case errors.Is(err, strconv.ErrSyntax):
		return fmt.Errorf("%s must be %s", path, expected(semantic.GoType))
	case semantic.Err != nil:
		return fmt.Errorf("%s: %w", path, semantic.Err)
	case semantic.JSONPointer == "":
		return fmt.Errorf("%s must be %s, not %s", path, expected(semantic.GoType), kindNames[semantic.JSONKind])
	}
	return fmt.Errorf("%s has the wrong type: it must be %s, not %s", path, expected(semantic.GoType), kindNames[semantic.JSONKind])
}

// Place returns the line and column of an offset in data, in words.
func Place(data []byte, offset int) string {
	line, column := charset.Position(data, offset)
	return fmt.Sprintf("line %d, column %d", line, column)
}

// syntaxFault returns where data goes wrong, and how.
func syntaxFault(data []byte, syntax *jsontext.SyntacticError) (offset int, fault string) {
	const space = " \t\r\n"
	offset = min(int(syntax.ByteOffset), len(data))
	if errors.Is(syntax.Err, io.ErrUnexpectedEOF) {
		return offset, "it ends too early"
	}
	// The decoder points either at a trailing comma or at the bracket after it.
	if comma := bytes.LastIndexByte(data[:min(offset+1, len(data))], ','); comma >= 0 {
		rest := bytes.TrimLeft(data[comma+1:], space)
		if len(data)-len(rest) >= offset && len(rest) > 0 && (rest[0] == '}' || rest[0] == ']') {
			return comma, fmt.Sprintf("remove the trailing comma before %q", rest[0])
		}
	}
	return offset, syntax.Err.Error()
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "a boolean", 'f': "a boolean", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

// expected names the JSON that decodes into t.
func expected(t reflect.Type) string {
	switch {
	case t == nil:
		return "another value"
	case t == reflect.TypeFor[[]byte]():
		return "a string in base64"
	case t == reflect.TypeFor[time.Time]():
		return "a string with a date and time"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return expected(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "a JSON object"
	}
	return "a whole number"
}
