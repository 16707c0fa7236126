package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/store"
)

// A builder turns a decoded file into a Config, and checks what decoding could
// not: the names that refer to each other, and each agent, tool and store.
type builder struct {
	Options
	file      fileSpec
	providers map[string]providerPlan
	tools     map[string]toolPlan
	servers   map[string]*serverPlan
	warnings  []*Error
	host      *Config // the server's configuration, if this one came with a request
}

// A storePlan is a store that has been checked but not opened. Like the other
// plans, it holds in unusable the reason why it cannot be used, which is usually a
// missing variable. That becomes an error only when the plan is opened.
type storePlan struct {
	url      string
	unusable error
}

// read parses a file and decodes it into b.file.
func (b *builder) read(name string, data []byte, d *decoder) error {
	root, err := readTree(name, data)
	if err != nil {
		return err
	}
	return d.into(root, &b.file)
}

func (b *builder) build() (*Config, error) {
	file := b.file
	if len(file.Agents)+len(file.Crew) == 0 {
		if list := cmp.Or(file.get("agents"), file.get("crew")); list != nil {
			return nil, list.errorf("needs at least one agent")
		}
		return nil, file.errorf("agents is required")
	}
	c := &Config{Server: file.Server, root: file.node}
	var err error
	if b.Store != "" {
		file.get("store").dropVariables()
		c.store, err = planStore(b.Store, "", flag("store", b.Store))
	} else {
		c.store, err = planStore(cmp.Or(file.Store, DefaultStore), file.file, cmp.Or(file.get("store"), &node{}))
	}
	if err := cmp.Or(err, b.planProviders(), b.planTools(), b.planServers(), b.checkBuiltins(), file.Server.check(file.get("server"))); err != nil {
		return nil, err
	}
	for _, e := range file.Stores {
		plan, err := planStore(e.value, file.file, e.node)
		if err != nil {
			return nil, err
		}
		c.stores = append(c.stores, entry[storePlan]{name: e.name, value: plan})
	}
	for _, e := range file.Agents {
		plan, err := b.planAgent(e.name, e.value)
		if err != nil {
			return nil, err
		}
		c.agents = append(c.agents, entry[agentPlan]{name: e.name, value: plan})
	}
	if err := b.planCrew(c); err != nil {
		return nil, err
	}
	if err := c.checkCrews(); err != nil {
		return nil, err
	}
	c.Warnings, c.providers = b.allWarnings(), b.providers
	return c, nil
}

// warn notes a problem that does not keep the file from loading.
func (b *builder) warn(problem error) {
	if placed, ok := errors.AsType[*Error](problem); ok {
		b.warnings = append(b.warnings, placed)
	}
}

// allWarnings adds warnings for missing variables and ignored settings, and
// returns all warnings in the order of their lines.
func (b *builder) allWarnings() (texts []string) {
	warned := map[string]bool{}
	for _, v := range b.file.allVariables() {
		if v.missing && !warned[v.name] {
			warned[v.name] = true
			b.warn(v.missingError())
		}
	}
	b.file.walk(func(n *node) {
		if n.ignored && !n.isExtension() && !n.isEmptyOrFalse() {
			b.warn(n.errorf("Freshet does not act on this setting"))
		}
	})
	slices.SortStableFunc(b.warnings, func(x, y *Error) int { return x.Line - y.Line })
	for _, warning := range b.warnings {
		texts = append(texts, warning.Error())
	}
	return texts
}

// dropVariables keeps a value that a flag has replaced from needing its variables.
func (n *node) dropVariables() {
	if n != nil {
		n.variables = nil
	}
}

// planStore checks a URL, and makes a SQLite path in it relative to file.
func planStore(url, file string, n *node) (storePlan, error) {
	plan := storePlan{url: url, unusable: n.unset()}
	if plan.unusable != nil {
		return plan, nil //nolint:nilerr // Open reports it
	}
	if err := store.Check(url); err != nil {
		return plan, n.errorf("%w", err)
	}
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		plan.url = "sqlite:" + beside(file, strings.TrimPrefix(path, "//"))
	}
	return plan, nil
}

// beside makes a relative path start at the folder of file.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
