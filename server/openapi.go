package server

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/server/internal/front"
)

type object = map[string]any

var parameters = map[string]struct{ in, kind, description string }{
	"store":           {"query", "string", "The name of the store, if it is not the default one."},
	"status":          {"query", "string", `With "running", only the threads that have a run going on.`},
	"run":             {"query", "string", "The id of one run. Default: all of the thread's."},
	"limit":           {"query", "integer", "The size of a page, from 1 to 1000. Default 50."},
	"cursor":          {"query", "string", "The nextCursor of the page before."},
	"Idempotency-Key": {"header", "string", "Makes a repeat of this request, within a day, return the same run."},
}

// openAPI serves the OpenAPI document of the routes. Its schemas come from the types that
// the handlers read and write.
func openAPI(routes func() []front.Route) front.Handler {
	document := sync.OnceValues(func() ([]byte, error) {
		return json.Marshal(describeAPI(routes()), json.Deterministic(true))
	})
	return func(r *front.Request) error {
		data, err := document()
		return r.Answer(jsontext.Value(data), err)
	}
}

func describeAPI(routes []front.Route) object {
	paths, named := map[string]object{}, schemas{}
	for _, route := range routes {
		if route.ID == "" {
			continue
		}
		method, path, _ := strings.Cut(route.Pattern, " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = named.operation(route)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Freshet", "version": "1", "description": "Streams are Server-Sent Events of AG-UI " + agui.Version + "."},
		"security": []object{{"bearer": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         named,
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer", "description": "An API key or a JWT."}},
		},
	}
}

// schemas holds the schema of each named struct in the document.
type schemas map[string]object

func (s schemas) operation(route front.Route) object {
	var params []object
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(route.Pattern, -1) {
		params = append(params, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for name := range strings.FieldsSeq(route.Params) {
		p := parameters[name]
		params = append(params, object{"name": name, "in": p.in, "description": p.description, "schema": object{"type": p.kind}})
	}

	responses := object{"default": object{"description": "A problem", "content": s.content("application/problem+json", front.Problem{})}}
	answers := s.content("application/json", route.Answer)
	if route.Media != "" {
		answers[route.Media] = object{}
	}
	if len(answers) > 0 {
		responses["200"] = object{"description": "OK", "content": answers}
	} else {
		responses["204"] = object{"description": "Done"}
	}
	if route.Accepted != nil {
		responses["202"] = object{"description": "Going on in the background", "content": s.content("application/json", route.Accepted)}
	}

	operation := object{"operationId": route.ID, "summary": route.Summary, "parameters": params, "responses": responses}
	if route.Body != nil {
		operation["requestBody"] = object{"required": true, "content": s.content("application/json", route.Body)}
	}
	switch route.Access {
	case front.Anyone:
		operation["security"] = []object{}
	case front.Admins:
		operation["security"] = []object{{"bearer": []string{"admin"}}}
	}
	return operation
}

func (s schemas) content(media string, value any) object {
	if value == nil {
		return object{}
	}
	return object{media: object{"schema": s.of(reflect.TypeOf(value))}}
}

func (s schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[jsontext.Value]():
		return object{}
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[agui.Content]():
		return object{"type": []string{"string", "array", "object"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float64:
		return object{"type": "number"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer"}
	case reflect.Struct:
		return s.named(t)
	}
	return object{}
}

// named refers to a struct's schema by name, so that generated clients get types.
func (s schemas) named(t reflect.Type) object {
	if t.Name() == "" {
		return s.members(t)
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if pkg := path.Base(t.PkgPath()); pkg != "freshet" && !strings.Contains(t.PkgPath(), "/freshet/server") {
		name = pkg + "." + name
	}
	if s[name] == nil {
		s[name] = object{} // in case it holds itself
		s[name] = s.members(t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) members(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		name = cmp.Or(name, field.Name)
		properties[name] = s.of(field.Type)
		if !strings.Contains(options, "omit") && (len(field.Index) == 1 || t != reflect.TypeFor[freshet.Step]()) { // only a tool's step has those of ToolStep
			required = append(required, name)
		}
	}
	if t == reflect.TypeFor[freshet.Result]() { // its MarshalJSON adds these two members
		textOrFields := object{"type": []string{"string", "object"}}
		properties["input"], properties["output"], required = textOrFields, textOrFields, append(required, "input", "output")
	}
	return object{"type": "object", "properties": properties, "required": required}
}
