package server

import (
	"cmp"
	"net/http"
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
)

// A doc describes a route for the OpenAPI document. The schemas come from the
// types that the handler itself reads and writes.
type doc struct {
	id, summary string
	params      string // names from parameters, besides those in the path

	body     any    // a value of the request's type
	answer   any    // likewise of a 200 in JSON
	accepted any    // and of a 202
	media    string // the type of any other 200. With neither, it is 204
}

type object = map[string]any

var parameters = map[string]struct{ in, kind, description string }{
	"store":           {"query", "string", "The name of the store, if it is not the default one."},
	"status":          {"query", "string", `With "running", only the threads that have a run going on.`},
	"run":             {"query", "string", "The id of one run. Default: all of the thread's."},
	"limit":           {"query", "integer", "The size of a page, from 1 to 1000. Default 50."},
	"cursor":          {"query", "string", "The nextCursor of the page before."},
	"Idempotency-Key": {"header", "string", "Makes a repeat of this request, within a day, return the same run."},
}

func (s *server) openAPI() handler {
	document := sync.OnceValues(func() ([]byte, error) {
		return json.Marshal(describeAPI(s.routes()), json.Deterministic(true))
	})
	return func(w http.ResponseWriter, _ *request) error {
		data, err := document()
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, jsontext.Value(data))
	}
}

func describeAPI(routes []route) object {
	paths, named := map[string]object{}, schemas{}
	for _, route := range routes {
		if route.doc.id == "" {
			continue
		}
		if paths[route.path] == nil {
			paths[route.path] = object{}
		}
		paths[route.path][strings.ToLower(route.method)] = named.operation(route)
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

// schemas holds those of the named structs that a document has met.
type schemas map[string]object

func (s schemas) operation(route route) object {
	d := route.doc
	var params []object
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(route.path, -1) {
		params = append(params, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for name := range strings.FieldsSeq(d.params) {
		p := parameters[name]
		params = append(params, object{"name": name, "in": p.in, "description": p.description, "schema": object{"type": p.kind}})
	}

	responses := object{"default": object{"description": "A problem", "content": s.content("application/problem+json", problem{})}}
	answers := s.content("application/json", d.answer)
	if d.media != "" {
		answers[d.media] = object{}
	}
	if len(answers) > 0 {
		responses["200"] = object{"description": "OK", "content": answers}
	} else {
		responses["204"] = object{"description": "Done"}
	}
	if d.accepted != nil {
		responses["202"] = object{"description": "Going on in the background", "content": s.content("application/json", d.accepted)}
	}

	operation := object{"operationId": d.id, "summary": d.summary, "parameters": params, "responses": responses}
	if d.body != nil {
		operation["requestBody"] = object{"required": true, "content": s.content("application/json", d.body)}
	}
	switch route.access {
	case anyone:
		operation["security"] = []object{}
	case admins:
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
	if pkg := path.Base(t.PkgPath()); pkg != "server" && pkg != "freshet" {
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
	if t == reflect.TypeFor[freshet.Result]() { // it writes these two itself
		textOrFields := object{"type": []string{"string", "object"}}
		properties["input"], properties["output"], required = textOrFields, textOrFields, append(required, "input", "output")
	}
	return object{"type": "object", "properties": properties, "required": required}
}
