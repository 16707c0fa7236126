// Package demo is the support crew of "freshet demo": real agents and tools on
// a scripted model.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// Prompt is what the demo asks first.
const Prompt = "Where is order 7?"

const wordDelay = 30 * time.Millisecond

type orderID struct {
	ID int `json:"id" jsonschema:"the order's number"`
}

type order struct {
	ID      int    `json:"id"`
	Item    string `json:"item"`
	Carrier string `json:"carrier"`
}

// Agent returns the support agent, with its sub-agent.
func Agent() *freshet.Agent {
	lookup := tool.Func("order", "Look up an order", func(_ context.Context, in orderID) (order, error) {
		return order{in.ID, "rain jacket", "river barge"}, nil
	})
	refund := tool.Func("refund", "Refund an order", func(_ context.Context, in orderID) (string, error) {
		return fmt.Sprintf("refunded order %d", in.ID), nil
	})
	refund.Approval = true
	return &freshet.Agent{
		Name: "support", Description: "Helps customers of a web shop (scripted)",
		Model: scripted(support), Tools: []tool.Tool{lookup, refund},
		Agents: []*freshet.Agent{{Name: "shipping", Description: "Knows when parcels arrive", Model: scripted(shipping)}},
	}
}

// scripted makes a model of a script that reads the user's last message and the
// tool results since.
func scripted(script func(asked string, results []llm.Message) freshettest.Reply) llm.Model {
	return freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		var asked string
		var results []llm.Message
		for _, m := range req.Messages {
			switch m.Role {
			case llm.User:
				asked, results = m.Text(), nil
			case llm.Tool:
				results = append(results, m)
			}
		}
		reply := script(asked, results)
		reply.Delay = wordDelay
		return reply
	})
}

var number = regexp.MustCompile(`[1-9]\d{0,5}`)

func support(asked string, results []llm.Message) freshettest.Reply {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(asked), word) })
	}
	id := `{"id":` + cmp.Or(number.FindString(asked), "7") + `}`
	switch refund := mentions("refund", "money back"); {
	case refund && len(results) == 0:
		reply := freshettest.Call("refund", id)
		reply.Text = "I can do that, once a person has approved it."
		return reply
	case refund && results[0].IsError:
		return freshettest.Say("The refund was not approved, so nothing has changed.")
	case refund:
		return freshettest.Say("Done: " + results[0].Text() + ".")
	case !mentions("order", "parcel", "where"):
		return freshettest.Say(`I am a **scripted** model, and know two things: "Where is order 7?" and "Please refund order 7".`)
	case len(results) == 0:
		reply := freshettest.Call("order", id)
		reply.Reasoning = "I should look the order up before I answer."
		return reply
	}
	var found order
	if err := jsonx.Unmarshal([]byte(results[0].Text()), &found); err != nil {
		return freshettest.Say("I could not look that order up.")
	}
	if len(results) == 1 {
		return freshettest.Call("shipping", fmt.Sprintf(`{"task":"When does order %d arrive by %s?"}`, found.ID, found.Carrier))
	}
	return freshettest.Say(fmt.Sprintf("Order %d, a %s, is on its way by %s. %s", found.ID, found.Item, found.Carrier, results[1].Text()))
}

func shipping(string, []llm.Message) freshettest.Reply {
	return freshettest.Say("The river is high and fast, so it arrives tomorrow before noon.")
}
