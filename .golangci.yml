version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - errorlint
    - misspell
    - nolintlint
    - testifylint
    - unconvert
  exclusions:
    presets:
      - std-error-handling
    rules:
      # These fields keep C's layout, and C reads them.
      - path: ^mirror\.go$
        linters: [unused]
        text: ^field
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
