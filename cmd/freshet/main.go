// Command freshet runs and serves the agents of a freshet.yaml.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // typed fields name time zones, and not every host has them

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/terminal"
)

// The exit codes besides 0.
const (
	exitFailed   = 1 // a run that did not succeed, or a store that did not answer
	exitBadUsage = 2 // bad usage or configuration
)

// version is set for release builds, with -ldflags "-X main.version=…".
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe then fails a write instead of killing a run in mid-step.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := newRootCommand()
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "freshet:", terminal.Clean(err.Error()))
	if !started {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		os.Exit(exitBadUsage)
	}
	os.Exit(exitCode(err))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "freshet",
		Short:         "Run AI agents and stream everything they do",
		Example:       "  freshet demo\n  freshet run \"Why is the sky blue?\"\n  freshet init && freshet serve",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		root.Version = info.Main.Version
	}
	s := &settings{}
	root.PersistentFlags().StringVarP(&s.file, "config", "c", "", "the configuration `FILE` (default "+defaultFile+")")
	root.PersistentFlags().StringVar(&s.store, "store", "", "where threads are kept, as a `URL` (default "+config.DefaultStore+")")
	root.AddCommand(runCommand(s), chatCommand(s), serveCommand(s), demoCommand(s), checkCommand(s), initCommand(s), threadsCommand(s), webhookCommand(s))
	addCompletions(root, s)
	return root
}

// A usageError is a mistake in how a command was called.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func exitCode(err error) int {
	_, badConfig := errors.AsType[*config.Error](err)
	_, badUsage := errors.AsType[usageError](err)
	if badConfig || badUsage || errors.Is(err, freshet.ErrInvalidInput) {
		return exitBadUsage
	}
	return exitFailed
}

// groupCommand returns a command that only holds others.
func groupCommand(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	group.AddCommand(commands...)
	return group
}
