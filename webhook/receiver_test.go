package webhook_test

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

const (
	secret      = "whsec_dGhlIHRlc3RzJyBvd24gc2lnbmluZyBrZXku"
	otherSecret = "whsec_c29tZWJvZHkgZWxzZSdzIHNpZ25pbmcga2V5"
	planted     = "planted-credential"
)

func TestBadSettingsAreNamed(t *testing.T) {
	const url = "https://ops.example/events"
	for _, c := range []struct {
		setting, url string
		opts         webhook.Options
	}{
		{"url", "", webhook.Options{}},
		{"url", "ops.example/" + planted, webhook.Options{}},
		{"url", "ftp://ops.example/" + planted, webhook.Options{}},
		{"url", "https://user:" + planted + "@ops example/", webhook.Options{}},
		{"url", "https:///" + planted, webhook.Options{}},
		{"url", "https://ops.example:99999/", webhook.Options{}},
		{"auth.bearer", url, webhook.Options{Bearer: " "}},
		{"auth.bearer", url, webhook.Options{Bearer: planted + "\nX: y"}},
		{"auth.basic", url, webhook.Options{Bearer: planted, Basic: &webhook.Basic{Username: "a", Password: planted}}},
		{"auth.basic.username", url, webhook.Options{Basic: &webhook.Basic{Password: planted}}},
		{"auth.basic.username", url, webhook.Options{Basic: &webhook.Basic{Username: "a:b", Password: planted}}},
		{"auth.basic.password", url, webhook.Options{Basic: &webhook.Basic{Username: "a"}}},
		{"auth.headers", url, webhook.Options{Headers: map[string]string{"X-Key: " + planted: "x"}}},
		{"auth.headers.X-Key", url, webhook.Options{Headers: map[string]string{"X-Key": ""}}},
		{"auth.headers.webhook-id", url, webhook.Options{Headers: map[string]string{"webhook-id": planted}}},
		{"secret", url, webhook.Options{Secret: planted}},
		{"secret", url, webhook.Options{Secret: "whsec_"}},
		{"level", url, webhook.Options{Level: "loud"}},
		{"events", url, webhook.Options{Events: []webhook.Group{"texts"}}},
		{"events", url, webhook.Options{Events: []webhook.Group{}}},
		{"batchSize", url, webhook.Options{BatchSize: -1}},
		{"batchTimeout", url, webhook.Options{BatchTimeout: -1}},
		{"retryDelay", url, webhook.Options{RetryDelay: -1}},
	} {
		_, err := webhook.New(c.url, &c.opts)
		if setting, ok := errors.AsType[*freshet.SettingError](err); !ok || setting.Setting != c.setting || strings.Contains(err.Error(), planted) {
			t.Errorf("%s: got %v", c.setting, err)
		}
	}
}

func TestAuth(t *testing.T) {
	for want, opts := range map[string]webhook.Options{
		"|":                 {},
		"Bearer abc|":       {Bearer: "abc\n"},
		"Basic YTpiOmM=|":   {Basic: &webhook.Basic{Username: "a", Password: "b:c"}},
		"Token abc|the key": {Headers: map[string]string{"authorization": "Token abc", "X-Key": "the key"}},
	} {
		scene(t, thread.NewMemory(nil), opts, func(t *testing.T, p *process, in *inbox) {
			p.run(freshet.Input{})
			header := in.heard()[0].header
			equal(t, header.Get("Authorization")+"|"+header.Get("X-Key"), want)
			equal(t, header.Get("Content-Type"), "application/json")
		})
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestCredentialsAreNotShownOrStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown strings.Builder
		store := thread.NewMemory(nil)
		p := newProcessAt(t, store, talker("Hello.", 0), "https://user:"+planted+"1@receiver.invalid/events?key="+planted+"2", webhook.Options{
			Bearer: planted + "3", Headers: map[string]string{"X-Key": planted + "4"}, Secret: secret,
			Logger: slog.New(slog.NewTextHandler(&shown, nil)),
			HTTPClient: &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
				return nil, fmt.Errorf("a talkative transport could not send %v to %v", r.Header, r.URL)
			})},
		})
		report := p.streaming(p.run(freshet.Input{}))
		equal(t, report.WebhookURL, "https://receiver.invalid/events")
		fmt.Fprint(&shown, *report, p.hook.Test(t.Context()))
		stored := strings.Join(notes(t, store), "\n")
		if text := shown.String() + stored; strings.Contains(text, planted) || strings.Contains(text, secret[6:]) || strings.Contains(stored, "receiver.invalid") {
			t.Error(text)
		}
		equal(t, strings.Count(shown.String(), "is parked"), 1)
	})
}

