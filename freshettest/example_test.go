package freshettest_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
)

func ExampleNewModelFunc() {
	echo := freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		return freshettest.Say(strings.ToUpper(req.Messages[len(req.Messages)-1].Text()))
	})

	ctx := context.Background()
	run, err := freshet.New(nil).Start(ctx, &freshet.Agent{Name: "echo", Model: echo}, freshet.Input{Prompt: "Anyone there?"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output)
	// Output: ANYONE THERE?
}
