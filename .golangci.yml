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
      - path: ^internal/hot/
        linters: [unused]
        text: ^field
      # These tests read as those of the package itself would.
      - path: ^internal/apitest/
        linters: [staticcheck]
        text: ^ST1001
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
