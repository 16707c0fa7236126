package config

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// The structs in this file are the settings of AxCrew that Freshet acts on, or
// that make no difference to it. Any other key is named in a warning.

// A crewSpec is the list under "crew".
type crewSpec []memberSpec

type memberSpec struct {
	source
	Name          string                `key:"name,required"`
	Description   string                `key:"description"`
	Definition    string                `key:"definition,verbatim"`
	Prompt        string                `key:"prompt,verbatim"`
	Signature     string                `key:"signature,verbatim"`
	Examples      []jsontext.Value      `key:"examples"`
	Provider      string                `key:"provider"`
	KeyName       string                `key:"providerKeyName"`
	APIKey        string                `key:"apiKey"`
	APIURL        string                `key:"apiURL"`
	ProviderArgs  providerArgsSpec      `key:"providerArgs"`
	AI            aiSpec                `key:"ai"`
	Options       memberOptionsSpec     `key:"options"`
	Functions     []string              `key:"functions"`
	Agents        []string              `key:"agents"`
	MCPServers    named[crewServerSpec] `key:"mcpServers"`
	ExecutionMode string                `key:"executionMode"`
	displaySpec
}

// A displaySpec holds the settings that choose what AxCrew displays. They are
// accepted and unused, because Freshet always streams everything.
type displaySpec struct {
	Debug        jsontext.Value `key:"debug"`
	Stream       jsontext.Value `key:"stream"`
	ShowThoughts jsontext.Value `key:"showThoughts"`
}

type providerArgsSpec struct {
	URL            string `key:"url"` // Ollama
	ResourceName   string `key:"resourceName"`
	DeploymentName string `key:"deploymentName"`
	Version        string `key:"version"`
	ProjectID      string `key:"projectId"` // Vertex AI
}

type aiSpec struct {
	Model           string   `key:"model"`
	Temperature     *float64 `key:"temperature" min:"0" max:"2"`
	MaxTokens       int      `key:"maxTokens" min:"0"`
	ReasoningEffort string   `key:"reasoningEffort"`
	displaySpec
}

type memberOptionsSpec struct {
	MaxSteps            int    `key:"maxSteps" min:"0"`
	MaxRetries          *int   `key:"maxRetries" min:"0"`
	ThinkingTokenBudget string `key:"thinkingTokenBudget"`
	displaySpec
}

type crewServerSpec struct {
	Command  string        `key:"command"`
	Args     []string      `key:"args,verbatim"`
	Env      named[string] `key:"env"`
	SSEURL   string        `key:"sseUrl"`
	Endpoint string        `key:"mcpEndpoint"`
	Tools    []string      `key:"tools"`
	Options  struct {
		Headers       named[string] `key:"headers"`
		Authorization string        `key:"authorization"`
	} `key:"options"`
}

func (s *crewSpec) decode(d *decoder, n *node) error {
	n.walk(func(part *node) { part.axCrew = true })
	return d.into(n, (*[]memberSpec)(s))
}

func (*crewSpec) schema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{Type: "object"}}
}

// normalizeKeys prepares a mapping of an AxCrew file for a struct with the given keys.
// It respells the keys of older versions, such as provider_key_name, and marks
// unknown keys as ignored, as AxCrew ignores them.
func (n *node) normalizeKeys(keys []string) {
	for _, child := range n.children {
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, separators.Replace(child.key)) })
		child.ignored = i < 0
		if i >= 0 {
			child.key = keys[i]
		}
	}
}

// isEmptyOrFalse reports whether n is null, false or empty.
func (n *node) isEmptyOrFalse() bool {
	return len(n.children) == 0 && (n.text == "" || n.kind == nullKind || n.kind == boolKind && strings.EqualFold(n.text, "false"))
}
