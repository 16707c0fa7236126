// Package demo has the agents of "freshet demo". They and their tools are real, and their
// model is scripted.
package demo

import (
	"context"
	"fmt"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

// Prompt is what the demo asks first.
const Prompt = "Where is order 7?"

// Welcome returns what the console says of the demo.
func Welcome() server.Welcome {
	return server.Welcome{
		Notice: "**The model here is scripted;** all else is real. For a real one, set `ANTHROPIC_API_KEY` or `OPENAI_API_KEY` and run `freshet serve`.",
		Prompts: map[string][]server.Prompt{
			"support": {
				{Text: Prompt, Shows: "Calls a tool, then a sub-agent"},
				{Text: "Please refund order 7", Shows: "Waits for your approval"},
				{Text: "What is your returns policy?", Shows: "A long answer: reload the page in the middle"},
			},
			"triage": {
				{Text: `{"complaint":"My jacket arrived torn, and I leave tomorrow","order":7}`, Shows: "Typed fields, filling in as they stream"},
			},
		},
	}
}

type orderID struct {
	ID int `json:"id" jsonschema:"the order's number"`
}

type order struct {
	ID      int    `json:"id"`
	Item    string `json:"item"`
	Carrier string `json:"carrier"`
	Status  string `json:"status"`
}

func lookUp(ctx context.Context, in orderID) (order, error) {
	found := order{in.ID, "rain jacket", "river barge", "shipped"}
	return found, tool.CallFrom(ctx).UpdateState(func(state map[string]any) error {
		state["order"] = found
		return nil
	})
}

func refund(_ context.Context, in orderID) (string, error) {
	return fmt.Sprintf("refunded order %d", in.ID), nil
}

type parcel struct {
	Seen    string `json:"lastSeen"`
	Arrives string `json:"arrives"`
}

func track(context.Context, orderID) (parcel, error) {
	return parcel{"the upper lock", "tomorrow before noon"}, nil
}

// Agents returns the support agent, whose runs go to hook, and a typed agent.
func Agents(hook freshet.Observer) ([]*freshet.Agent, error) {
	triaging, err := signature.Parse(`complaint:string, order?:number -> reply:string, urgency:class "low, high", tags:string[]`)
	if err != nil {
		return nil, err
	}
	refunding := tool.Func("refund", "Refund an order", refund)
	refunding.Approval = true
	return []*freshet.Agent{{
		Name: "support", Description: "Helps the customers of a web shop.",
		Model: scripted(support), Observer: hook,
		Tools: []tool.Tool{tool.Func("order", "Look up an order", lookUp), refunding},
		Agents: []*freshet.Agent{{
			Name: "shipping", Description: "Knows when parcels arrive.",
			Model: scripted(shipping), Tools: []tool.Tool{tool.Func("track", "Find an order's parcel", track)},
		}},
	}, {
		Name: "triage", Description: "Sorts a complaint and drafts a reply.",
		Model: scripted(triage), Signature: triaging,
	}}, nil
}
