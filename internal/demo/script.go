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

// An exchange is what a script knows: the user's last message, and the tool results since.
type exchange struct {
	asked   string
	results []llm.Message
}

func (e exchange) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(e.asked), word) })
}

// callOnOrder calls a tool with the first number in the user's message.
func (e exchange) callOnOrder(tool string) freshettest.Reply {
	number := regexp.MustCompile(`[1-9]\d{0,5}`).FindString(e.asked)
	return freshettest.Call(tool, `{"id":`+cmp.Or(number, "7")+`}`)
}

func scripted(script func(exchange) freshettest.Reply) llm.Model {
	return freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		var e exchange
		for _, m := range req.Messages {
			switch m.Role {
			case llm.User:
				e = exchange{asked: m.Text()}
			case llm.Tool:
				e.results = append(e.results, m)
			}
		}
		reply := script(e)
		reply.Delay = wordDelay
		return reply
	})
}

func support(e exchange) freshettest.Reply {
	switch {
	case e.mentions("policy", "return"):
		return freshettest.Say(returnsPolicy)
	case e.mentions("refund", "money back"):
		return refundOrder(e)
	case e.mentions("order", "parcel", "where"):
		return findOrder(e)
	}
	return freshettest.Say("I am a **scripted** model, and know only three things:\n\n" +
		"- Where is order 7?\n- Please refund order 7\n- What is your returns policy?")
}

func refundOrder(e exchange) freshettest.Reply {
	switch {
	case len(e.results) == 0:
		reply := e.callOnOrder("refund")
		reply.Text = "I can do that, once a person has approved it."
		return reply
	case e.results[0].IsError:
		return freshettest.Say("The refund was not approved, so nothing has changed.")
	}
	return freshettest.Say("Done: I have " + e.results[0].Text() + ".")
}

func findOrder(e exchange) freshettest.Reply {
	if len(e.results) == 0 {
		reply := e.callOnOrder("order")
		reply.Reasoning = "I should look the order up before I answer."
		return reply
	}
	var found order
	if err := jsonx.Unmarshal([]byte(e.results[0].Text()), &found); err != nil {
		return freshettest.Say("I could not look that order up.")
	}
	if len(e.results) == 1 {
		return freshettest.Call("shipping", fmt.Sprintf(`{"task":"When does order %d arrive?"}`, found.ID))
	}
	return freshettest.Say(fmt.Sprintf("Order %d, a %s, is on its way by %s. %s", found.ID, found.Item, found.Carrier, e.results[1].Text()))
}

func shipping(e exchange) freshettest.Reply {
	if len(e.results) == 0 {
		return e.callOnOrder("track")
	}
	var found parcel
	if err := jsonx.Unmarshal([]byte(e.results[0].Text()), &found); err != nil {
		return freshettest.Say("I could not find the parcel.")
	}
	return freshettest.Say(fmt.Sprintf("It has passed %s, and arrives %s.", found.Seen, found.Arrives))
}

func triage(e exchange) freshettest.Reply {
	if e.mentions("torn", "broken", "damaged") {
		return freshettest.Say("Reply: I am sorry that it reached you in that state. A new one leaves our warehouse today by express, " +
			"and you need not send the damaged one back.\nUrgency: high\nTags:\n- damage\n- replacement\n- express")
	}
	return freshettest.Say("Reply: Thank you for telling us. Someone will look into it and write to you within a day.\nUrgency: low\nTags:\n- general")
}
