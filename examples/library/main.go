// An agent with one tool, streamed to the terminal. It needs ANTHROPIC_API_KEY.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/tool"
)

func main() {
	weather := tool.Func("weather", "Current weather in a city", func(_ context.Context, in struct{ City string }) (string, error) {
		return "Rain in " + in.City + ", 9°C", nil
	})
	agent := &freshet.Agent{Name: "guide", Model: anthropic.New("claude-sonnet-5-6", nil), Tools: []tool.Tool{weather}}

	ctx := context.Background()
	run, err := freshet.New(nil).Start(ctx, agent, freshet.Input{Prompt: "Do I need an umbrella in Oslo?"})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == agui.TextMessageContent {
			fmt.Print(event.Delta)
		}
	}
	fmt.Println()
}
