package freshet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

// These examples use a scripted model. A real one comes from a provider's
// package, as in anthropic.New("claude-sonnet-5-6", nil).
func ExampleRuntime_Start() {
	ctx := context.Background()
	agent := &freshet.Agent{Name: "guide", Model: freshettest.NewModel(freshettest.Say("Take an umbrella."))}

	run, err := freshet.New(nil).Start(ctx, agent, freshet.Input{Prompt: "Rain in Oslo?"})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == agui.TextMessageContent {
			fmt.Printf("%q\n", event.Delta)
		}
	}
	// Output:
	// "Take "
	// "an "
	// "umbrella."
}

func ExampleAgent_tools() {
	ctx := context.Background()
	weather := tool.Func("weather", "Current weather in a city", func(_ context.Context, in struct{ City string }) (string, error) {
		return "rain in " + in.City, nil
	})
	model := freshettest.NewModel(freshettest.Call("weather", `{"City": "Oslo"}`), freshettest.Say("Take an umbrella."))
	agent := &freshet.Agent{Name: "guide", Model: model, Tools: []tool.Tool{weather}}

	result, err := freshet.New(nil).Run(ctx, agent, freshet.Input{Prompt: "Rain in Oslo?"})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.IntermediateSteps {
		if step.Type == "tool" {
			fmt.Printf("%s: %s\n", step.ToolName, step.ToolResult)
		}
	}
	fmt.Println(result.Output)
	// Output:
	// weather: rain in Oslo
	// Take an umbrella.
}

func ExampleApprove() {
	ctx := context.Background()
	refund := tool.Func("refund", "Refund an order", func(_ context.Context, in struct{ Order int }) (string, error) {
		fmt.Println("refunding order", in.Order)
		return "refunded", nil
	})
	refund.Approval = true
	model := freshettest.NewModel(freshettest.Call("refund", `{"Order": 7}`), freshettest.Say("Your money is on its way."))
	agent := &freshet.Agent{Name: "support", Model: model, Tools: []tool.Tool{refund}}

	rt := freshet.New(nil)
	for in := (freshet.Input{Prompt: "Refund order 7."}); ; {
		result, err := rt.Run(ctx, agent, in)
		if err != nil {
			log.Fatal(err)
		}
		if result.FinishReason != freshet.FinishInterrupt {
			fmt.Println(result.Output)
			return
		}
		// The run is over. Another, now or next week, brings the answers.
		in = freshet.Input{Thread: result.ThreadID}
		for _, interrupt := range result.Interrupts {
			fmt.Println(interrupt.Message)
			in.Resume = append(in.Resume, freshet.Approve(interrupt.ID, nil))
		}
	}
	// Output:
	// Allow refund to run?
	// refunding order 7
	// Your money is on its way.
}

func ExampleOutput() {
	ctx := context.Background()
	type Review struct{ Text string }
	type Verdict struct {
		Mood  string `class:"happy, unhappy"`
		Stars int    `type:"number(min 1, max 5)"`
	}
	fields, err := signature.For[Review, Verdict]()
	if err != nil {
		log.Fatal(err)
	}
	// The first answer does not fit, so the model is asked again.
	model := freshettest.NewModel(freshettest.Say("Mood: happy\nStars: 11"), freshettest.Say("Mood: happy\nStars: 5"))
	agent := &freshet.Agent{Name: "critic", Model: model, Signature: fields}

	run, err := freshet.New(nil).Start(ctx, agent, freshet.Input{Fields: Review{"Dry all week in Bergen."}})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := freshet.Output[Verdict](ctx, run)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", verdict)
	// Output: {Mood:happy Stars:5}
}
