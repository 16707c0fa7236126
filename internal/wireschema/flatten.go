package wireschema

import (
	"maps"
	"slices"
	"strings"
)

// Inlining definitions, and quoting alternatives in descriptions, can double a
// schema's size at each level. These limits keep the size linear.
const (
	maxInlinedBytes   = 256 << 10
	maxDescribedBytes = 16 << 10
)

// A flattener rewrites schemas that are combined from others as plain ones.
type flattener struct {
	root    *node
	open    map[string]bool // the references that are being inlined
	inlined int             // bytes
	// widened says that alternatives were joined, so that members which exclude
	// each other now stand side by side.
	widened bool
}

func newFlattener(root *node) *flattener {
	return &flattener{root: root, open: map[string]bool{"#": true}}
}

// flattenRoot makes the root a plain object, as every provider demands.
func (f *flattener) flattenRoot() {
	f.flatten(f.root)
	moveToDescription(f.root, "enum", "const", "not")
	f.root.set("type", newString("object")).object("properties")
}

// flatten replaces a schema's $ref, allOf, anyOf and oneOf.
func (f *flattener) flatten(schema *node) {
	ref := schema.get("$ref").text()
	if target := resolve(f.root, ref); target != nil && !f.open[ref] && f.inlined < maxInlinedBytes {
		schema.take("$ref")
		f.inlined += len(target.String())
		f.open[ref] = true
		target = target.clone()
		f.flatten(target)
		delete(f.open, ref)
		addRules(schema, target)
	}
	if schema.has("$ref") {
		moveToDescription(schema, "$ref")
		schema.set("additionalProperties", newLiteral("true")) // for the members that it would have added
	}
	for _, part := range schema.take("allOf").list() {
		f.flatten(part)
		addRules(schema, part)
	}
	f.join(schema, schema.take("anyOf").list(), "Must match at least one of: ")
	f.join(schema, schema.take("oneOf").list(), "Must match exactly one of: ")
}

// addRules adds the rules of part to schema. Where both have a keyword, the
// schema's own stays and the other is described.
func addRules(schema, part *node) {
	for keyword, value := range part.all() {
		own := schema.get(keyword)
		switch {
		case own == nil:
			schema.set(keyword, value)
		case keyword == "description":
			describe(schema, value.text())
		case keyword == "required":
			schema.set(keyword, newStrings(distinct(append(own.texts(), value.texts()...))))
		case keyword == "properties":
			for name, member := range value.all() {
				addRules(schema.object(keyword).object(name), member)
			}
		case keyword != "title" && own.String() != value.String():
			describe(schema, "("+keyword+": "+value.String()+")")
		}
	}
}

// join gives schema the members of all the alternatives, requires those that
// every one requires, and describes the alternatives.
func (f *flattener) join(schema *node, alternatives []*node, introduction string) {
	if len(alternatives) == 0 {
		return
	}
	f.widened = true
	forms := newObject() // for each member, its different schemas by their JSON
	timesRequired := map[string]int{}
	for _, alternative := range alternatives {
		f.flatten(alternative)
		for name, member := range alternative.get("properties").all() {
			forms.object(name).set(member.String(), member)
		}
		for _, name := range distinct(alternative.get("required").texts()) {
			timesRequired[name]++
		}
	}
	properties := schema.object("properties")
	stated := map[string]bool{} // the members whose only schema is now among the properties
	for name, different := range forms.all() {
		var choices []*node
		for _, form := range different.all() {
			choices = append(choices, form)
		}
		switch {
		case properties.has(name):
		case len(choices) == 1:
			properties.set(name, choices[0])
			stated[name] = true
		default:
			properties.set(name, newObject().set("anyOf", newArray(choices...)))
		}
	}
	required := schema.get("required").texts()
	for _, name := range slices.Sorted(maps.Keys(timesRequired)) {
		if timesRequired[name] == len(alternatives) {
			required = append(required, name)
		}
	}
	if required != nil {
		schema.set("required", newStrings(distinct(required)))
	}
	for _, alternative := range alternatives {
		alternative.take("type")
		for name := range alternative.get("properties").all() {
			if stated[name] {
				alternative.get("properties").set(name, newObject())
			}
		}
	}
	described := newArray(alternatives...).String()
	if len(described) > maxDescribedBytes {
		described = strings.ToValidUTF8(described[:maxDescribedBytes], "") + "…"
	}
	describe(schema, introduction+described)
}

// distinct removes the later copies of each name.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
