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
// A struct that embeds *node learns where in the file it came from.

type fileSpec struct {
	*node
	Store     string              `key:"store" doc:"Where threads are kept: none, memory, or a URL such as sqlite:freshet.db (the default). A relative path starts at this file."`
	Stores    named[string]       `key:"stores" doc:"More stores, by name. An agent picks one with its own store key."`
	Providers named[providerSpec] `key:"providers" doc:"Model providers, by name. Known vendors such as openai, anthropic, google and ollama need no entry."`
	Tools     toolSet             `key:"tools" doc:"Tools, by name, or a list of definitions in OpenAI's function format."`
	Agents    named[agentSpec]    `key:"agents,required" doc:"Agents, by name."`
	Server    Server              `key:"server" doc:"Settings of freshet serve."`
}

// Server holds the settings of the server, with the defaults filled in.
type Server struct {
	// Retention is how long an unused thread is kept. Zero is for ever.
	Retention time.Duration `key:"retention,off" doc:"Delete threads unused for this long, such as 30d. Off by default."`
	// HeartbeatTimeout is how long a process may be silent before its runs are taken over.
	HeartbeatTimeout time.Duration `key:"heartbeatTimeout" doc:"How long a process may be silent before another takes over its runs. Default 10s."`
	// DisconnectGrace is how long a run without clients waits for one to rejoin.
	DisconnectGrace time.Duration `key:"disconnectGrace" doc:"How long a run whose last client has left waits for one to rejoin. Default 15s."`
	// DrainTimeout is how long a shutdown waits for running tools.
	DrainTimeout time.Duration `key:"drainTimeout" doc:"How long a shutdown waits for running tools. Default 30s."`
}

var defaultServer = Server{HeartbeatTimeout: 10 * time.Second, DisconnectGrace: 15 * time.Second, DrainTimeout: 30 * time.Second}

type providerSpec struct {
	*node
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
	*node
	functionSpec
	Type           string        `key:"type" enum:"function" doc:"Part of OpenAI's function format."`
	Function       *functionSpec `key:"function" doc:"The name, description and parameters, as OpenAI's function format nests them."`
	HTTP           *httpSpec     `key:"http" doc:"The endpoint that does the work. A tool without one is the caller's to run."`
	Idempotent     *bool         `key:"idempotent" doc:"Whether a call that a crash cut off may run again. Default true for GET, otherwise false."`
	Timeout        time.Duration `key:"timeout" doc:"The limit for one call. Default 2m."`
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
	*node
	Description      string               `key:"description" doc:"What the agent is for."`
	Model            string               `key:"model" doc:"provider/model, split at the first slash. Required unless --model is given."`
	Fallback         []string             `key:"fallback" doc:"Models to try, in order, once the model has failed for good."`
	System           string               `key:"system,verbatim" doc:"The system prompt."`
	Tools            []toolRef            `key:"tools" doc:"Names of tools from this file or built in (calculator, currentDateTime, daysBetweenDates), or whole definitions."`
	AutoExecuteTools *bool                `key:"autoExecuteTools" doc:"With false, a run ends with the model's calls, for the caller to answer. Default true."`
	MaxParallelTools int                  `key:"maxParallelTools" min:"1" doc:"How many calls of one step run at once. Default 16."`
	MaxSteps         int                  `key:"maxSteps" min:"1" doc:"The most model calls in a run. Default 10."`
	Timeout          time.Duration        `key:"timeout" doc:"The limit for a run. Default 10m."`
	MaxRetries       *int                 `key:"maxRetries" min:"0" doc:"How often a failed model call is repeated on each model. Default 3."`
	Temperature      *float64             `key:"temperature" min:"0" max:"2" doc:"Sent only when set, and only to models that take it."`
	MaxOutputTokens  int                  `key:"maxOutputTokens" min:"1" doc:"The most tokens in one model turn."`
	Reasoning        llm.Effort           `key:"reasoning" enum:"none minimal low medium high max" doc:"How hard the model thinks. The default is the provider's."`
	Store            string               `key:"store" doc:"The name of one of the stores. The default is the file's store."`
	Memory           memorySpec           `key:"memory" doc:"How much of a thread the model sees."`
	History          freshet.History      `key:"history" enum:"server client" doc:"Whose copy of a conversation counts. Default server."`
	WhenBusy         freshet.WhenBusy     `key:"whenBusy" enum:"wait reject" doc:"What a run does when another is writing its thread. Default wait."`
	OnDisconnect     freshet.OnDisconnect `key:"onDisconnect" enum:"cancel continue" doc:"What becomes of a run when its last client leaves. Default cancel."`
}

type memorySpec struct {
	Type             freshet.MemoryType `key:"type" enum:"buffer summary none" doc:"Turns that no longer fit are left out (buffer, the default) or summarised. With none, the model sees no past turn."`
	MaxContextTokens int                `key:"maxContextTokens" min:"1" doc:"The size at which the context is compacted. Default 32000, or less for a small model."`
	Window           int                `key:"window" min:"1" doc:"Keep at most this many past turns. No limit by default."`
}
