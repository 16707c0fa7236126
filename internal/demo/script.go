package demo

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

const wordDelay = 30 * time.Millisecond

//go:embed returns.md
var returnsPolicy string

// A turn is what a script knows: the user's last message, and the tool results
// since.
type turn struct {
	asked   string
	results []llm.Message
}

func (t turn) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(t.asked), word) })
}

// callOnOrder calls a tool with the first number in the user's message.
func (t turn) callOnOrder(tool string) freshettest.Reply {
	number := regexp.MustCompile(`[1-9]\d{0,5}`).FindString(t.asked)
	return freshettest.Call(tool, `{"id":`+cmp.Or(number, "7")+`}`)
}

func scripted(script func(turn) freshettest.Reply) llm.Model {
	return freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		var t turn
		for _, m := range req.Messages {
			switch m.Role {
			case llm.User:
				t = turn{asked: m.Text()}
			case llm.Tool:
				t.results = append(t.results, m)
			}
		}
		reply := script(t)
		reply.Delay = wordDelay
		return reply
	})
}

func support(t turn) freshettest.Reply {
	switch {
	case t.mentions("policy", "return"):
		return freshettest.Say(returnsPolicy)
	case t.mentions("refund", "money back"):
		return refundOrder(t)
	case t.mentions("order", "parcel", "where"):
		return findOrder(t)
	}
	return freshettest.Say("I am a **scripted** model, and know only three things:\n\n" +
		"- Where is order 7?\n- Please refund order 7\n- What is your returns policy?")
}

func refundOrder(t turn) freshettest.Reply {
	switch {
	case len(t.results) == 0:
		reply := t.callOnOrder("refund")
		reply.Text = "I can do that, once a person has approved it."
		return reply
	case t.results[0].IsError:
		return freshettest.Say("The refund was not approved, so nothing has changed.")
	}
	return freshettest.Say("Done: I have " + t.results[0].Text() + ".")
}

func findOrder(t turn) freshettest.Reply {
	if len(t.results) == 0 {
		reply := t.callOnOrder("order")
		reply.Reasoning = "I should look the order up before I answer."
		return reply
	}
	var found order
	if err := jsonx.Unmarshal([]byte(t.results[0].Text()), &found); err != nil {
		return freshettest.Say("I could not look that order up.")
	}
	if len(t.results) == 1 {
		return freshettest.Call("shipping", fmt.Sprintf(`{"task":"When does order %d arrive?"}`, found.ID))
	}
	return freshettest.Say(fmt.Sprintf("Order %d, a %s, is on its way by %s. %s", found.ID, found.Item, found.Carrier, t.results[1].Text()))
}

func shipping(t turn) freshettest.Reply {
	if len(t.results) == 0 {
		return t.callOnOrder("track")
	}
	var found parcel
	if err := jsonx.Unmarshal([]byte(t.results[0].Text()), &found); err != nil {
		return freshettest.Say("I could not find the parcel.")
	}
	return freshettest.Say(fmt.Sprintf("It has passed %s, and arrives %s.", found.Seen, found.Arrives))
}

func triage(t turn) freshettest.Reply {
	if t.mentions("torn", "broken", "damaged") {
		return freshettest.Say("Reply: I am sorry that it reached you in that state. A new one leaves our warehouse today by express, " +
			"and you need not send the damaged one back.\nUrgency: high\nTags:\n- damage\n- replacement\n- express")
	}
	return freshettest.Say("Reply: Thank you for telling us. Someone will look into it and write to you within a day.\nUrgency: low\nTags:\n- general")
}
