package wireschema

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Anthropic takes member names of up to 64 letters, digits, "_", "." and "-".
const maxNameBytes = 64

var refusedInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

func isPortable(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !refusedInName.MatchString(name)
}

// A nameSet holds the names in use. A name's count is the last suffix tried for it.
type nameSet map[string]int

// add returns a portable name that is like the wanted one and was not in use.
func (s nameSet) add(wanted string) string {
	const suffixBytes = 8
	stem := wanted
	if !isPortable(stem) {
		stem = cmp.Or(strings.Trim(refusedInName.ReplaceAllString(wanted, "_"), "_"), "member")
	}
	stem = stem[:min(len(stem), maxNameBytes-suffixBytes)]
	name := stem
	for s[name] > 0 {
		s[stem]++
		name = stem + "_" + strconv.Itoa(s[stem])
	}
	s[name]++
	return name
}

// renameMembers gives portable names to the members that lack them, at any depth.
func (t *Tool) renameMembers(root *node) {
	taken := nameSet{}
	var unportable []string
	walk(root, func(schema *node) {
		for name, member := range schema.get("properties").all() {
			if isPortable(name) {
				taken[name] = 1
				continue
			}
			unportable = append(unportable, name)
			if member.is('{') {
				describe(member, "This stands for the member "+newString(name).String()+".")
			}
		}
	})
	if unportable == nil {
		return
	}
	t.root, t.sentNames, t.originalNames = root, map[string]string{}, map[string]string{}
	for _, name := range distinct(unportable) {
		sent := taken.add(name)
		t.sentNames[name], t.originalNames[sent] = sent, name
	}
	rename := func(name string) string { return cmp.Or(t.sentNames[name], name) }
	renameListed := func(list *node) {
		for i, name := range list.list() {
			list.items[i] = newString(rename(name.text()))
		}
	}
	walk(root, func(schema *node) {
		renameListed(schema.get("required"))
		schema.get("properties").renameMembers(rename)
		for _, keyword := range []string{"dependentRequired", "dependentSchemas", "dependencies"} {
			schema.get(keyword).renameMembers(rename)
			for _, dependents := range schema.get(keyword).all() {
				renameListed(dependents)
			}
		}
	})
}

// Renames reports whether the model knows any member by another name.
func (t *Tool) Renames() bool { return t.root != nil }

// OriginalArguments returns the arguments of a model's call with the names of
// the original schema. Arguments that are not JSON stay as they are.
func (t *Tool) OriginalArguments(arguments string) string {
	return t.translate(arguments, t.originalNames)
}

// SentArguments is the reverse of [Tool.OriginalArguments].
func (t *Tool) SentArguments(arguments string) string { return t.translate(arguments, t.sentNames) }

func (t *Tool) translate(arguments string, names map[string]string) string {
	value := parse(jsontext.Value(arguments))
	if value == nil || !t.translateValue(value, []*node{t.root}, names) {
		return arguments
	}
	return value.String()
}

// translateValue renames the members of a value where its schemas declare them,
// so that data which happens to have such a name is left alone. It reports
// whether it renamed any.
func (t *Tool) translateValue(value *node, schemas []*node, names map[string]string) (changed bool) {
	schemas = t.applicable(schemas)
	if value.is('"') {
		return t.translateEncoded(value, schemas, names)
	}
	for i, item := range value.items {
		var inner []*node
		for _, schema := range schemas {
			if tuple := schema.get("prefixItems").list(); i < len(tuple) {
				inner = append(inner, tuple[i])
			} else {
				inner = append(inner, schema.get("items"))
			}
		}
		changed = t.translateValue(item, inner, names) || changed
	}
	value.renameMembers(func(name string) string {
		var declared, others []*node
		for _, schema := range schemas {
			if member := schema.get("properties").get(cmp.Or(t.sentNames[name], name)); member != nil {
				declared = append(declared, member)
			}
			others = append(others, schema.get("additionalProperties"))
			for _, member := range schema.get("patternProperties").all() {
				others = append(others, member)
			}
		}
		if declared == nil {
			changed = t.translateValue(value.get(name), others, names) || changed
			return name
		}
		changed = t.translateValue(value.get(name), declared, names) || changed
		if other, ok := names[name]; ok {
			changed = true
			return other
		}
		return name
	})
	return changed
}

// translateEncoded translates an object or a list that the model wrote as a
// string, where the schema allows no string. The run decodes such values later.
func (t *Tool) translateEncoded(value *node, schemas []*node, names map[string]string) (changed bool) {
	if len(schemas) == 0 || slices.ContainsFunc(schemas, func(schema *node) bool { return hasType(schema, "string") }) {
		return false
	}
	decoded := parse(jsontext.Value(value.text()))
	if decoded == nil || !t.translateValue(decoded, schemas, names) {
		return false
	}
	*value = *newString(decoded.String())
	return true
}

// applicable returns schemas together with all that they are combined from.
func (t *Tool) applicable(schemas []*node) (all []*node) {
	seen := map[*node]bool{}
	pending := slices.Clone(schemas)
	for i := 0; i < len(pending); i++ {
		schema := pending[i]
		if !schema.is('{') || seen[schema] {
			continue
		}
		seen[schema] = true
		all = append(all, schema)
		pending = append(pending, resolve(t.root, schema.get("$ref").text()), schema.get("if"), schema.get("then"), schema.get("else"))
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			pending = append(pending, schema.get(keyword).list()...)
		}
		for _, keyword := range []string{"dependentSchemas", "dependencies"} {
			for _, dependent := range schema.get(keyword).all() {
				pending = append(pending, dependent)
			}
		}
	}
	return all
}
