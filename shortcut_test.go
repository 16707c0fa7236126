package freshet_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/socket"
)

// A hastyClient is a connection that can hurry, and the loop that writes to it.
type hastyClient struct {
	net.Conn
	behind    func(received int) bool
	failAfter int // tokens; 0 for never

	hurrying         bool
	text             strings.Builder
	tokens, hurried  int
	unflushed, ended bool
}

func (c *hastyClient) Hurry() bool {
	c.hurrying = c.behind == nil || !c.behind(c.tokens)
	return c.hurrying
}

func (c *hastyClient) Relax() { c.hurrying = false }

func (c *hastyClient) read(t *testing.T, run *freshet.Run) {
	flush := func() error {
		if c.unflushed = false; c.failAfter > 0 && c.tokens >= c.failAfter {
			return errors.New("the client has gone")
		}
		return nil
	}
	for event, err := range run.Batched(socket.ConnContext(context.Background(), c), flush) {
		c.ended = event.Type == agui.RunFinished && err == nil
		if c.hurrying && (c.unflushed || event.Delta == "") {
			t.Errorf("%s took the shortcut, and not as a lone token", event.Type)
		}
		if c.unflushed = true; event.Type == agui.TextMessageContent {
			c.tokens++
			c.text.WriteString(event.Delta)
			if c.hurrying {
				c.hurried++
			}
		}
	}
}

func TestLoneTokensTakeTheShortcut(t *testing.T) {
	const answer = "a b c d e f g h i j k l m n o p q r s t"
	start := func(t *testing.T, delay time.Duration) *freshet.Run {
		agent := &freshet.Agent{Name: "guide", Model: freshettest.NewModel(freshettest.Reply{Text: answer, Delay: delay})}
		run, err := freshet.New(nil).Start(t.Context(), agent, freshet.Input{Prompt: "Spell"})
		if err != nil {
			t.Fatal(err)
		}
		return run
	}
	for name, test := range map[string]struct {
		delay   time.Duration
		behind  func(int) bool
		hurried int
	}{
		"at a model's pace":      {delay: 20 * time.Millisecond, hurried: 18},
		"in a burst":             {delay: time.Microsecond},
		"while the client lags":  {delay: 20 * time.Millisecond, behind: func(n int) bool { return n >= 5 && n < 15 }, hurried: 8},
		"if the client is stuck": {delay: 20 * time.Millisecond, behind: func(int) bool { return true }},
	} {
		inBubble(t, name, func(t *testing.T) {
			client := &hastyClient{behind: test.behind}
			client.read(t, start(t, test.delay))
			equal(t, []any{client.text.String(), client.hurried, client.ended}, []any{answer, test.hurried, true})
		})
	}
	inBubble(t, "not before a crowd", func(t *testing.T) {
		run, clients := start(t, time.Second), make([]hastyClient, 5)
		var group sync.WaitGroup
		for i := range clients {
			group.Go(func() { clients[i].read(t, run) })
		}
		group.Wait()
		for i := range clients {
			equal(t, []any{clients[i].text.String(), clients[i].hurried}, []any{answer, 0})
		}
	})
	inBubble(t, "until a write fails", func(t *testing.T) {
		client, run, began := &hastyClient{failAfter: 10}, start(t, time.Second), time.Now()
		client.read(t, run)
		equal(t, []any{client.tokens, time.Since(began)}, []any{10, 10 * time.Second})
		equal(t, wait(t, run, freshet.FinishStop).Output, answer)
	})
}

// A server ends a request's context when its keep-alive cannot be written.
func TestAClientThatStallsWhileTheModelIsSilentHasNotLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := &freshet.Agent{Name: "guide", Model: freshettest.NewModel(freshettest.Reply{Text: "Late", Delay: 3 * time.Minute})}
		run, err := freshet.New(nil).Start(t.Context(), agent, freshet.Input{Prompt: "Think", Attended: true})
		if err != nil {
			t.Fatal(err)
		}
		request, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		run.Batched(request, func() error {
			if request.Err() != nil {
				return os.ErrDeadlineExceeded
			}
			return nil
		})(func(*agui.Event, error) bool { return true })
		wait(t, run, freshet.FinishStop)
	})
}
