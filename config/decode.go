package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/xhit/go-str2duration/v2"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A decoder fills the structs of spec.go from a file's tree. It leaves a field
// as it is if the value is null or needs a variable that is not set.
// A decoder without getenv reads a request's configuration. There "${" is plain
// text, and localKeys are refused.
type decoder struct{ getenv func(string) string }

// A field is a key of the file, as the tags of a struct field describe it.
type field struct {
	reflect.StructField
	key     string
	options []string
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if tag := strings.Split(f.Tag.Get("key"), ","); tag[0] != "" {
			fields = append(fields, field{f, tag[0], tag[1:]})
		}
	}
	return fields
}

func (f field) is(option string) bool { return slices.Contains(f.options, option) }

func (f field) enum() []string { return strings.Fields(f.Tag.Get("enum")) }

// bound returns the min or the max, or nil if there is none.
func (f field) bound(tag string) *float64 {
	if bound, err := strconv.ParseFloat(f.Tag.Get(tag), 64); err == nil {
		return &bound
	}
	return nil
}

// A source is embedded in the structs that need to know which node they were
// decoded from.
type source struct{ *node }

func (s *source) setNode(n *node) { s.node = n }

// into decodes n into what target points to.
func (d *decoder) into(n *node, target any) error {
	return d.decode(n, reflect.ValueOf(target).Elem(), field{})
}

func (d *decoder) decode(n *node, v reflect.Value, f field) (err error) {
	if target, ok := reflect.TypeAssert[interface{ setNode(*node) }](v.Addr()); ok {
		target.setNode(n)
	}
	if n.kind == nullKind {
		return nil
	}
	switch target := v.Addr().Interface().(type) {
	case customType:
		return target.decode(d, n)
	case *jsontext.Value:
		*target, err = d.appendJSON(nil, n)
		if n.unset() != nil {
			*target = nil
		}
		return err
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), f)
	case reflect.Struct:
		return d.decodeStruct(n, v)
	case reflect.Slice:
		return d.decodeList(n, v, f)
	}
	if !n.isScalar() {
		return n.errorf("must be a single value, not a list or a mapping; put quotes around text that starts with { or [")
	}
	text, err := d.expand(n)
	if !f.is("verbatim") {
		text = strings.TrimSpace(text)
	}
	if err != nil || n.unset() != nil || text == "" && len(n.variables) > 0 {
		return err
	}
	if err := setScalar(v, f, text, n.text); err != nil {
		return n.errorf("%w", err)
	}
	return nil
}

func (d *decoder) decodeStruct(n *node, v reflect.Value) error {
	fields := fieldsOf(v.Type())
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	if n.kind != mapKind {
		return n.errorf("must be a mapping, with keys among: %s", strings.Join(keys, ", "))
	}
	if n.axCrew || slices.Contains(keys, "crew") && n.get("crew") != nil {
		n.normalizeKeys(keys)
	}
	for _, child := range n.children {
		if child.ignored || child.isExtension() {
			continue
		}
		i := slices.Index(keys, child.key)
		if i < 0 {
			return n.errorAt(child.line, "%w", unknown("key", child.key, child.key, keys))
		}
		if d.getenv == nil && slices.Contains(localKeys, child.key) {
			return child.errorf("cannot be used in a request, which reaches no command, file or setting of the server")
		}
		if err := d.decode(child, v.FieldByIndex(fields[i].Index), fields[i]); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if child := n.get(f.key); f.is("required") && (child == nil || child.kind == nullKind) {
			return n.errorf("%s is required", f.key)
		}
	}
	return nil
}

func (d *decoder) decodeList(n *node, v reflect.Value, f field) error {
	if n.kind != listKind {
		return n.errorf("must be a list, such as [a, b]")
	}
	if n.axCrew { // JSON.stringify writes null for an undefined item
		n.children = slices.DeleteFunc(n.children, func(item *node) bool { return item.kind == nullKind })
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.children), len(n.children)))
	for i, item := range n.children {
		if item.kind == nullKind {
			return item.errorf("is empty")
		}
		if err := d.decode(item, v.Index(i), f); err != nil {
			return err
		}
	}
	return nil
}

