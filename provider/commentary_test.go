package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func phasedItem(index int, phase, text string) string {
	return fmt.Sprintf(`{"type":"message","id":"msg_%d","role":"assistant","phase":%q,"content":[{"type":"output_text","text":%q}]}`, index, phase, text)
}

// phasedEvents streams a message that begins in one phase and ends in another.
func phasedEvents(index int, first, last, text string) []string {
	return []string{
		fmt.Sprintf(`{"type":"response.output_item.added","output_index":%d,"item":%s}`, index, phasedItem(index, first, "")),
		fmt.Sprintf(`{"type":"response.output_text.delta","output_index":%d,"item_id":"msg_%[1]d","delta":%q}`, index, text),
		fmt.Sprintf(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, index, phasedItem(index, last, text)),
	}
}

func TestCommentaryIsNotPartOfTheAnswer(t *testing.T) {
	const remark, answer = "Let me see.", `{"n":42}`
	remarking, answering42 := phasedEvents(0, "commentary", "commentary", remark), phasedEvents(1, "final_answer", "final_answer", answer)
	completed := []string{`{"type":"response.completed","response":{"output":[` + phasedItem(0, "commentary", remark) + "," + phasedItem(1, "final_answer", answer) + `]}}`}
	for name, lines := range map[string][]string{
		"streamed":                     slices.Concat(remarking, answering42, completed),
		"only in the last event":       completed,
		"only the commentary streamed": slices.Concat(remarking, completed),
	} {
		t.Run(name, func(t *testing.T) {
			var body []byte
			model := answering(mock.Responses, func(r *http.Request) (*http.Response, error) {
				body, _ = io.ReadAll(r.Body)
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(events(lines...)))}, nil
			})
			request := hello()
			turn := stored(t, model, mustStream(t, model, request))
			if turn.Text() != answer || turn.Reasoning() != remark {
				t.Errorf("got the text %q and the reasoning %q", turn.Text(), turn.Reasoning())
			}

			request.Messages = append(request.Messages, turn, llm.Text(llm.User, "More"))
			mustStream(t, model, request)
			var got []string
			for _, item := range modelTurns(t, mock.Responses.Wire, string(body)) {
				item := item.(map[string]any)
				got = append(got, fmt.Sprint(item["type"], " ", item["id"], " ", item["phase"], " ", item["content"].([]any)[0].(map[string]any)["text"]))
			}
			if diff := cmp.Diff([]string{"message msg_0 commentary " + remark, "message msg_1 final_answer " + answer}, got); diff != "" {
				t.Errorf("sent back (-want +got):\n%s", diff)
			}
		})
	}
}

func TestCommentaryThatEndsAsTheAnswer(t *testing.T) {
	body := events(append(phasedEvents(0, "commentary", "final_answer", "42"), `{"type":"response.completed","response":{}}`)...)
	response := mustStream(t, playing(mock.Responses, strings.NewReader(body)), hello())
	if got := (llm.Message{Parts: response.Parts}).Text(); got != "42" {
		t.Errorf("got %q", got)
	}
}
