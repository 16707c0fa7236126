package catalog

import (
	_ "embed" // for the data files
	"encoding/csv"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/freshet-run/freshet/llm"
)

// A Model is what is known of one model at one vendor.
type Model struct {
	ContextWindow int        // in tokens
	Price         *llm.Price // nil when unknown
	TextOnly      bool       // it takes no images or documents
	// Replacement is set if the vendor has retired the model.
	Replacement string

	Abilities
}

// Abilities are what a family of models takes, whoever serves it.
type Abilities struct {
	// Temperature is "never", "without reasoning", or empty for always.
	Temperature    string  `json:"temperature"`
	MaxTemperature float64 `json:"maxTemperature"`
	MaxOutput      int     `json:"maxOutput"` // in tokens

	NoReasoning bool         `json:"noReasoning"`
	Efforts     []llm.Effort `json:"efforts"` // shared; must not be changed
	// Thinking is how effort is asked for: by a "budget" of tokens, by a "level",
	// "adaptive", or "bound", which is adaptive with each thought tied to the
	// conversation before it.
	Thinking string `json:"thinking"`
	// ChatToolsBarReasoning says that Chat Completions refuses tools unless
	// reasoning is off.
	ChatToolsBarReasoning bool `json:"chatToolsBarReasoning"`

	// OutputSchema says when the model can be held to a JSON Schema: "never",
	// "without tools", or empty for always.
	OutputSchema string `json:"outputSchema"`
	// ForcedTools says when the model can be made to call a tool: "never",
	// "without reasoning", or empty for always.
	ForcedTools string `json:"forcedTools"`
	// DeveloperMessage says that the Responses API caches the system prompt only
	// if it is a leading developer message.
	DeveloperMessage bool `json:"developerMessage"`
}

// patterns are model names, with the wildcards of [path.Match].
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

type family struct {
	Names patterns `json:"names"`
	Abilities
}

type retirement struct {
	Vendor      string   `json:"vendor"`
	Names       patterns `json:"names"`
	Replacement string   `json:"replacement"`
}

var (
	//go:embed families.json
	familyData []byte
	//go:embed retired.json
	retiredData []byte
	//go:embed models.csv
	modelData string

	families    = table[family](familyData) // the first match counts
	retirements = table[retirement](retiredData)
	models      = sync.OnceValue(readModels)
	snapshot    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`) })
)

// LookupModel returns what is known of a model. At a vendor that the catalog
// does not know, that is at most the abilities that its name implies.
func LookupModel(vendor, name string) Model {
	known, _ := LookupVendor(vendor)
	model, ok := models()[llm.Origin{Provider: known.Name, Model: name}]
	if !ok {
		// An unlisted snapshot may be priced differently from its alias.
		model = models()[llm.Origin{Provider: known.Name, Model: snapshot().ReplaceAllString(name, "")}]
		model.Price = nil
	}
	if model.Price != nil {
		model.Price = new(*model.Price)
	}
	if i := slices.IndexFunc(families(), func(f family) bool { return f.Names.match(name) }); i >= 0 {
		model.Abilities = families()[i].Abilities
	}
	for _, retired := range retirements() {
		if retired.Vendor == known.Name && retired.Names.match(name) {
			model.Replacement = retired.Replacement
			break
		}
	}
	return model
}

// ModelNames returns a vendor's models that are not retired, its default first.
func ModelNames(vendor Vendor) (names []string) {
	if vendor.DefaultModel != "" {
		names = append(names, vendor.DefaultModel)
	}
	for _, row := range modelRows() {
		if name := row[1]; row[0] == vendor.Name && name != vendor.DefaultModel && LookupModel(vendor.Name, name).Replacement == "" {
			names = append(names, name)
		}
	}
	return names
}

func modelRows() [][]string {
	reader := csv.NewReader(strings.NewReader(modelData))
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	if err != nil {
		panic("catalog: " + err.Error())
	}
	return rows
}

func readModels() map[llm.Origin]Model {
	rows := modelRows()
	all := make(map[llm.Origin]Model, len(rows))
	for _, row := range rows {
		number := func(column int) float64 {
			n, _ := strconv.ParseFloat(row[column], 64) // empty is unknown
			return n
		}
		model := Model{ContextWindow: int(number(2)), TextOnly: row[8] != ""}
		if row[3] != "" {
			model.Price = &llm.Price{Input: number(3), Output: number(4), CacheRead: number(5), CacheWrite: number(6)}
		}
		for effort := range strings.FieldsSeq(row[7]) {
			model.Efforts = append(model.Efforts, llm.Effort(effort))
		}
		all[llm.Origin{Provider: row[0], Model: row[1]}] = model
		if row[0] == "anthropic" { // which lists some models by their only snapshot
			all[llm.Origin{Provider: row[0], Model: snapshot().ReplaceAllString(row[1], "")}] = model
		}
	}
	return all
}
