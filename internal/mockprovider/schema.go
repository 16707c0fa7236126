package mockprovider

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/provider/catalog"
)

var (
	memberName   = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	lookaround   = regexp.MustCompile(`\(\?<?[=!]`)
	unicodeClass = regexp.MustCompile(`\\[pP]\{`)
	escapedClass = regexp.MustCompile(`\\[dDwWsSpP]`)
)

// raw returns the body's value at a path, as it was written.
func (c *check) raw(path ...string) jsontext.Value {
	value := jsontext.Value(c.Body)
	for _, name := range path {
		var members map[string]jsontext.Value
		_ = json.Unmarshal(value, &members) // a wrong path gives nil
		value = members[name]
	}
	return value
}

// eachSchema visits a schema and every schema inside it.
func eachSchema(schema object, visit func(object)) {
	if schema == nil {
		return
	}
	visit(schema)
	for keyword := range strings.FieldsSeq("properties patternProperties $defs definitions") {
		for name := range schema.object(keyword) {
			eachSchema(schema.object(keyword).object(name), visit)
		}
	}
	for keyword := range strings.FieldsSeq("items prefixItems additionalProperties propertyNames allOf anyOf oneOf not if then else") {
		for _, inner := range append(schema.list(keyword), schema.object(keyword)) {
			eachSchema(inner, visit)
		}
	}
}

func (o object) hasAny(names string) bool { return slices.ContainsFunc(strings.Fields(names), o.has) }

func (o object) isType(name string) bool { return slices.Contains(o.texts("type"), name) }

func (c *check) isClaude() bool {
	return c.wire == catalog.Anthropic || strings.Contains(c.Model, "claude")
}

func (c *check) isOpenAI() bool { return c.vendor == "openai" || c.vendor == "azure" }

// toolSchema checks the schema of the next tool, as the vendor behind the mock does.
func (c *check) toolSchema(name string, schema object) {
	if c.ToolSchemas == nil {
		c.ToolSchemas = map[string]jsontext.Value{}
	}
	c.ToolSchemas[name] = jsontext.Value(encode(schema))
	switch index := len(c.declared); {
	case c.isClaude():
		c.require(!schema.hasAny("oneOf allOf anyOf"),
			"tools.%d.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", index)
		for member := range schema.object("properties") {
			c.require(memberName.MatchString(member),
				"tools.%d.custom.input_schema.properties: Property keys should match pattern '%s'", index, memberName)
		}
		eachSchema(schema, func(inner object) {
			_, isTuple := inner["items"].([]any)
			c.require(!isTuple && !unicodeClass.MatchString(inner.text("pattern")),
				"tools.%d.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12", index)
		})
	case c.isOpenAI():
		c.openAISchema("function '"+name+"'", schema)
	case c.vendor == "llamacpp":
		c.grammar(schema)
	}
}

// openAISchema checks what OpenAI demands of every schema, strict or not.
func (c *check) openAISchema(subject string, schema object) {
	c.require(schema.text("type") == "object" && !schema.hasAny("oneOf anyOf allOf enum not"),
		"Invalid schema for %s: schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.", subject)
	eachSchema(schema, func(inner object) {
		pattern := inner.text("pattern")
		c.require(!unicodeClass.MatchString(pattern), "Invalid schema for %s: '%s' is not a 'regex'.", subject, pattern)
		c.require(!lookaround.MatchString(pattern), "Invalid JSON schema: regex lookaround is not supported.")
		c.require(!inner.isType("array") || inner.has("items"), "Invalid schema for %s: array schema missing items.", subject)
	})
}

// grammar checks that llama.cpp can compile a schema.
func (c *check) grammar(schema object) {
	eachSchema(schema, func(inner object) {
		pattern := inner.text("pattern")
		c.require(pattern == "" || strings.HasPrefix(pattern, "^") && strings.HasSuffix(pattern, "$"),
			"JSON schema conversion failed: Pattern must start with '^' and end with '$'")
		c.require(!escapedClass.MatchString(pattern) && !lookaround.MatchString(pattern) && inner.number("maxLength") < 2000,
			"Failed to initialize samplers: failed to parse grammar")
	})
}

