package front

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"
)

// A Route is one row of the API. The mux, the checks on callers and the OpenAPI document
// are all made from these.
type Route struct {
	Pattern string // "METHOD PATH"
	Access  Access
	Handle  Handler

	// The rest is for the OpenAPI document, which leaves out a route without an ID.
	ID, Summary string
	Params      string // the names of query and header parameters, separated by spaces
	Body        any    // a value of the request's type
	Answer      any    // a value of the type of a 200 in JSON
	Accepted    any    // a value of the type of a 202
	Media       string // the media type of any other 200; without this or Answer, success is 204
}

var methods = []string{http.MethodGet, http.MethodPost, http.MethodDelete}

// Mux returns a handler for all the routes.
func (f *Front) Mux(routes []Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.Pattern, f.serve(route.Access, route.Handle))
	}
	mux.Handle("/", f.serve(Anyone, unknownRoute(mux)))
	return f.withCORS(hideSlashes(mux))
}

// Endpoint returns a handler that takes a POST from any user, on any path.
func (f *Front) Endpoint(handle Handler) http.Handler {
	return f.withCORS(f.serve(Users, func(r *Request) error {
		if r.Method != http.MethodPost {
			return r.wrongMethod(http.MethodPost)
		}
		return handle(r)
	}))
}

func unknownRoute(mux *http.ServeMux) Handler {
	return func(r *Request) error {
		var allowed []string
		for _, method := range methods {
			probe := *r.Request
			probe.Method = method
			if _, pattern := mux.Handler(&probe); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed != nil {
			return r.wrongMethod(allowed...)
		}
		return Problemf(http.StatusNotFound, "there is no route %s", r.URL.Path)
	}
}

func (r *Request) wrongMethod(allowed ...string) error {
	r.Writer.Header().Set("Allow", strings.Join(allowed, ", "))
	return Problemf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
}

func (f *Front) withCORS(next http.Handler) http.Handler {
	if len(f.Origins) == 0 {
		return next
	}
	opts := cors.Options{
		AllowedOrigins: f.Origins,
		AllowedMethods: methods,
		AllowedHeaders: []string{"*"}, // tools may forward any
		ExposedHeaders: []string{"Location", "Retry-After"},
		MaxAge:         600,
	}
	if f.isOpen() {
		opts.AllowOriginFunc = f.listsOrigin
	}
	return cors.New(opts).Handler(next)
}

// An id may be any text, even "/", but a mux takes the segment %2F for the end of the
// path. So that segment passes the mux as the byte 0xFF. No real id is that byte, because
// ids arrive in JSON, as UTF-8.
const escapedSlash, slash = "%FF", "\xff"

func hideSlashes(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawPath != "" {
			segments := strings.Split(r.URL.RawPath, "/")
			for i, segment := range segments {
				if strings.EqualFold(segment, "%2F") {
					segments[i] = escapedSlash
				}
			}
			r = r.Clone(r.Context())
			r.URL.RawPath = strings.Join(segments, "/")
			r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // it was parsed before
		}
		mux.ServeHTTP(w, r)
	})
}

func restoreSlashes(r *http.Request) {
	for _, name := range []string{"id", "runId"} {
		if r.PathValue(name) == slash {
			r.SetPathValue(name, "/")
		}
	}
}
