package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/thread"
)

// A threadsCall is one use of a threads command.
type threadsCall struct {
	*freshet.Threads
	store thread.Store
	in    io.Reader
	out   *bufio.Writer
	args  []string
}

func threadsCommand(s *settings) *cobra.Command {
	command := func(use, short string, args cobra.PositionalArgs, do func(context.Context, threadsCall) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			opened, err := s.openStore(cmd.Context())
			if err != nil {
				return err
			}
			call := threadsCall{freshet.New(&freshet.Options{Store: opened}).Threads(nil), opened, cmd.InOrStdin(), bufio.NewWriter(cmd.OutOrStdout()), args}
			return errors.Join(do(cmd.Context(), call), call.out.Flush(), opened.Close())
		}}
	}
	var (
		asJSON bool
		limit  int
		id     string
	)
	list := command("list", "List threads, newest first", cobra.NoArgs, func(ctx context.Context, c threadsCall) error { return c.list(ctx, limit, asJSON) })
	list.Flags().IntVar(&limit, "limit", 50, "list at most `N`; 0 lists all")
	show := command("show ID", "Print a conversation", cobra.ExactArgs(1), func(ctx context.Context, c threadsCall) error { return c.show(ctx, asJSON) })
	for _, cmd := range []*cobra.Command{list, show} {
		cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	}
	remove := command("delete ID...", "Erase threads", cobra.MinimumNArgs(1), func(ctx context.Context, c threadsCall) error { return c.delete(ctx) })
	export := command("export [ID...]", "Print threads, or all of them, as lines of JSON", cobra.ArbitraryArgs, func(ctx context.Context, c threadsCall) error { return c.export(ctx) })
	load := command("import [FILE...]", "Add threads from exports, or from checkpoints of the Qiniu AI SDK", cobra.ArbitraryArgs, func(ctx context.Context, c threadsCall) error { return c.load(ctx, id) })
	load.Flags().StringVar(&id, "thread", "", "import the one thread under this `ID`")
	return groupCommand("threads", "List, show, delete, export and import threads", list, show, remove, export, load)
}

// openStore opens --store, which may also name a store of the file, or else the
// default store. It needs no agent and no key.
func (s *settings) openStore(ctx context.Context) (thread.Store, error) {
	name, file := "", *s
	if s.store != "" && !strings.Contains(s.store, ":") && store.Check(s.store) != nil {
		name, file.store = s.store, ""
	}
	cfg, err := file.loadFile()
	if s.lacksFile(err) {
		address := cmp.Or(s.store, config.DefaultStore)
		if err := store.Check(address); err != nil {
			return nil, usagef("--store: %v", err)
		}
		return store.Open(ctx, address)
	}
	if err != nil {
		return nil, err
	}
	return cfg.OpenStore(ctx, name)
}

func (c threadsCall) list(ctx context.Context, limit int, asJSON bool) error {
	var heads []thread.Head
	for head, err := range thread.AllHeads(ctx, c.store, thread.Query{}) {
		if err != nil {
			return err
		}
		heads = append(heads, head)
		if len(heads) == limit {
			break
		}
	}
	if asJSON {
		return printJSON(c.out, map[string]any{"threads": heads})
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATUS\tUPDATED\tAGENT\tTITLE")
	for _, h := range heads {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", terminal.Line(h.ID, thread.MaxIDBytes), h.Status, h.Updated.Local().Format(time.DateTime), terminal.Line(h.Agent, 40), terminal.Line(h.Title, 60))
	}
	return table.Flush()
}

func (c threadsCall) show(ctx context.Context, asJSON bool) error {
	id := c.args[0]
	if asJSON {
		whole, err := c.Get(ctx, id)
		if err != nil {
			return err
		}
		return printJSON(c.out, whole)
	}
	log, err := journal.Open(ctx, c.store, id)
	if err == nil {
		err = log.ReadAll(ctx)
	}
	if err != nil || !log.Exists() {
		_, why := c.Run(ctx, id, "") // for the same message that other commands give
		return cmp.Or(why, err)
	}
	for _, m := range readable(log.Transcript()) {
		lines := []string{m.Content.String()}
		for _, call := range m.ToolCalls {
			lines = append(lines, "→ "+call.Function.Name+" "+call.Function.Arguments)
		}
		if m.Content != nil {
			for _, part := range m.Content.Parts {
				if part.Source != nil {
					lines = append(lines, "["+part.Type+"]")
				}
			}
		}
		indent := "  "
		if m.SubagentRunID != "" {
			indent = "      "
		}
		text := strings.ReplaceAll(strings.TrimSpace(strings.Join(lines, "\n")), "\n", "\n"+indent)
		fmt.Fprintf(c.out, "%s%s:\n%s%s\n", indent[2:], m.Role, indent, terminal.Clean(text))
	}
	if end := log.Run().End; end != nil && end.Error != "" {
		fmt.Fprintf(c.out, "[%s]\n", terminal.Clean(end.Error))
	} else if log.Status() != thread.Idle {
		fmt.Fprintf(c.out, "[%s]\n", log.Status())
	}
	return nil
}

// readable returns a thread's messages, with all the fields of each typed answer. The
// transcript that clients get has only the text fields.
func readable(items []journal.Item) []agui.Message {
	for i, item := range items {
		if turn := item.Turn; turn != nil && turn.Output != nil && item.Calls() == nil {
			fields := turn.Output.Clone()
			_ = fields.Indent(jsonx.Lenient, jsontext.WithIndent("  ")) // it was decoded
			items[i].Turn = nil
			items[i].Parts = []llm.Part{{Type: llm.ReasoningPart, Text: item.Reasoning()}, {Text: string(fields)}}
		}
	}
	return transcript.ToAGUI(items)
}

func (c threadsCall) delete(ctx context.Context) error {
	var errs []error
	for _, id := range c.args {
		errs = append(errs, c.Delete(ctx, id))
	}
	return errors.Join(errs...)
}

func (c threadsCall) export(ctx context.Context) error {
	ids := c.args
	if len(ids) == 0 {
		for head, err := range thread.AllHeads(ctx, c.store, thread.Query{}) {
			if err != nil {
				return err
			}
			ids = append(ids, head.ID)
		}
	}
	for _, id := range ids {
		if err := c.Export(ctx, c.out, id); err != nil {
			return err
		}
	}
	return nil
}

// load reads all the files as one, so that the newest checkpoint of a thread
// counts whichever file it is in.
func (c threadsCall) load(ctx context.Context, id string) error {
	if len(c.args) == 0 {
		c.args = []string{"-"}
	}
	var files []textFile
	var readers []io.Reader
	for _, path := range c.args {
		file, err := readTextFile(path, c.in)
		if err != nil {
			return err
		}
		files = append(files, file)
		readers = append(readers, bytes.NewReader(file.text))
	}
	ids, err := c.Import(ctx, io.MultiReader(readers...), id)
	for _, id := range ids {
		fmt.Fprintln(c.out, terminal.Clean(id))
	}
	if errors.Is(err, freshet.ErrInvalidInput) {
		return cmp.Or(firstInvalidFile(ctx, files, id), err)
	}
	return err
}

// firstInvalidFile imports each file alone into a temporary store, so that an
// error can name the file and count lines from its start.
func firstInvalidFile(ctx context.Context, files []textFile, id string) error {
	for _, file := range files {
		if len(bytes.TrimSpace(file.text)) == 0 {
			continue
		}
		if _, err := freshet.New(nil).Threads(nil).Import(ctx, bytes.NewReader(file.text), id); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	return nil
}