func TestTestTellsFailuresApart(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	answering := func(status int) string {
		return serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/again")
			w.WriteHeader(status)
		})
	}
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(&strings.Builder{}, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed := httptest.NewServer(nil)
	noHost := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: r.URL.Host, IsNotFound: true}}
	})}
	cases := []struct {
		url    string
		client *http.Client
		want   string
	}{
		{answering(204), nil, "true accepted 204"},
		{answering(401), nil, "false unauthorized 401"},
		{answering(403), nil, "false unauthorized 403"},
		{answering(308), nil, "false status 308"},
		{answering(500), nil, "false status 500"},
		{"https://receiver.invalid", noHost, "false dns 0"},
		{untrusted.URL, nil, "false tls 0"},
		{strings.Replace(answering(204), "http", "https", 1), nil, "false tls 0"},
		{closed.URL, nil, "false refused 0"},
		{serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), nil, "false network 0"},
		{serve(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }), &http.Client{Timeout: 50 * time.Millisecond}, "false timeout 0"},
	}
	closed.Close()
	for _, c := range cases {
		hook, err := webhook.New(c.url, &webhook.Options{HTTPClient: c.client})
		must(t, err)
		result := hook.Test(t.Context())
		if got := fmt.Sprint(result.OK, " ", result.Outcome, " ", result.Status); got != c.want || result.Message == "" {
			t.Errorf("got %+v, want %s", result, c.want)
		}
	}
}

// TestTheExampleReceiver has the Standard Webhooks library for JavaScript
// verify the signatures.
func TestTheExampleReceiver(t *testing.T) {
	const script = "../examples/webhook-receiver/receiver.mjs"
	source, err := os.ReadFile(script)
	must(t, err)
	docs, err := os.ReadFile("../docs/webhooks.md")
	must(t, err)
	if !strings.Contains(string(docs), string(source)) {
		t.Error("the docs do not show the example as it is")
	}

	testenv.NodeModule(t, "standardwebhooks")
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--input-type=module", "--eval", string(source))
	node.Dir = testenv.NodeProject() // where its import is installed
	node.Env, node.Stderr = append(os.Environ(), "PORT=0", "WEBHOOK_SECRET="+secret), os.Stderr
	stdout, err := node.StdoutPipe()
	must(t, err)
	must(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	url := strings.TrimPrefix(lines.Text(), "listening on ")

	forged, err := webhook.New(url, &webhook.Options{Secret: otherSecret})
	must(t, err)
	equal(t, forged.Test(t.Context()).Outcome, webhook.Unauthorized)

	twice := transport(func(r *http.Request) (*http.Response, error) {
		repeat := r.Clone(r.Context())
		repeat.Body, _ = r.GetBody()
		if resp, err := http.DefaultTransport.RoundTrip(repeat); err == nil {
			resp.Body.Close()
		}
		return http.DefaultTransport.RoundTrip(r)
	})
	p := newProcessAt(t, thread.NewMemory(nil), talker("Grüße ☂", 0), url, webhook.Options{Secret: secret, BatchSize: 2, HTTPClient: &http.Client{Transport: twice}})
	run := p.run(freshet.Input{RunID: "r"})
	equal(t, p.streaming(run).Status, "delivered")
	for _, want := range []string{"r RUN_STARTED", "r TEXT_MESSAGE_START", "r TEXT_MESSAGE_CONTENT Grüße ☂", "r TEXT_MESSAGE_END", "r RUN_FINISHED"} {
		lines.Scan()
		equal(t, strings.TrimSpace(lines.Text()), want)
	}
}
