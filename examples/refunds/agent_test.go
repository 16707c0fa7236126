package refunds_test

import (
	"slices"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/examples/refunds"
	"github.com/freshet-run/freshet/freshettest"
)

func TestRefundWaitsForApproval(t *testing.T) {
	model := freshettest.NewModel(
		freshettest.Call("refund", `{"id": 7}`),
		freshettest.Say("Your money is on its way."),
	)
	var paid []int
	agent := refunds.NewAgent(model, func(order int) error {
		paid = append(paid, order)
		return nil
	})
	rt := freshet.New(nil)
	run := func(in freshet.Input) *freshet.Result {
		t.Helper()
		result, err := rt.Run(t.Context(), agent, in)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}

	asked := run(freshet.Input{Thread: "t1", Prompt: "Refund order 7."})
	if len(asked.Interrupts) != 1 || len(paid) != 0 {
		t.Fatalf("before approval: %d questions, and paid %v", len(asked.Interrupts), paid)
	}

	run(freshet.Input{Thread: "t1", Resume: []agui.Resume{freshet.Approve(asked.Interrupts[0].ID, nil)}})
	if !slices.Equal(paid, []int{7}) {
		t.Errorf("paid %v, want order 7 once", paid)
	}

	// The model keeps its requests, so a test can check what it was told.
	told := model.Requests()[1].Messages
	if got := told[len(told)-1].Text(); got != "refunded" {
		t.Errorf("the model read %q", got)
	}
}
