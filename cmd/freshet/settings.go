package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/terminal"
)

const defaultFile = "freshet.yaml"

// settings are the flags that say which configuration to use.
type settings struct {
	file, store, model string

	logger *slog.Logger // for webhooks; nil is slog's default
}

// path returns the configuration file. It accepts the other usual endings of the default name,
// so that such a file is not silently ignored.
func (s *settings) path() string {
	if s.file != "" {
		return s.file
	}
	for _, name := range []string{defaultFile, "freshet.yml", "freshet.json"} {
		if _, err := os.Stat(name); err == nil {
			return name
		}
	}
	return defaultFile
}

func (s *settings) options() *config.Options {
	return &config.Options{Model: s.model, Store: s.store, Logger: s.logger}
}

// loadEnv reads .env beside the file, and then in the working directory.
func (s *settings) loadEnv() error {
	return cmp.Or(config.LoadEnv(filepath.Join(filepath.Dir(s.path()), ".env")), config.LoadEnv(".env"))
}

// loadFile reads the configuration, which must exist.
func (s *settings) loadFile() (*config.Config, error) {
	if err := s.loadEnv(); err != nil {
		return nil, err
	}
	return config.Load(s.path(), s.options())
}

// load is loadFile, with one plain agent if there is no file and none was named.
func (s *settings) load() (*config.Config, error) {
	cfg, err := s.loadFile()
	if s.lacksFile(err) {
		return config.Default(s.options())
	}
	return cfg, err
}

func (s *settings) lacksFile(err error) bool { return s.file == "" && errors.Is(err, fs.ErrNotExist) }

func runtimeOptions(cfg *config.Config, setup *config.Setup, logger *slog.Logger) *freshet.Options {
	return &freshet.Options{
		Store: setup.Store, Agents: setup.Agents, Logger: logger,
		HeartbeatTimeout: cfg.Server.HeartbeatTimeout, DisconnectGrace: cfg.Server.DisconnectGrace, Retention: cfg.Server.Retention,
	}
}

// printJSON writes v on one line, or indented for a person.
func printJSON(w io.Writer, v any) error {
	data, err := json.Marshal(v, jsonx.Lenient, jsontext.Multiline(terminal.Is(w)))
	if err == nil {
		_, err = w.Write(append(data, '\n'))
	}
	return err
}
