package wireschema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Anthropic's limits on the members of one schema.
const (
	maxOptional = 24
	maxUnions   = 16
)

// An Output is the schema of an answer, as a provider takes it.
type Output struct {
	// Schema is nil if the dialect cannot express the schema, and Obstacle then
	// says what it has that is in the way. It is shared and must not be changed.
	Schema   jsontext.Value
	Obstacle string
	// Strict says that the provider's strict mode takes the schema.
	Strict bool
}

// ForOutput adapts the schema of an answer. Objects that list their members are
// closed to others, and optional members may come to allow null.
func ForOutput(schema jsontext.Value, dialect Dialect) Output { return cachedOutput(schema, dialect) }

var cachedOutput = cached(adaptOutput)

const (
	structure = "type title description properties required additionalProperties items prefixItems enum anyOf $ref $defs "
	formats   = "date-time date time uuid "
)

// enforced lists the keywords and the string formats that each dialect takes.
var enforced = map[Dialect]struct{ keywords, formats []string }{
	OpenAI: {
		strings.Fields(structure + "pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"),
		strings.Fields(formats + "duration email hostname ipv4 ipv6"),
	},
	Anthropic: {
		strings.Fields(structure + "format"),
		strings.Fields(formats + "duration email hostname ipv4 ipv6 uri"),
	},
	Gemini: {
		strings.Fields(structure + "format minimum maximum minItems maxItems"),
		strings.Fields("date-time date time"),
	},
	Grammar: {
		strings.Fields(structure + "pattern format minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems minLength maxLength"),
		strings.Fields(formats),
	},
}

func adaptOutput(schema jsontext.Value, dialect Dialect) Output {
	root := parse(schema)
	if !root.is('{') {
		return Output{Obstacle: "no object at its root"}
	}
	if root.depth() > maxDepth {
		return Output{Obstacle: "too many levels"}
	}
	gatherDefinitions(root)
	f := newFlattener(root)
	f.flattenRoot()
	if isRecursive(root) {
		f.inlined = maxInlinedBytes // inlining would never end
	}
	walk(root, func(schema *node) {
		if parts := schema.get("allOf").list(); len(parts) == 1 && !schema.has("$ref") {
			schema.take("allOf")
			addRules(schema, parts[0])
		}
		if schema.has("allOf") || schema.has("$ref", "anyOf", "oneOf") && schema.has("properties") {
			f.flatten(schema)
		}
		fixRefusedKeywords(schema, dialect)
		restrictKeywords(schema, dialect)
	})
	gatherDefinitions(root) // drops those that were inlined

	var obstacle string
	walk(root, func(schema *node) {
		if found := closeSchema(schema, dialect); obstacle == "" {
			obstacle = found
		}
	})
	optional := optionalMembers(root)
	if dialect == Anthropic {
		if obstacle == "" {
			obstacle = fitAnthropicLimits(root, optional)
		}
		if obstacle != "" {
			return Output{Obstacle: obstacle}
		}
		return Output{Schema: root.appendJSON(nil), Strict: true}
	}
	// Strict mode sends null for absent members. If alternatives were joined, such a
	// null would make the answer match none of the original alternatives.
	strict := obstacle == "" && (len(optional) == 0 || dialect == OpenAI && !f.widened)
	if strict {
		requireOrNull(optional)
	}
	return Output{Schema: root.appendJSON(nil), Strict: strict}
}

// restrictKeywords leaves a schema only the keywords that a dialect enforces.
func restrictKeywords(schema *node, dialect Dialect) {
	if value := schema.take("const"); value != nil {
		schema.set("enum", newArray(value))
	}
	if schema.has("oneOf") && !schema.has("anyOf") {
		schema.set("anyOf", schema.take("oneOf"))
	}
	if slices.ContainsFunc(schema.get("anyOf").list(), isUntyped) && schema.has("type") {
		moveToDescription(schema, "anyOf") // the alternatives only add rules to the type
	}
	if schema.has("patternProperties") {
		schema.set("additionalProperties", newLiteral("true"))
	}
	var moved []string
	for keyword, value := range schema.all() {
		switch {
		case keyword == "format" && !slices.Contains(enforced[dialect].formats, value.text()):
			moved = append(moved, keyword)
		case slices.Contains(enforced[dialect].keywords, keyword):
		case strings.HasPrefix(keyword, "$"): // such as $schema, which tells the model nothing
			schema.take(keyword)
		default:
			moved = append(moved, keyword)
		}
	}
	moveToDescription(schema, moved...)
	if schema.has("$ref") && schema.size() > 1 { // a reference must stand alone
		schema.take("type")
		schema.set("anyOf", newArray(newObject().set("$ref", schema.take("$ref"))))
	}
	if types := impliedTypes(schema); len(types) == 1 {
		schema.set("type", newString(types[0]))
	} else if len(types) > 1 {
		schema.set("type", newStrings(types))
	}
}

