package server

import (
	"net/http"
	"net/url"
	"strings"
)

// An id may be any text, but a mux takes the segment %2F for the end of the path.
// So it passes the mux as this, which no id is: ids come in JSON, as UTF-8.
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
