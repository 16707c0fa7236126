package config

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/llm"
)

// The structs in this file are the format of freshet.yaml. The decoder, its
// errors and the JSON Schema all follow from their tags:
//
//	key       the name in the file, then any of: required, verbatim (spaces
//	          around the text are kept), off (the duration may be "off")
//	doc       what an editor shows
//	enum      the values allowed, in any case
//	min, max  the range of a number
//
// In a struct that embeds source, the decoder also records the struct's node.

type fileSpec struct {
	source
	Store      string              `key:"store" doc:"Where threads are kept: none, memory, or a URL such as sqlite:freshet.db (the default). A relative path starts at this file."`
	Stores     named[string]       `key:"stores" doc:"More stores, by name. An agent picks one with its own store key."`
	Providers  named[providerSpec] `key:"providers" doc:"Model providers, by name. Known vendors such as openai, anthropic, google and ollama need no entry."`
	Tools      toolSet             `key:"tools" doc:"Tools, by name, or a list of definitions in OpenAI's function format."`
	MCPServers named[mcpSpec]      `key:"mcpServers" doc:"MCP servers, by name. An agent gets a server's tools by naming it among its own."`
	Builtins   builtinsSpec        `key:"builtins" doc:"The services and settings of the built-in tools."`
	Agents     named[agentSpec]    `key:"agents" doc:"Agents, by name."`
	Crew       crewSpec            `key:"crew" doc:"Agents in the format of AxCrew."`
	Server     Server              `key:"server" doc:"Settings of freshet serve."`
}

type providerSpec struct {
	source
	Wire         string           `key:"wire" enum:"openai-chat openai-responses anthropic gemini" doc:"The API's format. A known vendor needs none."`
	BaseURL      string           `key:"baseURL" doc:"The API's address, up to and including its version, such as http://127.0.0.1:8080/v1."`
	APIKey       string           `key:"apiKey" doc:"Best written as ${NAME}. A known vendor's default is its usual environment variable."`
	Headers      named[string]    `key:"headers" doc:"Headers to add to each request."`
	StallTimeout time.Duration    `key:"stallTimeout" doc:"How long the provider may send nothing before the attempt fails. Default 5m, and 15m for Gemini."`
	Models       named[modelSpec] `key:"models" doc:"Facts about models, by name, in place of those that Freshet knows."`
}

type modelSpec struct {
	ContextWindow int        `key:"contextWindow" min:"1" doc:"In tokens."`
	Price         *priceSpec `key:"price" doc:"In US dollars per million tokens."`
	Temperature   *bool      `key:"temperature" doc:"Whether the model takes a temperature."`
}

type priceSpec struct {
	Input      float64 `key:"input,required" min:"0" doc:"The price of input."`
	Output     float64 `key:"output,required" min:"0" doc:"The price of output."`
	CacheRead  float64 `key:"cacheRead" min:"0" doc:"The price of input read from the cache. The default is that of input."`
	CacheWrite float64 `key:"cacheWrite" min:"0" doc:"The price of input written to the cache. The default is that of input."`
}

type toolSpec struct {
	source
	functionSpec
	Type         string      `key:"type" enum:"function" doc:"Part of OpenAI's function format."`
	HTTP         *httpSpec   `key:"http" doc:"The endpoint that does the work. A tool without http, function or functionFile is the caller's to run."`
	Function     functionKey `key:"function" doc:"The body of a JavaScript function of args, state and user. Or the name, description and parameters, as OpenAI's function format nests them."`
	FunctionFile string      `key:"functionFile" doc:"A file that holds the body of a JavaScript function. A relative path starts at this file."`
	policySpec
}

// A policySpec holds the settings that every kind of tool has.
type policySpec struct {
	Approval       bool          `key:"approval" doc:"Each call waits until the caller has approved, edited or refused it."`
	Expose         *bool         `key:"expose" doc:"With false, callers who are not admins see no arguments or results. Default true."`
	Idempotent     *bool         `key:"idempotent" doc:"Whether a call that a crash cut off may run again. The default depends on the tool: true for GET, false for POST."`
	Timeout        time.Duration `key:"timeout" doc:"The limit for one call. Default 2m for most tools, and 5s for JavaScript."`
	MaxResultBytes int           `key:"maxResultBytes" min:"1" doc:"A longer result is cut, and the model is told. Default 65536."`
}

type functionSpec struct {
	Name        string         `key:"name" doc:"Needed only in a list."`
	Description string         `key:"description" doc:"Tells the model what the tool does and when to use it."`
	Parameters  jsontext.Value `key:"parameters" doc:"The JSON Schema of the arguments, with type object."`
	Strict      bool           `key:"strict" doc:"Part of OpenAI's function format. It has no effect: Freshet checks the arguments itself."`
}

