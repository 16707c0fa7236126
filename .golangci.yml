version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, modernize, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      # The rig checks every run from end to end, so a failed write fails the measurement.
      - path: ^bench/
        linters: [errcheck]
      # A stream's error is also in its last event, which is where tests look.
      - path: _test\.go|^internal/runtest/
        linters: [errcheck]
        source: range \w+\.Events\(
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/freshet-run/freshet]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
