package main

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/terminal"
)

// A format shows a run until it ends. It returns an error only if the run could not be shown,
// and leaves the run's own failure to the caller.
type format func(ctx context.Context, run *freshet.Run, out, activity io.Writer) error

var formats = map[string]format{"text": showText, "json": showResult, "events": showEvents, "fields": showFields}

func showText(ctx context.Context, run *freshet.Run, out, activity io.Writer) error {
	printer := terminal.NewPrinter(out, activity)
	for event, err := range run.Batched(ctx, printer.Flush) {
		if errors.Is(err, freshet.ErrTooSlow) {
			return err
		}
		printer.Print(event)
	}
	return printer.Flush()
}

func showResult(ctx context.Context, run *freshet.Run, out, _ io.Writer) error {
	result, err := run.Wait(ctx)
	if result == nil {
		return err
	}
	return printJSON(out, result)
}

func showEvents(ctx context.Context, run *freshet.Run, out, _ io.Writer) error {
	w := bufio.NewWriter(out)
	for event, streamErr := range run.Batched(ctx, w.Flush) {
		line, err := event.AppendJSON(w.AvailableBuffer())
		if err != nil {
			return err
		}
		_, _ = w.Write(append(line, '\n')) // Flush reports a failure
		if errors.Is(streamErr, freshet.ErrTooSlow) {
			return errors.Join(streamErr, w.Flush())
		}
	}
	return w.Flush()
}

func showFields(ctx context.Context, run *freshet.Run, out, _ io.Writer) error {
	for chunk, err := range run.Fields(ctx) {
		if errors.Is(err, freshet.ErrTooSlow) {
			return err
		}
		if err != nil {
			break
		}
		line, err := jsonx.Marshal(chunk)
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
