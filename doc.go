// Package freshet runs AI agents and streams everything they do.
//
// An [Agent] is a model with instructions and tools. A [Runtime] starts runs
// of agents on threads, and a [Run] gives a run's events as they happen and
// its [Result]:
//
//	agent := &freshet.Agent{Name: "guide", Model: anthropic.New("claude-sonnet-5-6", nil)}
//	run, err := freshet.New(nil).Start(ctx, agent, freshet.Input{Prompt: "Umbrella in Oslo?"})
//	if err != nil {
//		return err
//	}
//	for event, err := range run.Events(ctx) {
//		if err != nil {
//			return err
//		}
//		if event.Type == agui.TextMessageContent {
//			fmt.Print(event.Delta)
//		}
//	}
//
// Every step is stored in the thread's log before it takes effect. With a
// durable store, a run therefore carries on after a crash ([Runtime.Recover]),
// no finished tool call is repeated, and a listener can rejoin at any time.
//
// [Middleware] wraps a run's input, its model calls, its tool calls and its answer.
//
// This package links no provider, driver or server. Import the ones you use.
package freshet
