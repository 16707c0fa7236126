package provider_test

import (
	"slices"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func TestAnthropicRefusalGivesItsReason(t *testing.T) {
	for details, want := range map[string][]string{
		`{"type":"refusal","category":"cyber","explanation":"It could enable harm."}`: {`the provider's reason for refusing: "cyber: It could enable harm."`},
		`{"type":"refusal","category":"bio","explanation":null}`:                      {`the provider's reason for refusing: "bio"`},
		`{"type":"refusal","category":null,"explanation":"No.\nNever."}`:              {`the provider's reason for refusing: "No.\nNever."`},
		`{"type":"refusal","category":null,"explanation":null}`:                       nil,
		`null`: nil,
	} {
		stop := `"stop_reason":"refusal","stop_details":` + details
		for _, body := range []string{
			events(`{"type":"message_start","message":{"content":[]}}`, `{"type":"message_delta","delta":{`+stop+`}}`, `{"type":"message_stop"}`),
			events(`{"type":"message","content":[],` + stop + `}`),
		} {
			response := mustStream(t, playing(mock.Anthropic, strings.NewReader(body)), hello())
			if response.Finish != llm.FinishContentFilter || !slices.Equal(response.Notices, want) {
				t.Errorf("%s: got %+v, want the notices %q", body, response, want)
			}
		}
	}
}
