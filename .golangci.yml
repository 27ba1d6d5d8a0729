version: "2"

run:
  build-tags: [external]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - funlen
    - gochecknoinits
    - gocognit
    - gocritic
    - godox
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Deferred after a commit, where it has nothing to report.
        - (github.com/jackc/pgx/v5.Tx).Rollback
    funlen:
      lines: 80
      statements: 50
    gocognit:
      min-complexity: 25
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [comments, std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, funlen, gocognit, unparam]
      # Messages for people are whole sentences.
      - linters: [staticcheck, revive]
        text: "ST1005|error-strings"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
