package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/freshet-run/freshet/provider/catalog"
)

// Default returns the configuration for when there is no file: one agent,
// "assistant", on opts.Model, or else on the default model of the first vendor
// whose key is set.
func Default(opts *Options) (*Config, error) {
	o := opts.withDefaults()
	model := o.chooseModel()
	if model == "" {
		var keys []string
		for _, vendor := range catalog.Vendors() {
			if vendor.DefaultModel != "" {
				keys = append(keys, vendor.KeyVars[0])
			}
		}
		return nil, &Error{Err: fmt.Errorf("no model to use. Set one of these keys, in the environment or in .env: %s. "+
			"Or use a local server, with --model ollama/NAME or --model llamacpp/NAME", strings.Join(keys, ", "))}
	}
	o.Model = model
	return Parse("", []byte(`{"agents": {"assistant": {}}}`), &o)
}

func (o Options) chooseModel() string {
	for _, vendor := range catalog.Vendors() {
		if o.Model == "" && vendor.DefaultModel != "" && keyOf(vendor, o.Getenv) != "" {
			return vendor.Name + "/" + vendor.DefaultModel
		}
	}
	return o.Model
}

func exampleModel() string {
	vendor := catalog.Vendors()[0]
	return vendor.Name + "/" + vendor.DefaultModel
}

const starter = `# yaml-language-server: $schema=./freshet.schema.json
# Try it with: freshet run "What is 17.5%% of 2,340?"

agents:
  assistant:
    # provider/model. For a local server, use ollama/NAME or llamacpp/NAME.
    model: %s%s
    system: You are a helpful assistant. Use the calculator for arithmetic.
    tools: [calculator, currentDateTime]

# To give the agent an API of yours, define a tool and add it to the list above.
# tools:
#   order:
#     description: Look up an order
#     parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
#     http:
#       url: https://shop.example/orders/{id}
#       headers: {Authorization: "Bearer ${SHOP_KEY}"}
`

var needsNoQuotes = regexp.MustCompile(`^\w[\w./:@-]*\w$`)

// Starter returns a short file to start from, on the model that [Default]
// would choose or else a common one. It expects [Schema] beside it, as
// freshet.schema.json.
func Starter(opts *Options) []byte {
	model := cmp.Or(opts.withDefaults().chooseModel(), exampleModel())
	prefix, _, _ := strings.Cut(model, "/")
	note := ""
	if vendor, _ := catalog.LookupVendor(prefix); len(vendor.KeyVars) > 0 && !vendor.Local {
		note = " # its key is " + vendor.KeyVars[0] + ", from the environment or .env"
	}
	if !needsNoQuotes.MatchString(model) {
		model = strconv.Quote(model)
	}
	return fmt.Appendf(nil, starter, model, note)
}
