package catalog

import (
	"cmp"
	_ "embed" // for the data files
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/freshet-run/freshet/llm"
)

// A Model is what is known of one model at one vendor.
type Model struct {
	ContextWindow int        // the most input that it takes, in tokens
	Price         *llm.Price // nil when unknown
	TextOnly      bool       // it takes no images or documents
	// Withdrawn says that the vendor no longer offers the model. Its name may
	// still work, as an alias of another.
	Withdrawn bool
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

	// OutputSchema says when the model can be made to follow a JSON Schema: "never",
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

	families     = table[family](familyData) // the first match counts
	retirements  = table[retirement](retiredData)
	dottedClaude = patterns{"claude-[a-z]*-[0-9].*"}
	snapshot     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`) })
)

// LookupModel returns what is known of a model. At a vendor that the catalog
// does not know, that is at most the abilities that its name implies.
func LookupModel(vendor, name string) Model {
	known, _ := LookupVendor(vendor)
	model, ok := readModel(known.Name, name)
	if !ok {
		// An unlisted snapshot may be priced differently from its alias.
		model, _ = readModel(known.Name, snapshot().ReplaceAllString(name, ""))
		model.Price = nil
	}
	model.Abilities = lookupAbilities(name)
	model.Replacement = replacement(known.Name, name)
	return model
}

// lookupAbilities finds a model's family. A gateway puts the maker before the
// name, may put a variant after it, and writes Claude's versions with a dot, as
// in "anthropic/claude-sonnet-5.5:nitro".
func lookupAbilities(name string) Abilities {
	bare, _, _ := strings.Cut(path.Base(name), ":")
	if dottedClaude.match(bare) {
		bare = strings.ReplaceAll(bare, ".", "-")
	}
	i := slices.IndexFunc(families(), func(f family) bool { return f.Names.match(bare) || f.Names.match(name) })
	if i < 0 {
		return Abilities{}
	}
	abilities := families()[i].Abilities
	if strings.Contains(name, "/") && abilities.Temperature != "" {
		// A gateway translates each request, so the rules of Chat Completions for
		// OpenAI's reasoning models do not apply.
		abilities.Thinking = cmp.Or(abilities.Thinking, "level")
		abilities.ChatToolsBarReasoning = false
	}
	return abilities
}

func replacement(vendor, name string) string {
	for _, retired := range retirements() {
		if retired.Vendor == vendor && retired.Names.match(name) {
			return retired.Replacement
		}
	}
	return ""
}

// ModelNames returns the models that a vendor still offers, its default first.
func ModelNames(vendor Vendor) (names []string) {
	for row := range rowsWithPrefix(vendor.Name + ",") {
		name := row[nameColumn]
		if name != vendor.DefaultModel && row[withdrawnColumn] == "" && replacement(vendor.Name, name) == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if vendor.DefaultModel != "" {
		names = slices.Insert(names, 0, vendor.DefaultModel)
	}
	return slices.Compact(names)
}