// setScalar parses text as the type of v, and ignores the type that YAML gave it.
// So a number may come from a variable, and an API key may be all digits. Errors
// quote only what is written in the file, never a variable's value.
func setScalar(v reflect.Value, f field, text, written string) error {
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		duration, err := parseDuration(text, f)
		v.SetInt(int64(duration))
		return err
	case v.CanInt():
		number, err := parseNumber(text, f)
		if err == nil && number != math.Trunc(number) {
			return errors.New("must be a whole number")
		}
		v.SetInt(int64(number))
		return err
	case v.CanFloat():
		number, err := parseNumber(text, f)
		v.SetFloat(number)
		return err
	case v.Kind() == reflect.Bool:
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
		if i < 0 {
			return errors.New("must be true or false")
		}
		v.SetBool(i%2 == 1)
		return nil
	}
	if allowed := f.enum(); len(allowed) > 0 {
		i := slices.IndexFunc(allowed, func(name string) bool { return strings.EqualFold(name, text) })
		if i < 0 {
			return fmt.Errorf("is %q, but must be one of: %s", redactName(written), strings.Join(allowed, ", "))
		}
		text = allowed[i]
	}
	v.SetString(text)
	return nil
}

func parseNumber(text string, f field) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	low, high := f.bound("min"), f.bound("max")
	switch {
	case err != nil || math.IsNaN(number):
		return 0, errors.New("must be a number, such as 32000 or 0.7")
	case low != nil && high != nil && (number < *low || number > *high):
		return 0, fmt.Errorf("must be from %v to %v", *low, *high)
	case low != nil && number < *low:
		return 0, fmt.Errorf("must be at least %s", f.Tag.Get("min"))
	case math.Abs(number) > math.MaxInt32:
		return 0, fmt.Errorf("must be at most %d", math.MaxInt32)
	}
	return number, nil
}

func parseDuration(text string, f field) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if f.is("off") && (strings.EqualFold(text, "off") || text == "0") {
		return 0, nil
	}
	// A bare number is refused, because it could mean seconds or milliseconds.
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 && number < math.MaxInt32 {
		return 0, fmt.Errorf("needs a unit, as in %[1]ss (ms, s, m, h or d)", text)
	}
	duration, err := str2duration.ParseDuration(text)
	switch {
	case err != nil:
		return 0, errors.New("must be a duration, such as 500ms, 30s, 10m, 2h or 30d")
	case duration <= 0:
		return 0, errors.New("must be more than zero")
	}
	return duration, nil
}

// appendJSON writes n as JSON. It keeps the order of keys and the digits of numbers.
func (d *decoder) appendJSON(out []byte, n *node) (_ []byte, err error) {
	if n.isScalar() {
		return d.appendScalar(out, n)
	}
	brackets := "[]"
	if n.kind == mapKind {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == mapKind {
			out = append(jsonx.AppendString(out, child.key), ':')
		}
		out, err = d.appendJSON(out, child)
		if err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func (d *decoder) appendScalar(out []byte, n *node) ([]byte, error) {
	text, err := d.expand(n)
	isNumber := jsontext.Value(text).Kind() == '0' && jsontext.Value(text).IsValid()
	switch {
	case n.kind == nullKind:
		return append(out, "null"...), nil
	case n.kind == boolKind:
		return strconv.AppendBool(out, strings.EqualFold(text, "true")), nil
	case isNumber && (n.bare || n.kind == numberKind):
		return append(out, text...), nil
	case n.kind == numberKind: // such as 0123, which YAML takes for 83
		return nil, n.errorf("write this number as JSON would, or put quotes around it")
	}
	return jsonx.AppendString(out, text), err
}
