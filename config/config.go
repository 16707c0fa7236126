// Package config turns freshet.yaml or an AxCrew file, each in YAML or JSON,
// into agents.
//
// It works in two steps. [Load] reads and checks the file, and needs no
// network, key, store or child process. [Config.Open] then readies the agents
// that are wanted, with their keys, stores and MCP servers:
//
//	cfg, err := config.Load("freshet.yaml", nil)
//	…
//	setup, err := cfg.Open(ctx)
//	…
//	defer setup.Close()
package config

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

// DefaultStore is the store of a configuration that names none.
const DefaultStore = "sqlite:freshet.db"

// Options are what a program or its command line adds to a file.
type Options struct {
	// Model, as "provider/model", replaces the model of every agent.
	Model string
	// Store, a URL, replaces the default store. A relative path in it starts
	// at the working directory.
	Store string
	// Getenv reads ${NAME} and the vendors' keys. The default is [os.Getenv].
	// A provider that gets no key this way still looks in the real environment.
	Getenv func(name string) string
	// Functions are tools that agents may name: under tools, or under functions
	// in an AxCrew file. A tool that the file defines takes precedence.
	Functions []tool.Tool
	// Logger logs the webhook deliveries that fail. The default is slog's.
	Logger *slog.Logger
}

func (o *Options) withDefaults() Options {
	filled := *cmp.Or(o, &Options{})
	if filled.Getenv == nil {
		filled.Getenv = os.Getenv
	}
	return filled
}

// A Config is a configuration that has been checked. It is safe for concurrent use.
type Config struct {
	Server Server
	// Warnings list what keeps some agent from being opened, such as a variable
	// that is not set, and the settings of AxCrew that Freshet does not act on.
	Warnings []string

	root   *node
	agents named[agentPlan]
	store  storePlan
	stores named[storePlan]

	providers map[string]providerPlan // which requests may name too
}

// Load reads and checks a file. Its errors are of type [*Error], and match
// [io/fs.ErrNotExist] if the file is missing.
func Load(path string, opts *Options) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, opts)
}

// Parse is like [Load] for a file that has been read. The name appears in
// errors, and relative paths start at its folder.
func Parse(name string, data []byte, opts *Options) (*Config, error) {
	b := builder{Options: opts.withDefaults(), file: fileSpec{Server: defaultServer}}
	if err := b.read(name, data, &decoder{b.Getenv}); err != nil {
		return nil, err
	}
	return b.build()
}

// AgentNames returns the names of the agents, in the order of the file.
func (c *Config) AgentNames() []string { return c.agents.names() }

// StoreURL returns the URL of the default store. It may hold a password.
func (c *Config) StoreURL() string { return c.store.url }

// StoreName returns the name of an agent's own store, for [Config.OpenStore]. It is
// empty for the default store.
func (c *Config) StoreName(agent string) string { return c.agents.byName()[agent].store }

// DefaultAgent returns the name of the agent to use when none is named: the
// only one that is nobody's sub-agent.
func (c *Config) DefaultAgent() (string, error) {
	called := map[string]bool{}
	for _, e := range c.agents {
		for _, name := range e.value.subagents {
			called[name] = true
		}
	}
	topLevel := slices.DeleteFunc(c.AgentNames(), func(name string) bool { return called[name] })
	if len(topLevel) != 1 {
		return "", c.fileError(errors.New("there are several agents; choose one with --agent: " + strings.Join(c.AgentNames(), ", ")))
	}
	return topLevel[0], nil
}

// Signature returns the inputs and outputs of an agent, or nil if it has neither.
// The outputs of an agent with an output schema are a summary of its properties.
func (c *Config) Signature(agent string) *signature.Signature {
	for _, e := range c.agents {
		if e.name == agent {
			return outputschema.Apply(e.value.agent.Signature, e.value.agent.OutputSchema)
		}
	}
	return nil
}

func (c *Config) fileError(err error) error { return &Error{File: c.root.file, Err: err} }

// pick returns the entries with the given names, in that order.
func pick[T any](c *Config, what string, from named[T], names []string) ([]T, error) {
	all, picked := from.byName(), make([]T, len(names))
	for i, name := range names {
		var ok bool
		picked[i], ok = all[name]
		if !ok {
			return nil, c.fileError(unknown(what, name, name, from.names()))
		}
	}
	return picked, nil
}

// flag returns a node for a command-line flag, so that errors can name the flag.
func flag(name, value string) *node {
	return &node{key: "--" + name, kind: textKind, text: value}
}