// openAIFormat reads the output schema of OpenAI's wires, which lies at a path in the body.
func (c *check) openAIFormat(format object, path ...string) {
	schema := format.object("schema")
	c.OutputSchema, c.Strict = c.raw(path...), format["strict"] == true
	c.require(word.MatchString(format.text("name")) && schema != nil, "response_format needs a name and a schema")
	c.require(c.vendor != "deepseek", "This response_format type is unavailable now")
	c.require(c.vendor != "groq" || len(c.declared) == 0, "json mode cannot be combined with tool/function calling")
	switch {
	case c.isClaude():
		c.anthropicOutput(schema)
	case c.vendor == "llamacpp":
		c.grammar(schema)
	case c.isOpenAI() || c.vendor == "groq":
		c.openAISchema("response_format", schema)
		if c.Strict {
			eachSchema(schema, c.openAIStrict)
		}
	}
}

func (c *check) openAIStrict(schema object) {
	const invalid = "Invalid schema for response_format: "
	c.require(schema.hasAny("type anyOf $ref"), invalid+"schema must have a 'type' key.")
	c.require(!schema.has("$ref") || len(schema) == 1, invalid+"$ref cannot have keywords.")
	for keyword := range strings.FieldsSeq("allOf oneOf not if propertyNames patternProperties uniqueItems minProperties maxProperties contains") {
		c.require(!schema.has(keyword), invalid+"'%s' is not permitted.", keyword)
	}
	c.require(schema.text("format") != "uri", invalid+"'uri' is not a valid format.")
	if schema.isType("object") {
		c.require(schema["additionalProperties"] == false, invalid+"'additionalProperties' is required to be supplied and to be false.")
		c.require(slices.Equal(slices.Sorted(maps.Keys(schema.object("properties"))), slices.Sorted(slices.Values(schema.texts("required")))),
			invalid+"'required' is required to be supplied and to be an array including every key in properties.")
	}
}

// anthropicOutput checks an output schema for Claude.
func (c *check) anthropicOutput(root object) {
	const invalid = "output_config.format.schema: "
	optional, unions := 0, 0
	eachSchema(root, func(schema object) {
		c.require(schema.hasAny("type anyOf allOf $ref enum const"), invalid+"Empty schema ({}) that accepts any JSON value is not supported.")
		for keyword := range strings.FieldsSeq("oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems") {
			c.require(!schema.has(keyword), invalid+"property '%s' is not supported", keyword)
		}
		c.require(schema.number("minItems") <= 1, invalid+"For 'array' type, 'minItems' values other than 0 or 1 are not supported")
		c.require(!schema.isType("object") || schema["additionalProperties"] == false,
			invalid+"For 'object' type, 'additionalProperties' must be explicitly set to false")
		c.require(!refersToItself(root, schema, nil), invalid+"Circular reference detected in schema definitions.")
		optional += len(schema.object("properties")) - len(schema.texts("required"))
		if schema.has("anyOf") || len(schema.texts("type")) > 1 {
			unions++
		}
	})
	c.require(optional <= 24, "Schemas contains too many optional parameters (%d) (limit: 24).", optional)
	c.require(unions <= 16, "Schemas contains too many parameters with union types (%d) (limit: 16 parameters with unions).", unions)
}

// refersToItself reports whether a schema's reference leads back to one that was followed.
func refersToItself(root, schema object, followed []string) (circular bool) {
	ref := schema.text("$ref")
	if ref == "#" || slices.Contains(followed, ref) {
		return true
	}
	eachSchema(root.object("$defs").object(strings.TrimPrefix(ref, "#/$defs/")), func(inner object) {
		circular = circular || refersToItself(root, inner, append(followed, ref))
	})
	return circular
}
