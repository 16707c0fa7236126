package config

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool/mcptool"
)

type mcpSpec struct {
	Command      string            `key:"command" doc:"A program to start, by its path or by a name on PATH. It starts in this file's folder."`
	Args         []string          `key:"args,verbatim" doc:"The program's arguments. No shell reads them."`
	Env          named[string]     `key:"env" doc:"The program's environment, beside PATH, HOME and the like."`
	URL          string            `key:"url" doc:"The address of a server to connect to."`
	Headers      named[string]     `key:"headers" doc:"Headers to send with each request."`
	Transport    mcptool.Transport `key:"transport" enum:"stdio http sse" doc:"By default a url is tried as http, then as sse."`
	Tools        []string          `key:"tools" doc:"An allow-list of the server's own names. The default is all."`
	SkipMissing  bool              `key:"skipMissing" doc:"With true, tools may name one that the server does not have yet."`
	StartTimeout time.Duration     `key:"startTimeout" doc:"The limit for connecting and listing the tools. Default 1m."`
	policySpec
}

type serverPlan struct {
	name    string
	options mcptool.Options
	node    *node
}

func (b *builder) planServers() error {
	b.servers = map[string]*serverPlan{}
	for _, e := range b.file.MCPServers {
		if _, taken := b.tools[e.name]; taken {
			return e.node.errorf("a tool has this name too; rename one of them")
		}
		var err error
		b.servers[e.name], err = planServer(e.name, e.value, e.node)
		if err != nil {
			return err
		}
	}
	return nil
}

func planServer(name string, spec mcpSpec, n *node) (*serverPlan, error) {
	plan := &serverPlan{name: name, node: n, options: mcptool.Options{
		Command: n.get("command").orPlaceholder(spec.Command, "unset"), Args: spec.Args, Env: spec.Env.byName(),
		URL: n.get("url").orPlaceholder(spec.URL, placeholderURL), Headers: spec.Headers.byName(),
		Transport: spec.Transport, Tools: spec.Tools, SkipMissing: spec.SkipMissing, StartTimeout: spec.StartTimeout, Adjust: spec.apply,
		Secrets: n.secrets(redact.IsProgramCredential),
	}}
	var err error
	plan.options.Dir, err = filepath.Abs(filepath.Dir(n.file))
	return plan, n.locate(cmp.Or(err, plan.options.Validate()))
}

// connectAll connects to the servers concurrently, since each may take many
// seconds. Even with an error, the caller must close the servers that it returns.
func connectAll(ctx context.Context, plans map[*serverPlan]bool) (map[*serverPlan]*mcptool.Server, error) {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	servers := map[*serverPlan]*mcptool.Server{}
	for plan := range plans {
		group.Go(func() error {
			server, err := mcptool.Connect(ctx, plan.name, &plan.options)
			if err != nil {
				return plan.node.locate(err)
			}
			mu.Lock()
			defer mu.Unlock()
			servers[plan] = server
			return nil
		})
	}
	return servers, group.Wait()
}

// closeAll closes the servers concurrently, since each Close waits for a process to exit.
func closeAll(servers map[*serverPlan]*mcptool.Server) {
	var group sync.WaitGroup
	for _, server := range servers {
		group.Go(func() { _ = server.Close() }) // it never fails
	}
	group.Wait()
}
