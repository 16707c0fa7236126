package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/thread"
)

// recalledRuns is how many of a thread's last runs are shown when a chat goes on with it.
const recalledRuns = 3

// load reads the chat's thread, and notes what it is waiting on.
func (c *chat) load(ctx context.Context) (*freshet.Thread, error) {
	whole, err := c.rt.Threads(c.agent.Store).Get(ctx, c.thread)
	if err == nil {
		c.waiting = whole.Runs[len(whole.Runs)-1].Interrupts
	}
	return whole, err
}

// recall shows the last runs of the thread that --thread names.
func (c *chat) recall(ctx context.Context) error {
	if c.thread == "" {
		return nil
	}
	whole, err := c.load(ctx)
	if errors.Is(err, freshet.ErrNotFound) {
		c.remark("[thread %s is new]", c.thread)
		return nil
	}
	if err != nil {
		return err
	}
	earlier := max(len(whole.Runs)-recalledRuns, 0)
	if earlier > 0 {
		c.remark("[the thread began earlier; freshet threads show prints all of it]")
	}
	for _, past := range whole.Runs[earlier:] {
		if err := c.replay(ctx, past); err != nil {
			return err
		}
	}
	if whole.Status == thread.Running {
		c.remark("[this run is not over; it finishes before your next message]")
	}
	return nil
}

// replay prints a past run as it looked then.
func (c *chat) replay(ctx context.Context, past *freshet.Result) error {
	run, err := c.rt.Threads(c.agent.Store).Run(ctx, c.thread, past.RunID)
	if err != nil {
		return err
	}
	events, err := run.Replay(ctx)
	if err != nil {
		return err
	}
	if past.Input != "" {
		fmt.Fprintf(c.err, "\n%s%s\n", terminal.Bold(c.err, "> "), terminal.Line(past.Input, 400))
	}
	printer := terminal.NewPrinter(c.err, c.err)
	for i := range events {
		printer.Print(&events[i])
	}
	if err := printer.Flush(); err != nil {
		return err
	}
	if past.Error != "" {
		c.remark("[%s]", past.Error)
	}
	return nil
}

// sayHowToGoOn prints the command that picks the conversation up.
func (c *chat) sayHowToGoOn(ctx context.Context) {
	if c.thread == "" {
		return
	}
	if reflect.TypeOf(cmp.Or(c.agent.Store, c.setup.Store)) == reflect.TypeOf(thread.NewNone()) {
		c.remark("This conversation was not stored.")
		return
	}
	if _, err := c.rt.Threads(c.agent.Store).Run(ctx, c.thread, ""); err != nil {
		return
	}
	store := c.settings.store
	if strings.Contains(store, "://") {
		store = "URL" // it may hold a password
	}
	command := []string{"freshet chat"}
	for _, flag := range [][2]string{{"-c", c.settings.file}, {"--store", store}, {"--model", c.settings.model}, {"--agent", c.agent.Name}, {"--thread", c.thread}} {
		if flag[1] != "" {
			command = append(command, flag[0], shellQuote(flag[1]))
		}
	}
	fmt.Fprintln(c.err, "Go on with:", terminal.Clean(strings.Join(command, " ")))
}
