package signature

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// For derives a signature from two structs. The JSON of an In is a valid input,
// and the output that a [Parser] gives unmarshals into an Out.
//
//	type Triage struct {
//		Thoughts string   `json:"thoughts" internal:"true"`
//		Reply    string   `json:"reply" jsonschema:"Two sentences at most"`
//		Urgency  string   `json:"urgency" class:"low, high"`
//		Stars    int      `json:"stars" type:"number(min 1, max 5)"`
//		Tags     []string `json:"tags,omitempty"`
//	}
//
// A field is optional if it is a pointer or is tagged omitzero or omitempty.
// The jsonschema tag describes it, as it does a tool's parameter. The type tag
// narrows its type, or that of its items, in the grammar of [Parse].
//
// Fields keep their JSON names, even those that Parse would refuse, such as the
// capitalised name of a field with no json tag.
func For[In, Out any]() (*Signature, error) {
	inputs, err := structFields(reflect.TypeFor[In](), input, nil, 0)
	if err != nil {
		return nil, fmt.Errorf("signature of input %v: %w", reflect.TypeFor[In](), err)
	}
	outputs, err := structFields(reflect.TypeFor[Out](), output, inputs, 0)
	if err != nil {
		return nil, fmt.Errorf("signature of output %v: %w", reflect.TypeFor[Out](), err)
	}
	return &Signature{Inputs: inputs, Outputs: outputs}, nil
}

// labelName matches the names that can be found again as labels in a reply.
var labelName = regexp.MustCompile(`^[a-zA-Z][\w-]{0,49}$`)

func structFields(t reflect.Type, where place, taken []Field, depth int) ([]Field, error) {
	t = indirect(t)
	if t.Kind() != reflect.Struct {
		return nil, errors.New("it must be a struct")
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("structs may nest %d deep at most, and cannot contain themselves", maxDepth)
	}
	var fields []Field
	var opaque []int // the last embedded struct whose fields JSON does not promote
	for _, sf := range reflect.VisibleFields(t) {
		if opaque != nil && len(sf.Index) > len(opaque) && slices.Equal(sf.Index[:len(opaque)], opaque) {
			continue
		}
		tag := sf.Tag.Get("json")
		if name, _, _ := strings.Cut(tag, ","); sf.Anonymous && name == "" && indirect(sf.Type).Kind() == reflect.Struct {
			continue
		}
		opaque = sf.Index
		if tag == "-" || !sf.IsExported() {
			continue
		}
		f, err := structField(sf, depth)
		if err == nil {
			err = f.fits(where, fields, taken)
		}
		if err == nil && where != member && !labelName.MatchString(f.Name) {
			err = fmt.Errorf("give it a JSON name of up to %d letters, digits, _ and -", maxName)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", sf.Name, err)
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, errors.New("it has no exported fields")
	}
	return fields, nil
}

func structField(sf reflect.StructField, depth int) (Field, error) {
	tag := strings.Split(sf.Tag.Get("json"), ",")
	f := Field{
		Name:        cmp.Or(tag[0], sf.Name),
		Optional:    sf.Type.Kind() == reflect.Pointer,
		Internal:    sf.Tag.Get("internal") == "true",
		Description: strings.TrimSpace(sf.Tag.Get("jsonschema")),
	}
	for _, option := range tag[1:] {
		if option != "omitzero" && option != "omitempty" {
			return f, fmt.Errorf("the json option %q is not supported", option)
		}
		f.Optional = true
	}
	if mark := sf.Tag.Get("internal"); !f.Internal && mark != "" && mark != "false" {
		return f, errors.New(`the internal tag must be "true" or "false"`)
	}
	t := indirect(sf.Type)
	if t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8 && customType(t) == "" {
		f.Array, t = true, indirect(t.Elem())
	}
	if err := f.setGoType(t, depth); err != nil {
		return f, err
	}
	if options, ok := sf.Tag.Lookup("class"); ok {
		return f, f.narrow("class " + quote(options))
	}
	if text, ok := sf.Tag.Lookup("type"); ok {
		return f, f.narrow(text)
	}
	return f, nil
}

// customType returns the type of values that encode themselves, or "".
func customType(t reflect.Type) Type {
	switch p := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return DateTime
	case t == reflect.TypeFor[Media]():
		return File
	case p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return String
	case p.Implements(reflect.TypeFor[json.Unmarshaler]()), p.Implements(reflect.TypeFor[json.UnmarshalerFrom]()):
		return JSON
	}
	return ""
}

func (f *Field) setGoType(t reflect.Type, depth int) (err error) {
	f.Type = customType(t)
	if f.Type != "" {
		return nil
	}
	isAny := func(t reflect.Type) bool { return t.Kind() == reflect.Interface && t.NumMethod() == 0 }
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		f.Type = String
	case t.Kind() == reflect.Bool:
		f.Type = Boolean
	case zero.CanFloat():
		f.Type = Number
	case zero.CanInt() && t != reflect.TypeFor[time.Duration]():
		f.Type, f.Integer = Number, true
		if t.Bits() < 64 {
			limit := math.Ldexp(1, t.Bits()-1)
			f.Min, f.Max = new(-limit), new(limit-1)
		}
	case zero.CanUint():
		f.Type, f.Integer, f.Min = Number, true, new(0.0)
		if t.Bits() < 64 {
			f.Max = new(math.Ldexp(1, t.Bits()) - 1)
		}
	case t.Kind() == reflect.Struct:
		f.Type = Object
		f.Fields, err = structFields(t, member, nil, depth+1)
	case isAny(t):
		f.Type = JSON
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && isAny(t.Elem()):
		f.Type = Object
	default:
		err = fmt.Errorf("%v has no signature type: use a string, number, bool, time.Time, Media, struct, map[string]any or any, or a slice of one", t)
	}
	return err
}

// narrower gives the other types whose values fit where a type's do.
var narrower = map[Type][]Type{
	String: {Class, Code, URL, Date, DateTime},
	File:   {Image, Audio},
	JSON:   types,
}

// narrow replaces the type that Go implies by the one in a tag.
func (f *Field) narrow(text string) error {
	g, was := grammar{text: text}, *f
	g.fieldType(f)
	g.space()
	if g.rest() != "" {
		g.unexpected("the end")
	}
	if g.err != nil {
		return fmt.Errorf("in its tag: %w", g.err)
	}
	fits := f.Type == was.Type && was.Fields == nil || slices.Contains(narrower[was.Type], f.Type)
	if !fits || f.Array && !was.Array && was.Type != JSON {
		return fmt.Errorf("its Go type cannot hold %s", text)
	}
	if was.Min != nil && *f.Min < *was.Min || was.Max != nil && *f.Max > *was.Max {
		return fmt.Errorf("its Go type is too small for %s", text)
	}
	f.Array = f.Array || was.Array
	return nil
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
