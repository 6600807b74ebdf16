version: "2"
run:
  build-tags: [interop]
  timeout: 15m
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, revive, unconvert]
  settings:
    misspell:
      ignore-rules: [creater] # Kubernetes' spelling.
    errcheck:
      # Writes to a terminal, and closes of things that were only read or are thrown away.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.RemoveAll
  exclusions:
    rules:
      - linters: [errcheck]
        source: "defer .*\\.Close\\(\\)"
formatters:
  enable: [gofmt]
