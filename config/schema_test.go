package config_test

import (
	"bytes"
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/freshet-run/freshet/config"
)

var update = flag.Bool("update", false, "rewrite freshet.schema.json")

func TestPublishedSchemaIsCurrent(t *testing.T) {
	const path = "../freshet.schema.json"
	if *update {
		if err := os.WriteFile(path, config.Schema(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if published := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\r"), nil); !bytes.Equal(published, config.Schema()) {
		t.Error("freshet.schema.json is out of date: run go test ./config -update")
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:freshet", must(jsonschema.UnmarshalJSON(bytes.NewReader(config.Schema())))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("urn:freshet"))
	files := map[string]bool{
		string(must(os.ReadFile("testdata/shop.yaml"))):      true,
		string(config.Starter(env())):                        true,
		`agents: {a: {model: ollama/m, maxSteps: "${N}"}}`:   true,
		`agents: {a: {model: ollama/m, maxSteps: 0}}`:        false,
		`agents: {a: {model: ollama/m, timeout: 30}}`:        false,
		`agents: {a: {model: ollama/m, tools: [{nme: t}]}}`:  false,
		`agents: {a: {model: ollama/m, whenBusy: sometime}}`: false,
	}
	// The examples in the manual that are whole files.
	for _, page := range []string{"../docs/configuration.md", "../docs/tools.md"} {
		for _, block := range regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(must(os.ReadFile(page)), -1) {
			if bytes.Contains(block[1], []byte("\nagents:")) {
				files[string(block[1])] = true
			}
		}
	}
	for text, valid := range files {
		var doc any
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		_, loadErr := config.Parse("f", []byte(text), env())
		if schemaErr := schema.Validate(doc); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%s\nschema: %v\nloader: %v", text, schemaErr, loadErr)
		}
	}
}
