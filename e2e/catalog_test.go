package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

// budgetedCost runs an Anthropic model under budget.usd, and returns the cost that is reported.
func budgetedCost(t *testing.T, model string, usage llm.Usage) float64 {
	t.Helper()
	mock := mockprovider.New(t, mockprovider.Anthropic, mockprovider.Reply{Text: "Hello", Usage: &usage})
	p := newProject(t, fmt.Sprintf("providers:\n  anthropic: {baseURL: %q, apiKey: %s}\nagents:\n  helper: {model: anthropic/%s, budget: {usd: 1}}\n",
		mock.URL(), mockprovider.Key, model))
	var result struct{ Usage struct{ CostUSD float64 } }
	if err := json.Unmarshal([]byte(p.ok("run", "--format", "json", "Hi")), &result); err != nil {
		t.Fatal(err)
	}
	return result.Usage.CostUSD
}

func TestDollarBudgetWithTheReadmesModel(t *testing.T) {
	if got := budgetedCost(t, "claude-sonnet-5-6", llm.Usage{InputTokens: 1000, OutputTokens: 100}); math.Abs(got-0.003) > 1e-9 {
		t.Errorf("got a cost of %v, want 0.003", got)
	}
}

func TestLongPromptsCostMore(t *testing.T) {
	if got := budgetedCost(t, "claude-haiku-5-5", llm.Usage{InputTokens: 150_000, OutputTokens: 1000}); math.Abs(got-0.0775) > 1e-9 {
		t.Errorf("got a cost of %v, want 0.0775", got)
	}
}
