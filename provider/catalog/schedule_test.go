package catalog

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// costAt returns what a call costs at a time, given as in RFC 3339.
func costAt(t *testing.T, at string, price *llm.Price, usage llm.Usage) (cost float64) {
	when, err := time.Parse(time.RFC3339, at)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(when))
		cost = price.Cost(usage)
	})
	return cost
}

func TestPricesByHourAndLength(t *testing.T) {
	const monday = "2027-01-04T12:00:00Z"
	for _, tc := range []struct {
		vendor, model, at string
		input             int
		perMillion        float64
	}{
		{"deepseek", "deepseek-v4-pro", "2027-01-04T00:59:59Z", 1000, 0.66},
		{"deepseek", "deepseek-v4-pro", "2027-01-04T01:00:00Z", 1000, 1.32},
		{"deepseek", "deepseek-v4-pro", "2027-01-04T09:59:59Z", 1000, 1.32},
		{"deepseek", "deepseek-v4-pro", "2027-01-04T23:59:59Z", 1000, 0.66},
		{"deepseek", "deepseek-v4-pro", "2027-01-10T02:00:00Z", 1000, 0.66}, // a Sunday
		{"anthropic", "claude-haiku-5-5", monday, 100_000, 0.1},
		{"anthropic", "claude-haiku-5-5", monday, 100_001, 0.5},
		{"xai", "grok-4.5", monday, 199_999, 2},
		{"xai", "grok-4.5", monday, 200_000, 4},
		{"openai", "gpt-6.1-sol", monday, 272_001, 4},
		{"qwen", "qwen3.7-flash", monday, 1000, 0.03},
		{"qwen", "qwen3.7-flash", monday, 300_000, 0.2},
		{"google", "gemini-flash-latest", monday, 1000, 1.5},
	} {
		cost := costAt(t, tc.at, LookupModel(tc.vendor, tc.model).Price, llm.Usage{InputTokens: tc.input})
		if got := cost * 1e6 / float64(tc.input); math.Abs(got-tc.perMillion) > 1e-9 {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestAnnouncedPriceBeginsOnItsDate(t *testing.T) {
	table := modelData
	t.Cleanup(func() { modelData = table })
	modelData = "openai,m,1000,,,1,2,0,0,,,,\nopenai,m,1000,,,3,6,0,0,,2027-03-01,,\n"
	price := LookupModel("openai", "m").Price
	for at, want := range map[string]float64{"2027-02-28T23:59:59Z": 2, "2027-03-01T00:00:00Z": 6} {
		if got := costAt(t, at, price, llm.Usage{OutputTokens: 1e6}); got != want {
			t.Errorf("%s: got %v, want %v", at, got, want)
		}
	}
}

func TestEveryModelHasAnUnconditionalPriceFirst(t *testing.T) {
	seen := map[string]bool{}
	for _, vendor := range Vendors() {
		for row := range rowsWithPrefix(vendor.Name + ",") {
			if len(row) != hoursColumn+1 {
				t.Fatalf("%q has %d fields", row, len(row))
			}
			name := vendor.Name + "/" + row[nameColumn]
			if !seen[name] && row[aboveColumn]+row[sinceColumn]+row[daysColumn]+row[hoursColumn] != "" {
				t.Errorf("the first row of %s has a condition", name)
			}
			seen[name] = true
		}
	}
}
