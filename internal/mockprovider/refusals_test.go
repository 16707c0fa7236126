package mockprovider_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
)

func TestSchemasAndChoicesThatVendorsRefuse(t *testing.T) {
	const user = `[{"role":"user","content":"Hi"}]`
	type api struct {
		target      mock.Target
		path, start string
	}
	var (
		claude    = api{mock.Anthropic, "/messages", `"model":"claude-sonnet-5-6","stream":true,"max_tokens":9,"messages":` + user}
		responses = api{mock.Responses, "/responses", `"model":"gpt-6.1-sol","stream":true,"input":` + user}
		azure     = api{mock.Azure, responses.path, responses.start}
		chat      = api{mock.OpenAIChat, "/chat/completions", `"model":"m","stream":true,"messages":` + user}
		deepSeek  = api{mock.DeepSeek, chat.path, chat.start}
		llamaCpp  = api{mock.LlamaCpp, chat.path, chat.start}
		gemini    = api{mock.Gemini, "/models/gemini-2.5-flash:streamGenerateContent?alt=sse", `"contents":[{"role":"user","parts":[{"text":"Hi"}]}]`}
	)
	object := func(members, rest string) string {
		return `{"type":"object","properties":{` + members + `}` + rest + `}`
	}
	claudeTool := func(schema string) string { return `"tools":[{"name":"t","input_schema":` + schema + `}]` }
	chatTool := func(schema string) string {
		return `"tools":[{"type":"function","function":{"name":"t","parameters":` + schema + `}}]`
	}
	claudeFormat := func(schema string) string {
		return `"output_config":{"format":{"type":"json_schema","schema":` + schema + `}}`
	}
	strictFormat := func(schema string) string {
		return `"text":{"format":{"type":"json_schema","name":"n","strict":true,"schema":` + schema + `}}`
	}
	const closed = `,"additionalProperties":false`
	for _, tc := range []struct {
		api
		members, want string
	}{
		{claude, claudeTool(object("", `,"oneOf":[{}]`)), "tools.0.custom.input_schema: input_schema does not support oneOf"},
		{claude, claudeTool(object(`"filter[id]":{}`, "")), "Property keys should match"},
		{claude, claudeTool(object(`"a":{"pattern":"\\p{L}"}`, "")), "JSON schema is invalid"},
		{claude, claudeTool(object("", "")) + `,"tool_choice":{"type":"any"}`, "not supported for this model"},
		{claude, claudeFormat(object("", "")), "additionalProperties"},
		{claude, claudeFormat(object(`"a":{"type":"integer","minimum":1}`, closed)), "'minimum' is not supported"},
		{claude, claudeFormat(object(`"a":{"$ref":"#"}`, closed)), "Circular reference"},
		{chat, chatTool(object("", `,"allOf":[{}]`)), "at the top level"},
		{chat, chatTool(object(`"a":{"items":{"pattern":"\\p{L}"}}`, "")), "is not a 'regex'"},
		{chat, chatTool(object(`"a":{"pattern":"(?!x)"}`, "")), "lookaround"},
		{chat, `"tool_choice":"none"`, "only allowed when 'tools' are specified"},
		{deepSeek, chatTool(object("", "")) + `,"tool_choice":"required"`, "does not support this tool_choice"},
		{llamaCpp, chatTool(object(`"a":{"pattern":"^\\d+$"}`, "")), "failed to parse grammar"},
		{responses, strictFormat(object(`"a":{"type":"string"}`, closed)), "including every key"},
		{responses, strictFormat(object("", "")), "additionalProperties"},
		{azure, `"store":false`, "Supported values are: 'message'"},
		{gemini, `"generationConfig":{"thinkingConfig":{"thinkingBudget":0}}`, "Budget 0 is invalid"},
		{gemini, `"generationConfig":{"responseJsonSchema":{}}`, "response mime type"},
	} {
		server := mock.New(t, tc.target)
		server.AllowRefusals = true
		request := httptest.NewRequest(http.MethodPost, tc.path, strings.NewReader("{"+tc.start+","+tc.members+"}"))
		for _, header := range []string{"Authorization", "X-Api-Key", "Anthropic-Version", "X-Goog-Api-Key"} {
			request.Header.Set(header, "set")
		}
		recorder := httptest.NewRecorder()
		server.ServeHTTP(recorder, request)
		if recorder.Code != http.StatusBadRequest || !strings.Contains(recorder.Body.String(), tc.want) {
			t.Errorf("%v answered %s with %d %s, want %q", tc.target, tc.members, recorder.Code, recorder.Body, tc.want)
		}
	}
}
