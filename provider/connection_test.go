package provider_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

func TestStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := mock.Reply{Text: "one two three", Delay: 4 * time.Minute, Stall: true}
		start := time.Now()
		response, err := stream(t, mock.New(t, mock.Chat, slow).Model(), hello())
		mustContain(t, describe(response, err)+err.Error(), "one two three", "sent nothing for 5m0s")
		if took := time.Since(start); !failure(t, err).Retryable || took != (4*4+5)*time.Minute {
			t.Errorf("got %v after %v", err, took)
		}

		_, err = stream(t, answering(mock.Chat, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}), hello())
		mustContain(t, failure(t, err).Message, "sent nothing")

		patient := mock.New(t, mock.Chat, mock.Say("a slow reader")).ModelWith(provider.Options{StallTimeout: time.Second})
		if _, err := patient.Stream(t.Context(), hello(), func(llm.Delta) { time.Sleep(time.Hour) }); err != nil {
			t.Errorf("a slow reader was taken for a stall: %v", err)
		}
	})
}

func TestCancelKeepsWhatCame(t *testing.T) {
	eachTarget(t, mock.Wires, func(t *testing.T, target mock.Target) {
		server := mock.New(t, target, mock.Reply{Text: "Hi", Stall: true})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		model := target.NewModel(provider.Options{BaseURL: server.URL(), APIKey: mock.Key})
		response, err := model.Stream(ctx, hello(), func(llm.Delta) { cancel() })
		if got := describe(response, err); got != "error Hi" || !errors.Is(err, context.Canceled) {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestABodyThatStaysOpenIsNotWaitedFor(t *testing.T) {
	for last, want := range map[string]time.Duration{"[DONE]": 50 * time.Millisecond, chatFinish("stop"): 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			mustStream(t, answering(mock.Chat, func(r *http.Request) (*http.Response, error) {
				rest, silence := io.Pipe()
				context.AfterFunc(r.Context(), func() { silence.CloseWithError(context.Canceled) })
				body := io.MultiReader(strings.NewReader(events(chatDelta(`{"content":"Hi"}`), last)), rest)
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
			}), hello())
			if took := time.Since(start); took != want {
				t.Errorf("after %s: waited %v, want %v", last, took, want)
			}
		})
	}
}

type endingBody struct {
	io.ReadCloser
	ended bool
}

func (b *endingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

// net/http uses a connection again only if the body was read to its end.
func TestTheBodyIsDrained(t *testing.T) {
	eachTarget(t, mock.Wires, func(t *testing.T, target mock.Target) {
		synctest.Test(t, func(t *testing.T) {
			server, body := mock.New(t, target, mock.Say("Hi")), &endingBody{}
			mustStream(t, answering(target, func(r *http.Request) (*http.Response, error) {
				response, err := server.RoundTrip(r)
				body.ReadCloser, response.Body = response.Body, body
				return response, err
			}), hello())
			if !body.ended {
				t.Error("the body was closed before its end")
			}
		})
	})
}

func TestLargeRequestsOverHTTP2(t *testing.T) {
	handler := mock.New(t, mock.Anthropic)
	handler.Respond = func(r mock.Request) mock.Reply { return mock.Say(r.Last().Text) }
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	model := mock.Anthropic.NewModel(provider.Options{BaseURL: server.URL, APIKey: mock.Key, HTTPClient: server.Client()})
	var group sync.WaitGroup
	for _, letter := range "abcdefgh" {
		group.Go(func() {
			text := strings.Repeat(string(letter), 150_000)
			response, err := stream(t, model, &llm.Request{Messages: []llm.Message{llm.Text(llm.User, text)}})
			if describe(response, err) != "stop "+text {
				t.Errorf("%c came back changed: %v", letter, err)
			}
		})
	}
	group.Wait()
}

func TestTheRequestIsNotHeldWhileTheReplyStreams(t *testing.T) {
	const size = 8 << 20
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, events(chatDelta(`{"content":"Hi"}`), "[DONE]"))
	}))
	defer server.Close()
	request := &llm.Request{Messages: []llm.Message{llm.Text(llm.User, strings.Repeat("x", size))}}
	before, held := heap(), int64(size)
	_, err := mock.Chat.NewModel(provider.Options{BaseURL: server.URL}).Stream(t.Context(), request, func(llm.Delta) { held = heap() - before })
	if err != nil || held > size/2 {
		t.Errorf("%d bytes were held; error: %v", held, err)
	}
	runtime.KeepAlive(request)
}

func TestAnUnreachableProvider(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	base := strings.Replace(server.URL, "//", "//user:hunter2@", 1) + "/v1?token=hunter3"
	_, err := stream(t, mock.Chat.NewModel(provider.Options{BaseURL: base}), hello())
	mustContain(t, failure(t, err).Message, "cannot reach "+server.URL+"/v1/chat/completions: the connection was refused", "baseURL", "!hunter")
}
