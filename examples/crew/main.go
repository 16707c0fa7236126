// A crew with typed input and output: one agent answers a complaint, and asks
// another about the shop's policy. It needs ANTHROPIC_API_KEY.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/signature"
)

type complaint struct {
	Text string `json:"complaint"`
}

type triage struct {
	Reply   string   `json:"reply" jsonschema:"Two sentences at most"`
	Urgency string   `json:"urgency" class:"low, high"`
	Tags    []string `json:"tags"`
}

func main() {
	fields, err := signature.For[complaint, triage]()
	if err != nil {
		log.Fatal(err)
	}
	policy := &freshet.Agent{
		Name:        "policy",
		Description: "Knows what the shop owes a customer",
		Model:       anthropic.New("claude-haiku-5-5", nil),
		System:      "Damaged goods are replaced within 30 days. Late parcels ship free.",
	}
	desk := &freshet.Agent{
		Name:      "desk",
		Model:     anthropic.New("claude-sonnet-5-6", nil),
		System:    "Answer complaints. Check the policy before you promise anything.",
		Signature: fields,
		Agents:    []*freshet.Agent{policy},
	}

	ctx := context.Background()
	run, err := freshet.New(nil).Start(ctx, desk, freshet.Input{Fields: complaint{"My new rain jacket leaks."}})
	if err != nil {
		log.Fatal(err)
	}
	// If an answer does not fit the type, the run asks the model again.
	out, err := freshet.Output[triage](ctx, run)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\nurgency %s, tags %q\n", out.Reply, out.Urgency, out.Tags)
}
