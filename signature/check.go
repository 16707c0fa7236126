package signature

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/pattern"
)

// A checker checks JSON values against their fields and writes them in a standard
// form. Its errors never quote a value, which may be private.
type checker struct {
	// lenient is for what a model wrote: "3" is a number, the case of a key
	// does not matter, and unknown keys are dropped.
	lenient  bool
	patterns map[string]pattern.Pattern
}

func mustBe(path, form string) error { return fmt.Errorf("%s must be %s", path, form) }

func (c *checker) value(f *Field, v jsontext.Value, path string) (jsontext.Value, error) {
	if !f.Array {
		return c.item(f, v, path)
	}
	var items []jsontext.Value
	if jsonx.Unmarshal(v, &items) != nil {
		return nil, mustBe(path, f.form())
	}
	for i := range items {
		item, err := c.item(f, items[i], fmt.Sprintf("%s[%d]", path, i))
		if err != nil {
			return nil, err
		}
		items[i] = item
	}
	return jsonobject.Array(items...), nil
}

// item checks one value of the field's type, whether or not the field is an array.
func (c *checker) item(f *Field, v jsontext.Value, path string) (jsontext.Value, error) {
	kind, ok := v.Kind(), false
	switch {
	case f.Type.isMedia() && !c.lenient:
		return v, nil // checked as it is decoded
	case len(f.Fields) > 0 && kind == '{':
		return c.object(f.Fields, v, path+".")
	case f.Type == JSON, f.Type == Object && kind == '{':
		compacted, err := jsonx.Marshal(v)
		v, ok = compacted, err == nil
	case f.Type == Object, kind == 'n':
	case c.lenient || hasKind(f.Type, kind):
		v, ok = c.scalar(f, unquote(v))
	}
	if !ok {
		return nil, mustBe(path, f.itemForm())
	}
	return v, nil
}

func hasKind(t Type, kind jsontext.Kind) bool {
	switch t {
	case Number:
		return kind == '0'
	case Boolean:
		return kind == 't' || kind == 'f'
	}
	return kind == '"' || t.isRange()
}

func (c *checker) object(fields []Field, v jsontext.Value, prefix string) (jsontext.Value, error) {
	members, _ := membersOf(v)
	if !c.lenient {
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if !named(fields, name) {
				return nil, fmt.Errorf("unknown field %.80q: the fields are %s", prefix+name, names(fields))
			}
		}
	} else {
		respell(members, fields)
	}
	var checked jsonobject.Object
	for i := range fields {
		f, v := &fields[i], members[fields[i].Name]
		if isNull(v) || c.lenient && f.Optional && !f.Type.isText() && !f.Type.isJSON() && f.meansNothing(unquote(v)) {
			if f.Optional {
				continue
			}
			return nil, fmt.Errorf("%s is missing: it must be %s", prefix+f.Name, f.form())
		}
		v, err := c.value(f, v, prefix+f.Name)
		if err != nil {
			return nil, err
		}
		checked.Add(f.Name, v)
	}
	return checked.JSON(), nil
}

// text checks one value of the field's type that a model wrote as plain text.
func (c *checker) text(f *Field, text, path string) (jsontext.Value, error) {
	if f.Type.isJSON() || f.Type.isRange() && strings.ContainsAny(text, "{[") {
		v, ok := firstJSON(text)
		if !ok && f.Type == JSON && len(f.Fields) == 0 {
			return nil, fmt.Errorf("%s is not valid JSON", path)
		} else if !ok {
			return nil, fmt.Errorf("%s is not valid JSON: it must be %s", path, f.itemForm())
		}
		return c.item(f, v, path)
	}
	v, ok := c.scalar(f, text)
	if !ok {
		return nil, mustBe(path, f.itemForm())
	}
	return v, nil
}

// firstJSON finds the JSON value that a text is, or the object or array that it
// holds amid prose.
func firstJSON(text string) (jsontext.Value, bool) {
	if v := jsontext.Value(strings.Trim(text, "` \n")); v.IsValid(jsonx.Lenient) {
		return v, true
	}
	start := strings.IndexAny(text, "{[")
	if start < 0 {
		return nil, false
	}
	d := jsontext.NewDecoder(bytes.NewBufferString(text[start:]), jsonx.Lenient)
	v, err := d.ReadValue()
	// More JSON after it means that this was only a part of the value.
	rest := strings.TrimLeft(text[start+int(d.InputOffset()):], ", \t\n")
	partial := rest != "" && strings.ContainsAny(rest[:1], `{}[]"`)
	// In the middle of a line it may be a citation, such as [1], before the value itself.
	citation := start > 0 && strings.ContainsAny(rest, "{[") && !strings.HasSuffix(strings.TrimRight(text[:start], blank), "\n")
	return v, err == nil && !partial && !citation
}

func membersOf(v jsontext.Value) (members map[string]jsontext.Value, ok bool) {
	ok = v.Kind() == '{' && jsonx.Unmarshal(v, &members) == nil
	return members, ok
}

// respell renames each member whose key is another spelling of a field's name.
func respell(members map[string]jsontext.Value, fields []Field) {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if named(fields, key) {
			continue
		}
		folded := fold(key)
		i := slices.IndexFunc(fields, func(f Field) bool { return fold(f.Name) == folded })
		if i >= 0 && members[fields[i].Name] == nil {
			members[fields[i].Name] = members[key]
			delete(members, key)
		}
	}
}

func isNull(v jsontext.Value) bool { return len(v) == 0 || v.Kind() == 'n' }

// unquote returns the text of a JSON string, and any other value as it is written.
func unquote(v jsontext.Value) string {
	var text string
	if v.Kind() == '"' && jsonx.Unmarshal(v, &text) == nil {
		return text
	}
	return string(v)
}