type httpSpec struct {
	Method         string        `key:"method" enum:"GET POST PUT PATCH DELETE" doc:"Default GET. Arguments not named in the URL go in the query (GET, DELETE) or the body."`
	URL            string        `key:"url,required" doc:"In the path and query, {NAME} is an argument and {user.NAME} is the caller's identity."`
	Headers        named[string] `key:"headers" doc:"Headers to send. A value may hold {user.NAME}."`
	ForwardHeaders []string      `key:"forwardHeaders" doc:"Headers of the caller's request to pass on."`
}

type agentSpec struct {
	source
	Description      string               `key:"description" doc:"What the agent is for. Its parent reads this, if it is a sub-agent."`
	Model            string               `key:"model" doc:"provider/model, split at the first slash. Required unless --model is given."`
	Fallback         []string             `key:"fallback" doc:"Models to try, in order, once the model has failed for good."`
	System           string               `key:"system,verbatim" doc:"The system prompt."`
	Signature        string               `key:"signature,verbatim" doc:"Typed inputs and outputs, such as: question:string -> answer:string, sure:boolean"`
	Examples         []jsontext.Value     `key:"examples" doc:"Examples for the model, each with inputs and outputs of the signature."`
	OutputSchema     jsontext.Value       `key:"outputSchema" doc:"The JSON Schema of the answer, an object. It takes the place of a signature's outputs."`
	Tools            []toolRef            `key:"tools" doc:"Names of tools, MCP servers and built-ins (calculator, currentDateTime, daysBetweenDates, webSearch, ocr, imageGenerate, videoGenerate), or whole definitions."`
	Agents           []string             `key:"agents" doc:"Names of sub-agents. The model calls each like a tool."`
	ToolChoice       llm.ToolChoice       `key:"toolChoice" doc:"auto (the default), none, required or a tool's name. It applies to the first step that answers a user's message."`
	AutoExecuteTools *bool                `key:"autoExecuteTools" doc:"With false, a run ends with the model's calls, for the caller to answer. Default true."`
	MaxParallelTools int                  `key:"maxParallelTools" min:"1" doc:"How many calls of one step run at once. Default 16."`
	MaxSteps         int                  `key:"maxSteps" min:"1" doc:"The most model calls in a run. Default 10."`
	Timeout          time.Duration        `key:"timeout" doc:"The limit for a run. Default 10m, and more with a tool that may take longer."`
	Budget           budgetSpec           `key:"budget" doc:"Stops a run, sub-agents included, before the first model call that finds it spent."`
	MaxRetries       *int                 `key:"maxRetries" min:"0" doc:"How often a failed model call is repeated on each model. Default 3."`
	Temperature      *float64             `key:"temperature" min:"0" max:"2" doc:"Sent only when set, and only to models that take it."`
	MaxOutputTokens  int                  `key:"maxOutputTokens" min:"1" doc:"The most tokens in one model turn."`
	Reasoning        llm.Effort           `key:"reasoning" enum:"none minimal low medium high max" doc:"How hard the model thinks. The default is the provider's."`
	ExtraBody        jsontext.Value       `key:"extraBody" doc:"Merged into the body of each request to the model and its fallbacks."`
	Store            string               `key:"store" doc:"The name of one of the stores. The default is the file's store."`
	Memory           memorySpec           `key:"memory" doc:"How much of a thread the model sees."`
	History          freshet.History      `key:"history" enum:"server client" doc:"Whose copy of a conversation counts. Default server."`
	WhenBusy         freshet.WhenBusy     `key:"whenBusy" enum:"wait reject" doc:"What a run does when another is writing its thread. Default wait."`
	OnDisconnect     freshet.OnDisconnect `key:"onDisconnect" enum:"cancel continue" doc:"What becomes of a run when its last client leaves. Default cancel."`
	Webhook          *webhookSpec         `key:"webhook" doc:"Posts each run's AG-UI events to a URL."`
}

type budgetSpec struct {
	USD    float64 `key:"usd" min:"0.000001" doc:"In US dollars. Every model needs a known price."`
	Tokens int     `key:"tokens" min:"1" doc:"Input and output together."`
}

type memorySpec struct {
	Type             freshet.MemoryType `key:"type" enum:"buffer summary none" doc:"Turns that no longer fit are left out (buffer, the default) or summarised. With none, the model sees no past turn."`
	MaxContextTokens int                `key:"maxContextTokens" min:"1" doc:"The size at which the context is compacted. The default is what the model's window leaves, up to 200000, or 32000 if the window is unknown."`
	Window           int                `key:"window" min:"1" doc:"Keep at most this many past turns. No limit by default."`
}
