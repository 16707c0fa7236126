package qiniu_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted/hostedtest"
)

const key = "sk-Qiniu-0123456789"

// An exchange is a request that the stand-in expects, and its reply.
type exchange struct {
	request string // method, path and, of a POST, the body with its members sorted
	status  int    // 200 if zero
	reply   string // "hang" for none
}

// standIn plays Qiniu at its default address, in memory. It takes exactly the
// requests of the script, in order, and only with the right key.
func standIn(t *testing.T, script ...exchange) *provider.Options {
	t.Cleanup(func() {
		if len(script) > 0 {
			t.Errorf("never requested: %s", script[0].request)
		}
	})
	return &provider.Options{APIKey: key, HTTPClient: hostedtest.Client(func(w http.ResponseWriter, r *http.Request) {
		if auth := r.Header.Get("Authorization"); auth != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":{"message":"%s is not valid","code":"invalid_key"}}`, auth)
			return
		}
		got := r.Method + " " + strings.TrimPrefix(r.URL.String(), "https://api.qnaigc.com/v1")
		if r.Header.Get("Content-Type") == "application/json" {
			data, _ := io.ReadAll(r.Body)
			body := jsontext.Value(data)
			_ = body.Canonicalize()
			got += " " + string(body)
		}
		if len(script) == 0 || got != script[0].request {
			t.Errorf("unexpected request %s; the script has %v", got, script[:min(1, len(script))])
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		next := script[0]
		script = script[1:]
		if next.reply == "hang" {
			<-r.Context().Done()
		}
		if next.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "40")
		}
		w.Header().Set("Location", "https://elsewhere.example/")
		w.WriteHeader(max(next.status, http.StatusOK))
		fmt.Fprint(w, next.reply)
	})}
}

func must(t tool.Tool, err error) tool.Tool {
	if err != nil {
		panic(err)
	}
	return t
}

// expect compares a result whole, and an error by a part of it.
func expect(t *testing.T, got, want string) {
	t.Helper()
	part, isError := strings.CutPrefix(want, "error: ")
	if got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got  %.400s\nwant %.400s", got, want)
	}
}
