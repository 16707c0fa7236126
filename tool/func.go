package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/schema"
	"github.com/freshet-run/freshet/tool/internal/number"
)

// Func makes a tool of a typed function. In is a struct or a map, and gives the
// tool its Parameters:
//
//	type Trip struct {
//		City   string `json:"city" jsonschema:"Where to go, such as Oslo"`
//		Nights int    `json:"nights,omitzero"`
//	}
//
// A field is required unless it is a pointer or is tagged omitzero or
// omitempty. Its jsonschema tag describes it to the model. A string result
// reaches the model as it is, and any other as JSON.
//
// Func panics if the name is invalid or In has no JSON Schema.
func Func[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) Tool {
	if fn == nil {
		panic(fmt.Sprintf("tool.Func(%q): the function is nil", name))
	}
	parameters, err := infer(reflect.TypeFor[In]())
	t := Tool{Name: name, Description: description, Parameters: parameters}
	if err == nil {
		err = t.Validate()
	}
	if err != nil {
		panic(fmt.Sprintf("tool.Func(%q): %v", name, err))
	}
	t.Run = func(ctx context.Context, call Call) (string, error) {
		in, err := decode[In](call.Arguments)
		if err != nil {
			return "", err
		}
		out, err := fn(context.WithValue(ctx, callKey{}, call), in)
		if err != nil {
			return "", err
		}
		return encode(out)
	}
	return t
}

type callKey struct{}

// CallFrom returns the call that a function given to [Func] is serving. For any
// other context it returns the zero Call.
func CallFrom(ctx context.Context) Call {
	call, _ := ctx.Value(callKey{}).(Call)
	return call
}

var (
	decodeOptions = json.JoinOptions(jsonx.Lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(decodeDuration),
		json.UnmarshalFromFunc(decodeAny),
	)))
	encodeOptions = json.JoinOptions(jsonx.Lenient, json.Deterministic(true), json.WithMarshalers(
		json.MarshalFunc(func(d time.Duration) ([]byte, error) { return jsonx.AppendString(nil, d.String()), nil }),
	))
)

func decode[In any](args jsontext.Value) (In, error) {
	if len(args) == 0 {
		args = jsontext.Value("{}")
	}
	var in, again In
	if json.Unmarshal(args, &in, decodeOptions) == nil {
		return in, nil
	}
	if err := json.Unmarshal(plainIntegers(args), &again, decodeOptions); err != nil {
		return again, schema.ExplainDecoding(err)
	}
	return again, nil
}

// plainIntegers rewrites numbers such as 7.0 and 1e3 so that they decode into
// Go's integers.
func plainIntegers(args jsontext.Value) jsontext.Value {
	var plain jsontext.Value
	copied := 0
	for in := jsontext.NewDecoder(bytes.NewReader(args), jsonx.Lenient); ; {
		token, err := in.ReadToken()
		if err != nil {
			return append(plain, args[copied:]...)
		}
		if token.Kind() != '0' {
			continue
		}
		if digits, ok := number.Whole(token.String()); ok {
			end := int(in.InputOffset())
			plain = append(append(plain, args[copied:end-len(token.String())]...), digits...)
			copied = end
		}
	}
}

func decodeDuration(in *jsontext.Decoder, d *time.Duration) (err error) {
	var text string
	err = json.UnmarshalDecode(in, &text)
	if err == nil {
		*d, err = time.ParseDuration(text)
	}
	return err
}

// decodeAny gives an int64, instead of the usual float64, for an integer that a
// float64 would round, such as a 19-digit id.
func decodeAny(in *jsontext.Decoder, value *any) error {
	if in.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := in.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && (n > 1<<53 || n < -1<<53) {
		*value = n
		return nil
	}
	*value, err = strconv.ParseFloat(string(text), 64)
	return err
}

func encode(out any) (string, error) {
	if text, ok := out.(string); ok {
		return text, nil
	}
	data, err := json.Marshal(out, encodeOptions)
	if err != nil {
		return "", fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
	}
	return string(data), nil
}
