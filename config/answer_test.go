package config_test

import (
	"strings"
	"testing"

	"github.com/freshet-run/freshet/config"
)

const agentHead = "agents:\n  Math Tutor: {model: ollama/m}\n  a:\n    model: ollama/m\n"

func TestOutputSchemaToolChoiceAndExtraBody(t *testing.T) {
	c := parse(t, agentHead+`    signature: "topic:string, level?:number"
    outputSchema: {type: object, properties: {title: {type: string}}}
    agents: [Math Tutor]
    toolChoice: mathTutor
    extraBody: {top_k: 3, user: "${WHO}"}
`, env("WHO=ann"))
	a := open(t, c, "a").Agents[0]
	got := strings.Join([]string{string(a.OutputSchema), string(a.ToolChoice), string(a.ExtraBody), a.Signature.Inputs[1].Name, c.Signature("a").Outputs[0].Name}, " ")
	if want := `{"type":"object","properties":{"title":{"type":"string"}}} mathTutor {"top_k":3,"user":"ann"} level title`; got != want || len(c.Warnings) > 0 {
		t.Errorf("got %s with warnings %q\nwant %s", got, c.Warnings, want)
	}
}

func TestOutputsBesideAnOutputSchemaAreAWarning(t *testing.T) {
	c := parse(t, agentHead+"    signature: topic -> title\n    outputSchema: {type: object}\n", env())
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "freshet.yaml:5: agents.a.signature: its outputs are not used") {
		t.Errorf("got warnings %q", c.Warnings)
	}
}

func TestAToolChoiceMayNameAToolOfAnMCPServer(t *testing.T) {
	parse(t, agentHead+"    tools: [files]\n    agents: [Math Tutor]\n    toolChoice: read_file\nmcpServers:\n  files: {command: serve-files}\n", env())
}

func TestMistakesInAnswerSettingsNameTheirLine(t *testing.T) {
	for settings, want := range map[string]string{
		"outputSchema: {type: array}":                      `outputSchema: cannot be used: the schema must have type "object"`,
		"outputSchema: {type: [array]}":                    `outputSchema: cannot be used: the schema must have type "object"`,
		"outputSchema: schema.json":                        "outputSchema: cannot be used: the schema must be a JSON object",
		"outputSchema: {properties: {a: {type: text}}}":    "outputSchema: cannot be used: properties.a.type",
		"outputSchema: {$ref: other.json}":                 "points outside the schema",
		"toolChoice: abacus\n    tools: [calculator]":      `toolChoice: is "abacus", but must be one of [auto none required calculator]`,
		"toolChoice: Math Tutor\n    agents: [Math Tutor]": "must be one of [auto none required mathTutor]",
		"extraBody: {model: other}":                        `extraBody: cannot set "model"`,
		"extraBody: [1]":                                   "extraBody: must be a JSON object",
		"signature: topic:string":                          `expected "," or "->"`,
	} {
		_, err := config.Parse("freshet.yaml", []byte(agentHead+"    "+settings), env())
		if err == nil || !strings.HasPrefix(err.Error(), "freshet.yaml:5: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", settings, err, want)
		}
	}
}
