package freshet_test

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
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

func ExampleInput_thread() {
	ctx := context.Background()
	// This model answers with the first thing that it was told.
	model := freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		return freshettest.Say("You said: " + req.Messages[0].Text())
	})
	agent := &freshet.Agent{Name: "guide", Model: model}

	rt := freshet.New(nil)
	first, err := rt.Run(ctx, agent, freshet.Input{Prompt: "I live in Oslo."})
	if err != nil {
		log.Fatal(err)
	}
	second, err := rt.Run(ctx, agent, freshet.Input{Thread: first.ThreadID, Prompt: "Where do I live?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(second.Output)
	// Output: You said: I live in Oslo.
}

func ExampleAgent_outputSchema() {
	ctx := context.Background()
	schema := `{"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}`
	// The first answer does not fit, so the model is asked again.
	model := freshettest.NewModel(freshettest.Say(`{"town": "Oslo"}`), freshettest.Say(`{"city": "Oslo"}`))
	agent := &freshet.Agent{Name: "atlas", Model: model, OutputSchema: []byte(schema)}

	result, err := freshet.New(nil).Run(ctx, agent, freshet.Input{Prompt: "What is the capital of Norway?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
	// Output: {"city":"Oslo"}
}

func ExampleAgent_subagents() {
	ctx := context.Background()
	researcher := &freshet.Agent{
		Name:        "researcher",
		Description: "Finds facts",
		Model:       freshettest.NewModel(freshettest.Say("It rains on most days.")),
	}
	// The writer's model sees the researcher as a tool that takes a task.
	model := freshettest.NewModel(freshettest.Call("researcher", `{"task": "How wet is Bergen?"}`), freshettest.Say("Pack a raincoat."))
	writer := &freshet.Agent{Name: "writer", Model: model, Agents: []*freshet.Agent{researcher}}

	result, err := freshet.New(nil).Run(ctx, writer, freshet.Input{Prompt: "Write a tip for Bergen."})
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
	// researcher: It rains on most days.
	// Pack a raincoat.
}

// A tool without a Run function is for the caller to run.
func ExampleToolResult() {
	ctx := context.Background()
	locate := tool.Tool{Name: "locate", Description: "Where the user's phone is"}
	model := freshettest.NewModel(freshettest.Call("locate", `{}`), freshettest.Say("You are in Oslo."))
	agent := &freshet.Agent{Name: "guide", Model: model, Tools: []tool.Tool{locate}}

	rt := freshet.New(nil)
	result, err := rt.Run(ctx, agent, freshet.Input{Prompt: "Where am I?"})
	if err != nil {
		log.Fatal(err)
	}
	// The run is over. The next one brings a result for each call.
	next := freshet.Input{Thread: result.ThreadID}
	for _, call := range result.PendingToolCalls {
		fmt.Println("running", call.Name)
		next.ToolResults = append(next.ToolResults, freshet.ToolResult{ID: call.ID, Content: "Oslo"})
	}
	result, err = rt.Run(ctx, agent, next)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
	// Output:
	// running locate
	// You are in Oslo.
}

// One runtime stops in the middle of a run, and another finishes it without paying again.
// After a crash it is the same, once [Options.HeartbeatTimeout] has passed.
func ExampleRuntime_Recover() {
	ctx := context.Background()
	// A store on disk, such as package sqlite's, also outlasts the process.
	store := thread.NewMemory(nil)
	pay := tool.Func("pay", "Pay the bill", func(context.Context, struct{}) (string, error) {
		fmt.Println("paying")
		return "paid", nil
	})
	// The first model is still thinking about its answer when its runtime stops.
	slow := freshettest.NewModel(freshettest.Call("pay", `{}`), freshettest.Reply{Text: "Well…", Delay: time.Hour})
	agent := &freshet.Agent{Name: "clerk", Model: slow, Tools: []tool.Tool{pay}}

	first := freshet.New(&freshet.Options{Store: store})
	run, err := first.Start(ctx, agent, freshet.Input{Prompt: "Pay my bill."})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == agui.ToolCallResult {
			break
		}
	}
	if err := first.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}

	// A runtime recovers the runs of the agents that it knows by name.
	agent = &freshet.Agent{Name: "clerk", Model: freshettest.NewModel(freshettest.Say("Your bill is paid.")), Tools: []tool.Tool{pay}}
	second := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{agent}})
	runs, err := second.Recover(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range runs {
		result, err := run.Wait(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Output)
	}
	// Output:
	// paying
	// Your bill is paid.
}

func ExampleMiddleware() {
	ctx := context.Background()
	cardNumber := regexp.MustCompile(`\d{16}`)
	// Neither the model nor the store gets a card number from a tool.
	hideCards := freshet.Middleware{
		Tool: func(next freshet.ToolHandler) freshet.ToolHandler {
			return func(ctx context.Context, req *freshet.ToolRequest) (string, error) {
				result, err := next(ctx, req)
				return cardNumber.ReplaceAllString(result, "[hidden]"), err
			}
		},
	}
	account := tool.Func("account", "The user's account", func(context.Context, struct{}) (string, error) {
		return "pays with card 4111111111111111", nil
	})
	model := freshettest.NewModel(freshettest.Call("account", `{}`), freshettest.Say("You pay by card."))
	agent := &freshet.Agent{Name: "support", Model: model, Tools: []tool.Tool{account}, Middleware: []freshet.Middleware{hideCards}}

	result, err := freshet.New(nil).Run(ctx, agent, freshet.Input{Prompt: "How do I pay?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.IntermediateSteps[0].ToolResult)
	fmt.Println(result.Output)
	// Output:
	// pays with card [hidden]
	// You pay by card.
}