func isUntyped(schema *node) bool {
	return !schema.has("type", "enum", "const", "properties", "items", "$ref", "anyOf", "oneOf", "allOf")
}

var typeNames = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null", '{': "object", '[': "array"}

// impliedTypes infers the types of a schema without a "type" from its other keywords.
func impliedTypes(schema *node) (types []string) {
	switch {
	case schema.has("type"):
		return nil
	case schema.has("properties"):
		return []string{"object"}
	case schema.has("items", "prefixItems"):
		return []string{"array"}
	}
	for _, value := range schema.get("enum").list() {
		types = append(types, typeNames[value.kind])
	}
	return distinct(types)
}

// closeSchema forbids other members in an object that lists its own. If strict
// modes cannot express the schema, it returns what stands in the way.
func closeSchema(schema *node, dialect Dialect) (obstacle string) {
	properties := schema.get("properties")
	for _, member := range properties.all() {
		if member.is('t') {
			*member = *newObject()
		}
	}
	switch {
	case isUntyped(schema):
		if dialect == Grammar { // llama.cpp would take it for an object
			schema.set("type", newStrings([]string{"string", "number", "boolean", "null", "array", "object"}))
		}
		return "a value of any type"
	case hasType(schema, "array") && (schema.has("prefixItems") || !schema.get("items").is('{')):
		if !schema.has("items") && dialect == OpenAI {
			schema.set("items", newObject())
		}
		return "a list whose items have no single schema"
	case !hasType(schema, "object") || schema.has("anyOf"):
		return ""
	}
	if !schema.has("additionalProperties") {
		unlisted := slices.ContainsFunc(schema.get("required").texts(), func(name string) bool { return !properties.has(name) })
		staysOpen := properties.size() == 0 || unlisted
		schema.set("additionalProperties", newLiteral(strconv.FormatBool(staysOpen)))
	}
	if !schema.get("additionalProperties").is('f') {
		return "an object with members of any name"
	}
	schema.object("properties")
	return ""
}

// A member is one property of an object's schema.
type member struct {
	object *node
	name   string
}

func optionalMembers(root *node) (optional []member) {
	walk(root, func(schema *node) {
		required := map[string]bool{}
		for _, name := range schema.get("required").texts() {
			required[name] = true
		}
		for name := range schema.get("properties").all() {
			if !required[name] {
				optional = append(optional, member{schema, name})
			}
		}
	})
	return optional
}

// requireOrNull makes members required, and lets null stand for their absence.
func requireOrNull(optional []member) {
	for _, m := range optional {
		if !m.object.get("required").is('[') {
			m.object.set("required", newArray())
		}
		required := m.object.get("required")
		required.items = append(required.items, newString(m.name))

		schema, null := m.object.get("properties").get(m.name), newObject().set("type", newString("null"))
		switch alternatives := schema.get("anyOf"); {
		case allowsNull(schema):
		case !schema.is('{'):
			*schema = *null
		case alternatives.is('[') && !schema.has("type"):
			alternatives.items = append(alternatives.items, null)
		default:
			description := schema.take("description")
			nullable := newObject().set("anyOf", newArray(schema, null))
			if description != nil {
				nullable.set("description", description)
			}
			m.object.get("properties").set(m.name, nullable)
		}
	}
}

func allowsNull(schema *node) bool {
	if schema.has("enum") {
		return slices.ContainsFunc(schema.get("enum").list(), func(value *node) bool { return value.is('n') })
	}
	return hasType(schema, "null") || slices.ContainsFunc(schema.get("anyOf").list(), allowsNull)
}

// fitAnthropicLimits makes the optional members over the limit nullable instead.
// It returns what stands in the way if that is not enough.
func fitAnthropicLimits(root *node, optional []member) (obstacle string) {
	if isRecursive(root) {
		return "recursion"
	}
	requireOrNull(optional[min(len(optional), maxOptional):])
	unions := 0
	walk(root, func(schema *node) {
		if schema.has("anyOf") || schema.get("type").is('[') {
			unions++
		}
	})
	if unions > maxUnions {
		return "too many members that are optional or have several types"
	}
	return ""
}
