package config_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/freshet-run/freshet/llm"
)

func TestAzureSpeaksResponsesByDefault(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.RequestURI + " " + r.Header.Get("Api-Key")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	t.Setenv("AZURE_OPENAI_ENDPOINT", server.URL)
	t.Setenv("AZURE_OPENAI_API_KEY", "k")
	for providers, want := range map[string]string{
		"": "/openai/v1/responses k",
		"providers: {azure: {wire: openai-chat}}\n": "/openai/v1/chat/completions k",
	} {
		c := parse(t, providers+"agents: {a: {model: azure/gpt-6.1-sol}}", env("AZURE_OPENAI_ENDPOINT="+server.URL, "AZURE_OPENAI_API_KEY=k"))
		_, err := open(t, c).Agents[0].Model.Stream(t.Context(), &llm.Request{Messages: []llm.Message{llm.Text(llm.User, "Hi")}}, func(llm.Delta) {})
		if len(requests) == 0 {
			t.Errorf("%q sent nothing: %v", providers, err)
		} else if got := <-requests; got != want {
			t.Errorf("%q: got %s, want %s", providers, got, want)
		}
	}
}
