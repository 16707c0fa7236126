package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// startModel serves the model, and returns its origin and a client that trusts only its certificate.
func startModel(t *testing.T, http2 bool) (string, *http.Client) {
	server, certificate, err := newModelServer()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go server.ServeTLS(listener, "", "")
	t.Cleanup(func() { server.Close() })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: http2}
	return "https://" + listener.Addr().String(), &http.Client{Transport: transport}
}

func startCompletion(t *testing.T, client *http.Client, origin string, s script) io.Reader {
	body := `{"messages":[{"role":"user","content":"` + s.String() + `"}]}`
	resp, err := client.Post(origin+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp.Body
}

func TestChunksAreObfuscated(t *testing.T) {
	origin, client := startModel(t, true)
	for _, s := range []script{{tokens: 250}, {tokens: 250, batch: 100}} {
		stream, _ := io.ReadAll(startCompletion(t, client, origin, s))
		events, done := strings.CutSuffix(string(stream), "\n\ndata: [DONE]\n\n")
		var text strings.Builder
		paddings := map[string]bool{}
		for event := range strings.SplitSeq(events, "\n\n") {
			var chunk struct {
				Choices     []struct{ Delta struct{ Content string } }
				Obfuscation *string
			}
			err := json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &chunk)
			if err != nil || chunk.Obfuscation == nil || len(*chunk.Obfuscation) > 15 {
				t.Fatalf("chunk %s: %v", event, err)
			}
			paddings[*chunk.Obfuscation] = true
			for _, choice := range chunk.Choices {
				text.WriteString(choice.Delta.Content)
			}
		}
		if !done || text.String() != s.text() || len(paddings) < 125 {
			t.Errorf("%s: done is %t, with %d different paddings and the text %q", s, done, len(paddings), text.String())
		}
	}
}

func TestTrafficNamesTheProtocol(t *testing.T) {
	for want, http2 := range map[string]bool{"HTTP/2.0": true, "HTTP/1.1": false} {
		origin, client := startModel(t, http2)
		io.Copy(io.Discard, startCompletion(t, client, origin, script{tokens: 1}))
		counts, err := readTraffic(client, origin)
		if got, _ := counts.protocolsSince(traffic{}); got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
		if _, err := counts.protocolsSince(counts); err == nil {
			t.Error("no error for a server that made no request")
		}
	}
}

func TestConnectionCarries100Streams(t *testing.T) {
	origin, client := startModel(t, true)
	// Reading the counts takes a stream too, so it needs a second connection once 100 are held.
	for held := 1; held <= 100; held++ {
		startCompletion(t, client, origin, script{tokens: 2, barrier: 1000})
		counts, err := readTraffic(client, origin)
		if want := 1 + held/100; err != nil || counts.Connections != want {
			t.Fatalf("%d streams: %d connections and %v, want %d", held, counts.Connections, err, want)
		}
	}
}
