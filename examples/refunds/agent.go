// Package refunds is an agent whose tests need no provider: see agent_test.go.
package refunds

import (
	"context"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// NewAgent takes its model and what it acts on, so that a test can pass its own.
func NewAgent(model llm.Model, payBack func(order int) error) *freshet.Agent {
	type order struct {
		ID int `json:"id" jsonschema:"The order's number"`
	}
	refund := tool.Func("refund", "Refund an order", func(_ context.Context, in order) (string, error) {
		return "refunded", payBack(in.ID)
	})
	refund.Approval = true
	return &freshet.Agent{Name: "refunds", Model: model, Tools: []tool.Tool{refund}}
}
