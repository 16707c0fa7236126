// Package wireschema rewrites JSON Schemas into forms that providers accept.
//
// A rule that a provider would refuse is moved into the description, where the
// model still reads it. So a rewritten schema may allow more than the original,
// and what the model writes must be validated against the original. The same
// input always gives the same bytes, so that prompt caches still match.
package wireschema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
)

// A Dialect is the part of JSON Schema that a kind of server enforces.
type Dialect int

// The dialects.
const (
	OpenAI Dialect = iota
	Anthropic
	Gemini
	Grammar // of servers that compile a schema to a grammar, such as llama.cpp
)

const (
	cacheEntries   = 1024
	maxCachedBytes = 64 << 10
	// maxDepth is the deepest JSON that is adapted, as the work grows with the depth.
	maxDepth = 100
	// maxRepeats is the highest count that is safe in a grammar. llama.cpp
	// refuses counts from 2,000 on.
	maxRepeats = 1000
)

// cached returns a function that remembers the results of adapt.
func cached[T any](adapt func(jsontext.Value, Dialect) T) func(jsontext.Value, Dialect) T {
	type key struct {
		schema  string
		dialect Dialect
	}
	cache, _ := lru.New[key, T](cacheEntries) // fails only for a size below one
	return func(schema jsontext.Value, dialect Dialect) T {
		if len(schema) > maxCachedBytes {
			return adapt(schema, dialect)
		}
		k := key{string(schema), dialect}
		adapted, ok := cache.Get(k)
		if !ok {
			adapted = adapt(jsontext.Value(k.schema), dialect)
			cache.Add(k, adapted)
		}
		return adapted
	}
}

// The value of a schema keyword is a schema or a list of schemas. That of a named
// schema keyword is an object whose members are schemas.
var (
	schemaKeywords = []string{
		"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else",
	}
	namedSchemaKeywords = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)

// children returns the schemas directly inside a schema.
func children(schema *node) (inner []*node) {
	for keyword, value := range schema.all() {
		switch {
		case slices.Contains(namedSchemaKeywords, keyword):
			for _, child := range value.all() {
				inner = append(inner, child)
			}
		case slices.Contains(schemaKeywords, keyword):
			inner = append(append(inner, value), value.list()...)
		}
	}
	return slices.DeleteFunc(inner, func(child *node) bool { return !child.is('{') })
}

// walk visits a schema, and then the schemas that the visit has left inside it.
func walk(schema *node, visit func(*node)) {
	visit(schema)
	for _, child := range children(schema) {
		walk(child, visit)
	}
}

func hasType(schema *node, name string) bool {
	return slices.Contains(schema.get("type").texts(), name)
}

// describe adds a line to a schema's description.
func describe(schema *node, line string) {
	schema.set("description", newString(strings.TrimSpace(schema.get("description").text()+"\n"+line)))
}

// moveToDescription replaces keywords with a line of description that states them.
func moveToDescription(schema *node, keywords ...string) {
	var rules []string
	for _, keyword := range keywords {
		value := schema.take(keyword)
		switch {
		case value.is('"'):
			rules = append(rules, keyword+": "+value.text())
		case value != nil:
			rules = append(rules, keyword+": "+value.String())
		}
	}
	if rules != nil {
		describe(schema, "("+strings.Join(rules, "; ")+")")
	}
}

var (
	// Go reads these, but Python, with which OpenAI checks patterns, does not.
	unportableSyntax = regexp.MustCompile(`\\[pPQz]|\\x\{|\(\?[^:]`)
	// llama.cpp knows no escaped classes. It also matches the JSON and not the
	// text, so a pattern that allows a quote can break out of the string.
	ungrammaticalSyntax = regexp.MustCompile(`\\[a-zA-Z]|\(\?|\[\^|[^\\]\.|[*+?}]\?`)
)

// takesPattern reports whether a dialect accepts a regular expression.
func takesPattern(dialect Dialect, pattern string) bool {
	// Go has neither lookaround nor backreferences, which providers refuse too.
	if _, err := regexp.Compile(pattern); err != nil || unportableSyntax.MatchString(pattern) {
		return false
	}
	anchored := strings.HasPrefix(pattern, "^") && strings.HasSuffix(pattern, "$")
	return dialect != Grammar || anchored && !ungrammaticalSyntax.MatchString(pattern)
}

// fixRefusedKeywords rewrites the keywords of one schema that make a provider refuse a request
// even when it does not enforce the schema.
func fixRefusedKeywords(schema *node, dialect Dialect) {
	if !takesPattern(dialect, schema.get("pattern").text()) {
		moveToDescription(schema, "pattern")
	}
	for pattern := range schema.get("patternProperties").all() {
		if !takesPattern(dialect, pattern) {
			moveToDescription(schema, "patternProperties", "additionalProperties")
		}
	}
	if schema.get("items").is('[') { // a tuple, as drafts before 2020 wrote it
		schema.set("prefixItems", schema.take("items"))
		if rest := schema.take("additionalItems"); rest != nil {
			schema.set("items", rest)
		}
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		exclusive, inclusive := bound[0], bound[1]
		if flag := schema.get(exclusive); flag.is('t') && schema.has(inclusive) { // as draft 4 wrote it
			schema.set(exclusive, schema.take(inclusive))
		} else if !flag.is('0') {
			schema.take(exclusive)
		}
	}
	if dialect != Grammar {
		return
	}
	for _, keyword := range []string{"minLength", "maxLength", "minItems", "maxItems"} {
		if count(schema.get(keyword)) > maxRepeats {
			moveToDescription(schema, keyword)
		}
	}
}

// count returns the value of a number, and zero for anything else.
func count(n *node) float64 {
	if !n.is('0') {
		return 0
	}
	value, _ := strconv.ParseFloat(n.literal, 64) // infinite if out of range
	return value
}
