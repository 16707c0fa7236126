package provider_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

// An outcome is what a recording's expect.json holds.
type outcome struct {
	Text         string        `json:"text"`
	Reasoning    string        `json:"reasoning"`
	ToolCalls    []outcomeCall `json:"toolCalls"`
	Finish       string        `json:"finish"`
	InputTokens  int           `json:"inputTokens"`
	OutputTokens int           `json:"outputTokens"`
}

type outcomeCall struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
}

func outcomeOf(t *testing.T, model llm.Model) outcome {
	t.Helper()
	response, err := stream(t, model, hello())
	message := llm.Message{Parts: response.Parts}
	got := outcome{Text: message.Text(), Reasoning: message.Reasoning(), Finish: string(response.Finish), ToolCalls: []outcomeCall{}}
	if err != nil {
		got.Finish = "error"
	}
	if response.Usage != nil {
		got.InputTokens, got.OutputTokens = response.Usage.InputTokens, response.Usage.OutputTokens
	}
	for _, call := range message.Calls() {
		arguments, ok := call.Object()
		if !ok {
			t.Errorf("arguments %q are not an object", call.Arguments)
		}
		got.ToolCalls = append(got.ToolCalls, outcomeCall{call.Name, unmarshal[any](t, string(arguments))})
	}
	return got
}

// eachRecording runs a test for each recording that has the named file. The
// vendor is unknown, as no response may need a profile.
func eachRecording(t *testing.T, name string, test func(t *testing.T, target mock.Target, body, file string)) {
	paths, _ := filepath.Glob(testenv.Fixtures(t, "providers", "*", "*", name))
	if len(paths) == 0 {
		t.Fatalf("no recording has a %s", name)
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		wire := filepath.Base(filepath.Dir(dir))
		t.Run(wire+"/"+filepath.Base(dir), func(t *testing.T) {
			target := mock.Target{Wire: wire, Vendor: "recorded", Model: "model"}
			test(t, target, readFile(t, filepath.Join(dir, "response.sse")), readFile(t, path))
		})
	}
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type splitReader struct {
	io.Reader
	random *rand.Rand
}

func (r splitReader) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.random.IntN(1<<r.random.IntN(13)))])
}

func TestRecordings(t *testing.T) {
	eachRecording(t, "expect.json", func(t *testing.T, target mock.Target, body, file string) {
		plain := strings.ReplaceAll(body, "\r\n", "\n")
		readers := []io.Reader{
			strings.NewReader(body),
			iotest.OneByteReader(strings.NewReader(body)),
			iotest.DataErrReader(strings.NewReader(strings.TrimSpace(body))),
			strings.NewReader(strings.ReplaceAll(plain, "\n", "\r")),
			strings.NewReader("\uFEFF" + strings.ReplaceAll(plain, "data: {", "data:{\ndata: ")),
		}
		for seed := range uint64(8) {
			readers = append(readers, splitReader{strings.NewReader(body), rand.New(rand.NewPCG(seed, 0))})
		}
		want := unmarshal[outcome](t, file)
		if strings.Contains(body, `"phase":"commentary"`) { // expect.json counts commentary as text
			want.Text, want.Reasoning = "", want.Reasoning+want.Text
		}
		for i, reader := range readers {
			if diff := cmp.Diff(want, outcomeOf(t, playing(target, reader))); diff != "" {
				t.Fatalf("reader %d (-want +got):\n%s", i, diff)
			}
		}
	})
}

// ending matches the first event after which a reply is whole or has failed.
var ending = regexp.MustCompile(`(?m)^(event: error|data: (\[DONE\]|.*("finish_reason": ?"\w|"finishReason"|"message_stop"|"response\.(completed|incomplete)").*\}))`)

func TestTruncatedRecordingsAreRetryable(t *testing.T) {
	eachRecording(t, "expect.json", func(t *testing.T, target mock.Target, body, _ string) {
		end := ending.FindStringIndex(body)[1]
		random := rand.New(rand.NewPCG(1, 2))
		cuts := []int{0, end - 1}
		for i := range end {
			if strings.HasPrefix(body[i:], "data:") || random.IntN(end) < 20 {
				cuts = append(cuts, i)
			}
		}
		for _, cut := range cuts {
			for _, last := range []error{io.EOF, io.ErrUnexpectedEOF} {
				_, err := stream(t, playing(target, io.MultiReader(strings.NewReader(body[:cut]), iotest.ErrReader(last))), hello())
				if !failure(t, err).Retryable {
					t.Fatalf("cut at %d by %v: %v is not retryable", cut, last, err)
				}
			}
		}
	})
}

// modelTurns returns what a request echoes of the model's turns, less the
// fields that a provider takes or leaves alike.
func modelTurns(t *testing.T, wire, body string) (turns []any) {
	list := map[string]string{catalog.OpenAIResponses: "input", catalog.Gemini: "contents"}[wire]
	if list == "" {
		list = "messages"
	}
	// One recording's request had its quotation marks made plain.
	body = strings.NewReplacer("’", "'", "“", `\"`, "”", `\"`).Replace(body)
	for _, item := range unmarshal[map[string]any](t, body)[list].([]any) {
		turn := item.(map[string]any)
		if role := turn["role"]; role != "assistant" && role != "model" && (role != nil || turn["type"] == "function_call_output") {
			continue
		}
		if turn["content"] == "" {
			delete(turn, "content")
		}
		calls, _ := turn["tool_calls"].([]any)
		for _, call := range calls {
			delete(call.(map[string]any), "index")
			function := call.(map[string]any)["function"].(map[string]any)
			function["arguments"] = unmarshal[any](t, function["arguments"].(string))
		}
		turns = append(turns, turn)
	}
	return turns
}

func TestFollowUpsEchoWhatWasAccepted(t *testing.T) {
	eachRecording(t, "next-request.json", func(t *testing.T, target mock.Target, body, accepted string) {
		var sent []byte
		model := answering(target, func(r *http.Request) (*http.Response, error) {
			sent, _ = io.ReadAll(r.Body)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		request := hello()
		turn := stored(t, model, mustStream(t, model, request))
		request.Messages = append(request.Messages, turn)
		for _, call := range turn.Calls() {
			request.Messages = append(request.Messages, result(call.ID, "done"))
		}
		mustStream(t, model, request)
		want := modelTurns(t, target.Wire, accepted)
		if diff := cmp.Diff(want, modelTurns(t, target.Wire, string(sent))); diff != "" || len(want) == 0 {
			t.Errorf("(-accepted +sent):\n%s", diff)
		}
	})
}
